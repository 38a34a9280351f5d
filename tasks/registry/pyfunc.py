"""How MLflow opens a registered model. Stored models name this module, so it must not move."""

from pathlib import Path

from tasks.registry.candidate import Served, load_served


def _load_pyfunc(data_path: str) -> Served:
    return load_served(Path(data_path))
