"""The mathematics of institutions."""
