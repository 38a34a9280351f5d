"""What the tests of students' texts share."""

import csv
import io

import pyarrow.parquet as pq

from warehouse.store.queue import live_queue

LINEAR = '[conditions]\nmodel = "linear"\n'
LABELLED, STUDENT = ("text", "label"), ("student_id", "text")


def table(header, rows):
    file = io.StringIO()
    csv.writer(file).writerows([header, *rows])
    return file.getvalue()


def run(site):
    return site.run(pipelines=["conditions"])


def private(site, sql, *parameters):
    return site.query(sql, *parameters, restricted=True)


def waiting(site):
    return {case.student_id: case for case in live_queue(site.workspace.private_ledger).cases()}


def loud(night):
    return " ".join(note.text for note in night.findings if note.kind == "warning")


def holds(file, phrase):
    """Parquet is compressed, so it is also read as a table."""
    unpacked = str(pq.ParquetFile(file).read().to_pylist()) if file.suffix == ".parquet" else ""
    return phrase.encode() in file.read_bytes() or phrase in unpacked


def places_of(site, phrase):
    """Outside the inbox, the files that hold it."""
    files = (file for file in site.root.rglob("*") if file.is_file())
    kept = (file for file in files if not file.is_relative_to(site.workspace.inbox))
    return {file.relative_to(site.root) for file in kept if holds(file, phrase)}


def leaks(site, phrase):
    """Those of them that are not private."""
    found = places_of(site, phrase)
    return {f for f in found if f.parts[:2] != ("store", "private") and f.name != "restricted.duckdb"}
