"""Backbones, prompts, losses and decoding in plain PyTorch. Nothing here imports ParlAI."""
