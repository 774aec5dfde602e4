"""Pretrained models: loading them, our own forward pass, and adapters."""
