"""A user's documents: files to passages, and the search for a turn's passage."""
