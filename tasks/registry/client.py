"""MLflow's registry, kept in step with the ledger's record of decisions."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import version as installed
from pathlib import Path
from typing import Any

import mlflow
import sqlalchemy
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.db.db_types import DATABASE_ENGINES

from tasks.registry import database
from tasks.registry.candidate import TrainedModel
from tasks.registry.pyfunc import EVIDENCE, MODEL
from tasks.settings import RegistrySettings, host_of, without_passwords
from warehouse.errors import InputError, TransientError
from warehouse.store.decisions import ModelLog
from warehouse.store.outputs import Output
from warehouse.store.workspace import Workspace

logging.getLogger("mlflow").setLevel(logging.CRITICAL)
logging.getLogger("urllib3").setLevel(logging.ERROR)
logging.getLogger("alembic").setLevel(logging.ERROR)

CHAMPION, CHALLENGER = "champion", "challenger"
MAX_TEXT = 5000  # of a description or a tag. SQLite ignores the limit, and PostgreSQL does not.


class Registry:
    def __init__(self, workspace: Workspace, settings: RegistrySettings, log: ModelLog | None = None) -> None:
        self.log = log or ModelLog(workspace.ledger)
        given = settings.tracking_uri
        self.where = f"MLflow at {host_of(given)}" if given else "mlflow.db"
        with self._reaching():
            self.uri = given or database.own_database(workspace)
            is_database = self.uri.startswith(tuple(DATABASE_ENGINES))
            if given and is_database:
                database.require_current(given, self.where)
            # With no server to keep them, MLflow would put artifacts in the working directory.
            self.artifacts = database.artifacts_uri(workspace) if is_database else None
            mlflow.set_tracking_uri(self.uri)
            mlflow.set_registry_uri(self.uri)
            self.client = mlflow.MlflowClient(self.uri, self.uri)
        self._held: dict[str, dict[int, ModelVersion]] = {}

    def holds(self, name: str, version: int | None) -> bool:
        """Whether MLflow has the ledger's version of this number. Another server would not."""
        ours, theirs = self.log.versions[name].get(version or 0), self._versions(name).get(version or 0)
        return bool(ours and theirs and theirs.run_id == ours["mlflow_run_id"])

    def is_anothers(self, name: str) -> bool:
        """Whether some other workspace registers its models under this name."""
        runs = {version.tags.get("run_id") for version in self._versions(name).values()}
        return bool(runs - {None} - self._our_runs)

    def aliases(self, name: str) -> dict[str, int]:
        with self._reaching():
            aliases = self.client.get_registered_model(name).aliases if self._versions(name) else {}
        return {alias: int(version) for alias, version in aliases.items()}

    def champion(self, name: str) -> int | None:
        """The version that serves. A move of the alias in MLflow itself is checked and recorded here."""
        if name not in self.log.ahead_of_aliases():
            alias, live = self.aliases(name).get(CHAMPION), self.log.champion(name)
            if alias and alias != live:
                self.log.decide(name, alias, "promoted", "the alias was moved in MLflow", by="mlflow")
            elif live and not alias and self.holds(name, live):
                self.log.decide(name, live, "withdrawn", "the alias was removed in MLflow", by="mlflow")
        live = self.log.champion(name)
        return live if self.holds(name, live) else None

    def move_aliases(self) -> None:
        """Make MLflow show what the ledger has decided."""
        for name in self.log.ahead_of_aliases():
            if self.is_anothers(name):
                continue
            present = self.aliases(name)
            for alias, version in (
                (CHAMPION, self.log.champion(name)),
                (CHALLENGER, self.log.challenger(name)),
            ):
                with self._reaching():
                    if self.holds(name, version):
                        self.client.set_registered_model_alias(name, alias, str(version))
                    elif alias in present:
                        self.client.delete_registered_model_alias(name, alias)
        self.log.ledger.append("aliases_moved")

    def add_version(self, name: str, trained: Output[TrainedModel], **lineage: Any) -> int:
        """Register a training step's output. A run that was killed midway finds its version again."""
        found = (v for v in self._versions(name).values() if v.tags.get("fingerprint") == trained.fingerprint)
        with self._reaching():
            registered = next(found, None) or self._create_version(name, trained, lineage)
        number = int(registered.version)
        self._held[name][number] = registered
        self.log.add_version(
            name, number, mlflow_run_id=registered.run_id, **trained.result.evidence, **lineage
        )
        return number

    def download(self, name: str, version: int, into: Path) -> Path:
        """Fetch a version; returns the folder that its served class loads."""
        with self._reaching():
            source = self.client.get_model_version_download_uri(name, str(version))
            fetched = mlflow.artifacts.download_artifacts(source, dst_path=str(into), tracking_uri=self.uri)
        return (Path(fetched) / "data" / MODEL).rename(into / MODEL)

    @cached_property
    def _our_runs(self) -> set[str]:
        return {event["run_id"] for event in self.log.ledger.events("run_started")}

    def _versions(self, name: str) -> dict[int, ModelVersion]:
        if name not in self._held:
            with self._reaching():
                self._held[name] = {
                    int(v.version): v for v in self.client.search_model_versions(f"name = '{name}'")
                }
        return self._held[name]

    def _experiment(self, name: str) -> str:
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            return self.client.create_experiment(name, self.artifacts and f"{self.artifacts}/{name}")
        # One that was deleted in the UI keeps its name, and takes no runs.
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _create_version(
        self, name: str, trained: Output[TrainedModel], lineage: dict[str, Any]
    ) -> ModelVersion:
        import pandas as pd

        if not self.client.search_registered_models(f"name = '{name}'"):
            self.client.create_registered_model(name)
        evidence, result = trained.path / EVIDENCE, trained.result
        lineage = lineage | {"gates": result.evidence["gates"]}
        tags = {
            key: _fit(value if isinstance(value, str) else json.dumps(value))
            for key, value in lineage.items()
        }
        with (
            mlflow.start_run(
                experiment_id=self._experiment(name), run_name=lineage["run_id"], tags=tags
            ) as run,
            warnings.catch_warnings(action="ignore"),
        ):
            mlflow.log_params(result.parameters)
            mlflow.log_metrics({key: value for key, value in result.metrics.items() if value is not None})
            mlflow.log_dict(lineage, "lineage.json")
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
        card = _fit((evidence / "model_card.md").read_text())
        return self.client.create_model_version(
            name, logged.model_uri, run.info.run_id, tags, description=card, model_id=logged.model_id
        )

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """MLflow is sent no student's row, so its own words can be shown."""
        mend = "or mend registry.tracking_uri in trilha.toml, and run again."
        try:
            yield
        except ModuleNotFoundError as error:
            cause = f"reaching it takes the package {error.name}."
            raise InputError(self.where, cause, f"Install it, {mend}") from None
        except (MlflowException, sqlalchemy.exc.SQLAlchemyError) as error:
            said = without_passwords(str(error).strip().partition("\n")[0])[:300]
            status = error.get_http_status_code() if isinstance(error, MlflowException) else None
            if status in (401, 403):
                step = "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
                raise InputError(self.where, "the server refused our credentials.", step) from None
            if "disk is full" in said:
                raise InputError(self.where, "the disk is full.", "Free some space and run again.") from None
            if status == 503 or "OperationalError" in said or (status == 500 and "API request to" in said):
                raise TransientError(
                    self.where, f"the server did not answer: {said}", f"Start it, {mend}"
                ) from None
            raise InputError(self.where, f"it refused: {said}", f"Put that right in MLflow, {mend}") from None


def _fit(text: str) -> str:
    """Cut at a paragraph's end, where there is one."""
    more = "\n\n(Cut short. The artifacts of this version's run have all of it.)"
    head = text[: MAX_TEXT - len(more)]
    return text if len(text) <= MAX_TEXT else (head.rpartition("\n\n")[0] or head) + more
