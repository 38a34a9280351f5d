"""One assessment's answers, packed or long."""
