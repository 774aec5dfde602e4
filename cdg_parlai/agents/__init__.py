"""Thin ParlAI adapters over `modeling`: options, batches and checkpoints."""
