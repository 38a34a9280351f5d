"""Audit item parameters and keys against official scores, and infer the repairs."""
