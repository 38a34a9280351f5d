"""The HTML report of each release: aggregates only, no script, and nothing fetched."""
