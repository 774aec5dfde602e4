"""Where ParlAI 1.7.2 needs help: finding us, its flags, its history and its training loop."""
