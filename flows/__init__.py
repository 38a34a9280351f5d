"""Prefect flows and settings: which steps run, in what order."""

import warehouse  # noqa: F401  (turns telemetry off before any library is imported)
