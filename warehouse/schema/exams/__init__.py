"""The tables of the exams pipeline."""
