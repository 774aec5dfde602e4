"""PDF. A file holds only placed letters and lines, from which the structure is worked out."""
