"""What every other part shares: requests and replies, settings, attributes, errors and files."""
