"""What any method runs on: backbones, layouts and caches, tokens, decoding and updates."""
