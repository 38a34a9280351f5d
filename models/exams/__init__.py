"""The mathematics of exams."""
