"""The steps of the exams pipeline."""
