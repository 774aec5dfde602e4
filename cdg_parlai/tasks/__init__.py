"""Corpora, their splits, and the teachers that serve them."""
