"""Readers and tables of the institutions pipeline."""
