"""Prefect flows and settings: which steps run, in what order."""
