"""Item response theory: calibration, linking, scoring and diagnostics."""
