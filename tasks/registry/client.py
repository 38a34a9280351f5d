"""MLflow's registry, kept in step with the ledger's record of decisions."""

import json
import logging
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version as installed
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import mlflow
import sqlalchemy
from filelock import FileLock
from mlflow.exceptions import MlflowException
from mlflow.store.db.utils import _initialize_tables

from tasks.registry.pyfunc import EVIDENCE, MODEL
from tasks.settings import RegistrySettings
from warehouse.errors import InputError
from warehouse.store.ledger import Event
from warehouse.store.outputs import Output
from warehouse.store.workspace import Workspace, write_json

logging.getLogger("mlflow").setLevel(logging.CRITICAL)
logging.getLogger("urllib3").setLevel(logging.ERROR)
logging.getLogger("alembic").setLevel(logging.ERROR)

CHAMPION, CHALLENGER = "champion", "challenger"
STORED_PATHS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def tracking_uri(workspace: Workspace, settings: RegistrySettings) -> str:
    return settings.tracking_uri or f"sqlite:///{quote(str(workspace.root / 'mlflow.db'))}"


class Registry:
    def __init__(self, workspace: Workspace, settings: RegistrySettings) -> None:
        self.ledger, self.uri = workspace.ledger, tracking_uri(workspace, settings)
        # `trilha serve` and `trilha models` get here without being the workspace's one writer.
        with FileLock(workspace.store / "mlflow.lock", mode=0o600):
            self.artifacts = None if settings.tracking_uri else _local_store(workspace)
        mlflow.set_tracking_uri(self.uri)
        mlflow.set_registry_uri(self.uri)
        with self._reaching():
            self.client = mlflow.MlflowClient(self.uri, self.uri)

    def versions(self, name: str) -> dict[int, Event]:
        """The ledger's entry for each version of a model."""
        return {event["version"]: event for event in self.ledger.events("model") if event["model"] == name}

    def decisions(self, name: str) -> list[Event]:
        return [event for event in self.ledger.events("model_decision") if event["model"] == name]

    def numbers(self, name: str) -> list[int]:
        """The versions that MLflow holds: fewer than the ledger's, once settings name another server."""
        with self._reaching():
            return [int(version.version) for version in self._search(name)]

    def add_version(self, name: str, trained: Output, **lineage: Any) -> Event:
        """Register a training step's output, once: a run killed midway finds its version again."""
        with self._reaching():
            if not self._exists(name):
                self.client.create_registered_model(name)
            found = [v for v in self._search(name) if v.tags.get("fingerprint") == trained.fingerprint]
            registered = found[0] if found else self._log(name, trained, lineage)
        number = int(registered.version)
        if self.versions(name).get(number, {}).get("mlflow_run_id") != registered.run_id:
            facts = {key: trained.facts[key] for key in ("parameters", "metrics", "gates")}
            self.ledger.append(
                "model", model=name, version=number, mlflow_run_id=registered.run_id, **facts, **lineage
            )
        return self.versions(name)[number]

    def aliases(self, name: str) -> dict[str, int]:
        with self._reaching():
            aliases = self.client.get_registered_model(name).aliases if self._exists(name) else {}
        return {alias: int(version) for alias, version in aliases.items()}

    def champion(self, name: str) -> int | None:
        """The version that the alias names. A move made in MLflow itself is checked and recorded here."""
        live, decisions = self.aliases(name).get(CHAMPION), self.decisions(name)
        if live is not None and live != (decisions[-1]["live"] if decisions else None):
            self.decide(name, live, "promoted", "the alias was moved in MLflow", by="mlflow")
        elif live is None and decisions and decisions[-1]["live"] in self.numbers(name):
            self.decide(
                name, decisions[-1]["live"], "withdrawn", "the alias was removed in MLflow", by="mlflow"
            )
        return live

    def decide(self, name: str, version: int, decision: str, reason: str, by: str) -> None:
        """Move the aliases as the decision says, and record it."""
        entry, decisions = self.versions(name).get(version), self.decisions(name)
        live = decisions[-1]["live"] if decisions else None
        if entry is None or not (entry["passed"] or decision == "rejected"):
            raise InputError(
                f"{name}/{version}",
                "this version has not passed its gates, so it cannot serve.",
                "Make a version that has the champion: `trilha models list` shows them.",
            )
        with self._reaching():
            aliases = self.client.get_registered_model(name).aliases
            if decision in ("promoted", "rolled_back"):
                self.client.set_registered_model_alias(name, CHAMPION, str(version))
                live = version
                if str(aliases.get(CHALLENGER)) == str(version):
                    self.client.delete_registered_model_alias(name, CHALLENGER)
            elif decision == "challenger":
                self.client.set_registered_model_alias(name, CHALLENGER, str(version))
            elif decision == "withdrawn":
                self.client.delete_registered_model_alias(name, CHAMPION)
                live = None
        self.ledger.append(
            "model_decision",
            model=name,
            version=version,
            dataset=entry["dataset"],
            decision=decision,
            reason=reason,
            by=by,
            live=live,
        )

    def download(self, name: str, version: int, into: Path) -> Path:
        """Fetch a version; returns the folder that its served class loads."""
        with self._reaching():
            source = self.client.get_model_version_download_uri(name, str(version))
            fetched = mlflow.artifacts.download_artifacts(source, dst_path=str(into), tracking_uri=self.uri)
        (Path(fetched) / "data" / MODEL).rename(into / MODEL)
        return into / MODEL

    def _exists(self, name: str) -> bool:
        try:
            self.client.get_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False
        return True

    def _search(self, name: str) -> list[Any]:
        return list(self.client.search_model_versions(f"name = '{name}'"))

    def _log(self, name: str, trained: Output, lineage: dict[str, Any]) -> Any:
        import pandas as pd

        experiment = self.client.get_experiment_by_name(name)
        location = self.artifacts and f"{self.artifacts}/{name}"
        experiment_id = (
            experiment.experiment_id if experiment else self.client.create_experiment(name, location)
        )
        evidence, facts = trained.path / EVIDENCE, trained.facts
        tags = {key: value if isinstance(value, str) else json.dumps(value) for key, value in lineage.items()}
        tags |= {"fingerprint": trained.fingerprint, "gates": json.dumps(facts["gates"])}
        with (
            mlflow.start_run(experiment_id=experiment_id, run_name=lineage["run_id"], tags=tags) as run,
            warnings.catch_warnings(action="ignore"),
        ):
            mlflow.log_params(facts["parameters"])
            mlflow.log_metrics({key: value for key, value in facts["metrics"].items() if value is not None})
            mlflow.log_artifacts(str(evidence))
            example, predictions = (
                pd.read_parquet(evidence / f"{n}.parquet") for n in ("example", "predictions")
            )
            logged = mlflow.pyfunc.log_model(
                name=MODEL,
                loader_module="tasks.registry.pyfunc",
                data_path=str(trained.path / MODEL),
                signature=mlflow.models.infer_signature(example, predictions),
                pip_requirements=[f"trilha=={installed('trilha')}"],
            )
        card = (evidence / "model_card.md").read_text()
        return self.client.create_model_version(
            name, logged.model_uri, run.info.run_id, tags, description=card, model_id=logged.model_id
        )

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except MlflowException as error:
            if self.artifacts or "API request to" not in error.message:
                raise
            server = urlsplit(self.uri).netloc.rpartition("@")[2]
            raise InputError(
                f"MLflow at {server}",
                "the server did not answer.",
                "Start it, or mend registry.tracking_uri in trilha.toml, and run again.",
            ) from None


def _local_store(workspace: Workspace) -> str:
    """The artifacts' address. MLflow stores absolute ones, so a moved workspace's are rewritten."""
    here, marker = (workspace.store / "mlflow").as_uri(), workspace.store / "mlflow.json"
    database = workspace.root / "mlflow.db"
    if not database.exists():
        # MLflow cannot resume its own migrations, so a kill must not leave half of them.
        draft = workspace.store / "mlflow.draft"
        draft.unlink(missing_ok=True)
        engine = sqlalchemy.create_engine(sqlalchemy.URL.create("sqlite", database=str(draft)))
        _initialize_tables(engine)
        engine.dispose()
        draft.rename(database)
    there = json.loads(marker.read_text()) if marker.exists() else None
    if there != here:
        with closing(sqlite3.connect(database)) as connection, connection:
            for table, column in STORED_PATHS.items() if there else ():
                connection.execute(
                    f"UPDATE {table} SET {column} = ?1 || substr({column}, length(?2) + 1)"
                    f" WHERE instr({column}, ?2) = 1",
                    (f"{here}/", f"{there}/"),
                )
        write_json(marker, here)
    return here
