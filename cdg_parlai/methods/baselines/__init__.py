"""The systems that the two papers compare themselves with."""
