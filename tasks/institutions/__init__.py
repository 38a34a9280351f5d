"""The steps of the institutions pipeline."""
