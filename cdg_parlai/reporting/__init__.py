"""`cdg-parlai report`: systems side by side, as JSON and as one page."""
