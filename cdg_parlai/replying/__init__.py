"""From requests to replies, in stages that can each be swapped."""
