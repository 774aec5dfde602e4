"""From a stepper's logits to replies."""
