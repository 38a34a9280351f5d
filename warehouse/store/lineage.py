"""The rows of the `meta` tables, from the ledger and a manifest."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.schema import meta
from warehouse.schema.tables import Table
from warehouse.store.erasure import erased_lines
from warehouse.store.ledger import Event
from warehouse.store.manifest import Manifest
from warehouse.store.workspace import Workspace

Row = dict[str, Any]


def meta_rows(workspace: Workspace, manifest: Manifest) -> dict[Table, list[Row]]:
    """As the ledger stood when the release was made."""
    events = workspace.ledger.events("run_started", "run_finished", "run_stopped", "model", "model_decision")
    events = [event for event in events if event["event_id"] < manifest.event_id]
    finished = [event for event in events if event["kind"] == "run_finished"]
    endings = [event for event in events if event["kind"] in ("run_finished", "run_stopped")]
    return {
        meta.RUNS: _runs([event for event in events if event["kind"] == "run_started"], endings),
        meta.DATASETS: [
            {"dataset": name, "pipeline": state.pipeline, "run_id": state.run_id}
            for name, state in manifest.datasets.items()
        ],
        meta.SOURCES: _sources(manifest),
        meta.CHECKS: finished[-1]["failed_checks"] if finished else [],
        meta.MODELS: [_model(event) for event in events if event["kind"] == "model"],
        meta.MODEL_DECISIONS: [_decision(event) for event in events if event["kind"] == "model_decision"],
    }


def _runs(started: list[Event], finished: list[Event]) -> list[Row]:
    endings = {event["run_id"]: event for event in finished}
    rows = []
    for run in started:
        ending = endings.get(run["run_id"], {})
        was_cut = not ending or ending.get("was_cancelled")
        status = "interrupted" if was_cut else "failed" if ending["failures"] else "succeeded"
        rows.append(
            {
                **run,
                "started_at": run["at"],
                "finished_at": ending.get("at"),
                "status": status,
                "failures": ending.get("failures", []),
                "settings": json.dumps(run["settings"]),
            }
        )
    return rows


def _sources(manifest: Manifest) -> list[Row]:
    rows = []
    for dataset, state in manifest.datasets.items():
        quarantined: dict[str, list[np.ndarray]] = defaultdict(list)
        for file in (file for output in state.outputs for file in output.files(meta.QUARANTINED)):
            table = pq.ParquetFile(file).read(["source_id", "line"])
            for source_id in table["source_id"].unique().to_pylist():
                quarantined[source_id].append(
                    table.filter(pc.field("source_id") == source_id)["line"].to_numpy()
                )
        for source in state.sources:
            row: Row = {"dataset": dataset, "source": source.name}
            row |= {"source_id": source.source_id, "checksum": source.checksum}
            if (read := source.loaded.rows_read) is not None:
                lines = np.concatenate([[], *quarantined[source.source_id]])
                # An erased row that had been set aside is still listed in the quarantine.
                read -= int(np.isin(erased_lines(source.output), lines, invert=True).sum())
                row |= {"rows_read": read, "rows_loaded": read - len(lines), "rows_quarantined": len(lines)}
            rows.append(row)
    return rows


def _model(event: Event) -> Row:
    as_json = {key: json.dumps(event[key]) for key in ("parameters", "metrics", "gates", "input_checksums")}
    return {**event, **as_json, "model_version": f"{event['model']}/{event['version']}"}


def _decision(event: Event) -> Row:
    return {
        **event,
        "decided_at": event["at"],
        "decided_by": event["by"],
        "model_version": f"{event['model']}/{event['version']}",
        "live_version": event["live"] and f"{event['model']}/{event['live']}",
    }
