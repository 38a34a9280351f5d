"""The steps of the conditions pipeline."""
