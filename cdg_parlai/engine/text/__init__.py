"""Text as tokens, for the models that write and for those that judge."""
