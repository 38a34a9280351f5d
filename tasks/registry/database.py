"""The database behind MLflow: the workspace's own is kept up to date, and any other is left as it is."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import sqlalchemy
from alembic.util import CommandError
from filelock import FileLock
from mlflow.store.db import utils as schema

from warehouse.errors import InputError
from warehouse.store.workspace import Workspace, flush, write_json

STORED_PATHS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def artifacts_uri(workspace: Workspace) -> str:
    return (workspace.store / "mlflow").as_uri()


def own_database(workspace: Workspace) -> str:
    """The address of mlflow.db, once it has this MLflow's schema and this workspace's paths."""
    file = workspace.root / "mlflow.db"
    # `trilha serve` and `trilha models` get here without being the workspace's one writer.
    with FileLock(workspace.store / "mlflow.lock", mode=0o600):
        if not (file.exists() and _is_current(_uri(file))):
            _migrate(file, workspace.store / "mlflow.draft")
        _mend_paths(workspace, file)
    return _uri(file)


def require_current(uri: str, where: str) -> None:
    """Given a database that lacks one of its tables, MLflow would migrate it under its server's feet."""
    with _engine(uri) as engine:
        is_new = schema._is_empty_database(engine)
    if not (is_new or _is_current(uri)):
        step = "Have its administrator run `mlflow db upgrade`, or name the MLflow server's address."
        raise InputError(
            where, "its schema is another MLflow version's, and it is not Trilha's to change.", step
        )


def _is_current(uri: str) -> bool:
    with _engine(uri) as engine:
        return schema._get_schema_version(engine) == schema._get_latest_schema_revision()


def _migrate(file: Path, draft: Path) -> None:
    """Through a copy: MLflow cannot resume its own migrations, so a kill must not leave half of them."""
    draft.unlink(missing_ok=True)
    if file.exists():
        with closing(sqlite3.connect(file)) as original, closing(sqlite3.connect(draft)) as copy:
            original.backup(copy)
    try:
        with _engine(_uri(draft)) as engine:
            schema._initialize_tables(engine)
    except CommandError:
        cause = "a newer MLflow than this one has used it."
        raise InputError(file.name, cause, "Install that version again. Nothing was changed.") from None
    draft.chmod(0o600)
    flush(draft)
    draft.replace(file)


def _mend_paths(workspace: Workspace, file: Path) -> None:
    """MLflow stores absolute ones, so a moved workspace's are rewritten."""
    here, marker = artifacts_uri(workspace), workspace.store / "mlflow.json"
    there = json.loads(marker.read_text()) if marker.exists() else None
    if there != here:
        with closing(sqlite3.connect(file)) as connection, connection:
            for table, column in STORED_PATHS.items() if there else ():
                connection.execute(
                    f"UPDATE {table} SET {column} = ?1 || substr({column}, length(?2) + 1)"
                    f" WHERE instr({column}, ?2) = 1",
                    (f"{here}/", f"{there}/"),
                )
        write_json(marker, here)


def _uri(file: Path) -> str:
    return f"sqlite:///{quote(str(file))}"


@contextmanager
def _engine(uri: str) -> Iterator[sqlalchemy.Engine]:
    engine = sqlalchemy.create_engine(uri)
    try:
        yield engine
    finally:
        engine.dispose()
