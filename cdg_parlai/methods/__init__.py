"""The papers' models. Each has its settings beside it, and those know how to build it."""
