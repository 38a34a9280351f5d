"""Readers and tables of the conditions pipeline."""
