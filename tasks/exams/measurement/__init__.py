"""Audit, calibrate, diagnose and score an assessment."""
