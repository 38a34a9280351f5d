"""Erase students' texts and closed reviews by age, and keep them out when an export brings them again.

The private ledger keeps each erased text's key, which is a digest, and not whose it was.
"""

import json
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.database import Row, connect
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
        still_open = {flag.text_key for flag in waiting}
        texts = {key for key, keys in old.items() if still_open.isdisjoint(keys)}
        fields = ", ".join(map(json_field, ("text_key", "roster", "student_id")))
        events = ledger.query(f"SELECT event_id, at, {fields} FROM events WHERE kind IN ({CASEWORK})")
        # A text's flags and reviews go together. They stay while it does, or it would be flagged again.
        kept = {key for _, at, key, *_ in events if key and at >= cutoff} | still_open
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
                if places := _places_of([key for event in since for key in event[kind]], file):
                    rewrite_without(file, places)
        write_json(output.path / MARK, last)


def all_keys(file: Path) -> str:
    """SQL for the keys by which a row of this file is known. The first release kept only one."""
    return "[text_key]" + " || coalesce(other_keys, [])" * ("other_keys" in pq.read_schema(file).names)


def _places_of(keys: list[str], file: Path) -> list[int]:
    rows = f"SELECT file_row_number AS place, unnest({all_keys(file)}) AS key FROM {scan([file])}"
    with connect() as connection:
        connection.register("wanted", pa.table({"key": pa.array(keys, pa.string())}))
        found = connection.sql(f"SELECT DISTINCT place FROM ({rows}) SEMI JOIN wanted USING (key) ORDER BY 1")
        return [place for (place,) in found.fetchall()]


def _old_texts(workspace: Workspace, cutoff: str) -> dict[str, list[str]]:
    """Each with all its keys, by the time of writing or else of arrival. Only screened files count."""
    states = [m.datasets[STUDENTS] for m in kept_manifests(workspace) if STUDENTS in m.datasets]
    sources: list[Source] = [source for state in states for source in state.sources]
    if held := exclusions(workspace).get(STUDENTS):
        sources += [*held.withdrawn, *held.returning]
    arrivals = workspace.ledger.events("source", dataset=STUDENTS)
    arrived = {event["checksum"]: event["at"] for event in reversed(arrivals)}
    old: dict[str, list[str]] = {}
    for output, at in {source.output: arrived[source.checksum] for source in sources}.items():
        when = f"least(written_at, TIMESTAMP '{at}') < TIMESTAMP '{cutoff}'"
        for file in output.files(STUDENT_ROWS)[:1]:
            rows = _read([output], STUDENT_ROWS, f"text_key, {all_keys(file)} AS keys", when)
            old |= {row["text_key"]: row["keys"] for row in rows}
    return old


def _keys_among(keys: set[str], workspace: Workspace) -> set[str]:
    stored = (o.read(STUDENT_TEXTS, ["text_key"])[0] for o in _outputs(workspace) if o.files(STUDENT_TEXTS))
    wanted = pa.array(keys, pa.string())
    return {key for column in stored for key in column.filter(pc.is_in(column, wanted)).to_pylist()}


def _read(outputs: list[Output], table: Table, columns: str, where: str = "true") -> list[Row]:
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
