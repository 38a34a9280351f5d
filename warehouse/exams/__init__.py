"""Readers and tables of the exams pipeline."""
