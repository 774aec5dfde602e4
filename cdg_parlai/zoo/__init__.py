"""Small trained models, each with its card."""
