"""The mathematics of conditions."""
