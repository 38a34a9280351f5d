"""One Prefect task per step: read, call, write."""
