"""INEP's ENEM files: telling them apart, loading them, and assembling a year."""
