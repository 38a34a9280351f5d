"""Great Expectations suites, run inside DuckDB."""

import warehouse  # noqa: F401  (turns telemetry off before any library is imported)
