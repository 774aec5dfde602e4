"""ParlAI's side alone: flags, messages and training."""
