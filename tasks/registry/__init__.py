"""The MLflow registry: gates, registration, aliases and loading."""
