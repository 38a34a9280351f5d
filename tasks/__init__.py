"""One Prefect task per step: read, call, write."""

import warehouse  # noqa: F401  (turns telemetry off before any library is imported)
