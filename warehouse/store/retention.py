"""Erase students' texts and closed reviews by age, and keep them out when an export brings them again.

The private ledger keeps each erased text's key, which is a digest, and not whose it was.
"""

import json
from collections.abc import Iterable
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.database import connect
from warehouse.schema.conditions import COUNTED, PREDICTIONS, REVIEWS, STUDENT_ROWS, STUDENT_TEXTS, STUDENTS
from warehouse.schema.tables import Table
from warehouse.store.exclusions import exclusions
from warehouse.store.ledger import Ledger, now
from warehouse.store.manifest import Source, kept_manifests
from warehouse.store.outputs import Output, dataset_folder, outputs_among, scan
from warehouse.store.person_rows import columns_by_file, rewrite_without
from warehouse.store.queue import json_field, live_queue
from warehouse.store.workspace import Workspace, write_json

MARK = "expired.json"
CASEWORK = "'flag', 'review', 'visit', 'taken', 'released'"


def record_expiry(workspace: Workspace, days: int) -> None:
    """Decide what is past its time. It then counts as erased, although `purge_expired` has yet to run."""
    ledger, cutoff = workspace.private_ledger, now(-timedelta(days))
    old, queue = _old_texts(workspace, cutoff), live_queue(ledger)
    if not old and not ledger.last("flag", "visit"):
        return
    with ledger.transaction():
        waiting = queue.flags()
        texts = old - {flag.text_key for flag in waiting}
        fields = ", ".join(map(json_field, ("text_key", "roster", "student_id")))
        events = ledger.query(f"SELECT event_id, at, {fields} FROM events WHERE kind IN ({CASEWORK})")
        # A text's flags and reviews go together. They stay while it does, or it would be flagged again.
        kept = {key for _, at, key, *_ in events if key and at >= cutoff} | {
            flag.text_key for flag in waiting
        }
        kept |= _keys_among({key for _, _, key, *_ in events if key} - texts, workspace)
        students = {(flag.roster, flag.student_id) for flag in waiting}
        gone = [e for e in events if (e[2] not in kept if e[2] else e[1] < cutoff and e[3:] not in students)]
        if texts or gone:
            reviewed = {key for _, _, key, *_ in gone if key}
            ledger.append(
                "expiry", texts=sorted(texts), reviews=sorted(reviewed), events=[e[0] for e in gone]
            )


def is_expiring(ledger: Ledger) -> bool:
    return (ledger.last("expiry", "expiry_finished") or {}).get("kind") == "expiry"


def purge_expired(workspace: Workspace) -> None:
    ledger, outputs = workspace.private_ledger, _outputs(workspace)
    finished = (ledger.last("expiry_finished") or {}).get("event_id", 0)
    ledger.delete(
        n for event in ledger.events("expiry") if event["event_id"] > finished for n in event["events"]
    )
    keep_out_expired(ledger, outputs)
    # The summary remembers each student's label, which must not outlive their last text.
    writers = {tuple(row.values()) for row in _read(outputs, PREDICTIONS, "DISTINCT roster, student_id")}
    for file in (file for output in outputs for file in output.files(COUNTED)):
        rows = pq.ParquetFile(file).read(["roster", "student_id"]).to_pylist()
        if places := [at for at, row in enumerate(rows) if tuple(row.values()) not in writers]:
            rewrite_without(file, places)


def keep_out_expired(ledger: Ledger, outputs: Iterable[Output]) -> None:
    """Each output is marked, so that it is searched once for each expiry."""
    [(last,)] = (
        ledger.query("SELECT max(event_id) FROM events WHERE kind = 'expiry'")
        if ledger.path.exists()
        else [(None,)]
    )
    due = [output for output in outputs if last and _purged_to(output) < last]
    expiries = ledger.events("expiry") if due else []
    for output in due:
        since = [event for event in expiries if event["event_id"] > _purged_to(output)]
        for file, names in columns_by_file(output).items():
            if "text_key" in names:
                kind = "reviews" if file.parent.name == REVIEWS.name else "texts"
                keys = pa.array([key for event in since for key in event[kind]], pa.string())
                is_expired = pc.is_in(pq.ParquetFile(file).read(["text_key"])[0], keys)
                if places := pc.indices_nonzero(is_expired).to_pylist():
                    rewrite_without(file, places)
        write_json(output.path / MARK, last)


def _old_texts(workspace: Workspace, cutoff: str) -> set[str]:
    """By the time of writing or else of arrival. Only published files count: those were screened."""
    states = [m.datasets[STUDENTS] for m in kept_manifests(workspace) if STUDENTS in m.datasets]
    sources: list[Source] = [source for state in states for source in state.sources]
    if held := exclusions(workspace).get(STUDENTS):
        sources += [*held.withdrawn, *held.returning]
    arrivals = workspace.ledger.events("source", dataset=STUDENTS)
    arrived = {event["checksum"]: event["at"] for event in reversed(arrivals)}
    old = set()
    for output, at in {source.output: arrived[source.checksum] for source in sources}.items():
        when = f"least(written_at, TIMESTAMP '{at}') < TIMESTAMP '{cutoff}'"
        old |= {row["text_key"] for row in _read([output], STUDENT_ROWS, "text_key", when)}
    return old


def _keys_among(keys: set[str], workspace: Workspace) -> set[str]:
    stored = (o.read(STUDENT_TEXTS, ["text_key"])[0] for o in _outputs(workspace) if o.files(STUDENT_TEXTS))
    wanted = pa.array(keys, pa.string())
    return {key for column in stored for key in column.filter(pc.is_in(column, wanted)).to_pylist()}


def _read(outputs: list[Output], table: Table, columns: str, where: str = "true") -> list[dict[str, str]]:
    if not (files := [file for output in outputs for file in output.files(table)]):
        return []
    with connect() as connection:
        return (
            connection.sql(f"SELECT {columns} FROM {scan(files)} WHERE {where}").to_arrow_table().to_pylist()
        )


def _outputs(workspace: Workspace) -> list[Output]:
    return outputs_among(dataset_folder(workspace, STUDENTS, private=True).glob("*"))


def _purged_to(output: Output) -> int:
    return json.loads((output.path / MARK).read_text()) if (output.path / MARK).exists() else 0
