"""Remove a person's rows from the store, and keep them out when a file brings them again.

A per-person file is Parquet with a `student_id`, or with a `student_key` that some file of its own output, or
else of that output's inputs, pairs with one. The ledgers keep only salted digests: enough to know an id or a
text again, without holding it.
"""

import json
import secrets
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.schema.conditions import CORPUS
from warehouse.store.ledger import Event
from warehouse.store.manifest import Source, latest_manifest
from warehouse.store.outputs import Output, dataset_of, outputs_among, stored_outputs
from warehouse.store.person_rows import (
    MIN_TELLING_LENGTH,
    READ,
    Row,
    columns_by_file,
    digest,
    rewrite_without,
    rows_with_digests,
)
from warehouse.store.workspace import BASE_RECORD, Workspace, write_json

MARK = "erased.json"
DEFAULT_ROSTER = "default"


@dataclass(frozen=True)
class Erasure:
    event_id: int
    roster: str
    salt: str
    digest: str
    datasets: Sequence[str] = ()
    checksums: Sequence[str] = ()
    """These datasets and files held the person, whatever their roster comes to be called."""
    texts: Sequence[str] = ()
    """Digests of what the person wrote."""
    namesakes_texts: Sequence[str] = ()
    """And of what the same id wrote in other rosters."""


@dataclass(frozen=True)
class Sighting:
    """A row with a given id. The labelled corpus has no rosters."""

    roster: str | None
    output: Output
    text: str | None


def roster_key(roster: str) -> str:
    """macOS and Windows spell an accent in different ways."""
    return unicodedata.normalize("NFC", roster)


def same_person(roster: str, found: Sequence[Sighting]) -> set[str]:
    """This roster, and any other in which the id wrote one of the same texts: an export that was refiled."""
    texts = {s.text for s in found if s.roster == roster and len(s.text or "") >= MIN_TELLING_LENGTH}
    return {roster, *(each.roster for each in found if each.roster and each.text in texts)}


def erased_lines(output: Output) -> list[int]:
    """The lines of its file that a source has lost. Format 1 kept only their number."""
    mark = _mark(output)
    return [0] * mark.get("rows", 0) + mark.get("lines", [])


class Eraser:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.erasures = workspace, _erasures(workspace)
        # A dataset's roster is the one that it is published with, or else the last that was tried.
        manifest = latest_manifest(workspace)
        self.rosters = {event["dataset"]: event["roster"] for event in workspace.ledger.events("roster")}
        self.rosters |= {n: s.roster for n, s in (manifest.datasets if manifest else {}).items() if s.roster}

    def find(self, student_id: str) -> list[Sighting]:
        """Every row of the store that has this id, in any roster."""
        found = []
        for output in stored_outputs(self.workspace):
            for file, names in columns_by_file(output).items():
                if "student_id" in names:
                    wanted = [name for name in (*READ, "text") if name in names]
                    match = pc.field("student_id") == student_id
                    rows = pq.read_table(file, columns=wanted, filters=match, partitioning=None).to_pylist()
                    found += [Sighting(self._roster(row, output), output, row.get("text")) for row in rows]
        return found

    def erased_rosters(self, student_id: str) -> set[str]:
        return {each.roster for each in self.erasures if digest(each.salt, student_id) == each.digest}

    def record(self, rosters: set[str], student_id: str, found: Sequence[Sighting]) -> None:
        """From here on the person counts as erased, although `purge_store` has yet to run."""
        # With one salt, an id is hashed once however many people have been erased.
        salt = self.erasures[-1].salt if self.erasures else secrets.token_hex(16)
        people = [{"roster": roster, "digest": digest(salt, student_id)} for roster in sorted(rosters)]
        written = [
            (s.roster in rosters, digest(salt, s.text)) for s in found if s.roster and s.text is not None
        ]
        own, others = ({text for is_own, text in written if is_own == side} for side in (True, False))
        texts = {"texts": sorted(own - others), "namesakes_texts": sorted(others - own)}
        held = {s.output for s in found if s.roster in rosters and dataset_of(s.output) in self.rosters}
        places = {
            "datasets": sorted({dataset_of(output) for output in held}),
            "checksums": sorted({event["checksum"] for event in self.arrivals(held)}),
        }
        self.workspace.private_ledger.extend("erased_texts", [person | texts for person in people])
        self.workspace.ledger.extend("erasure", [{**person, **places, "salt": salt} for person in people])

    def arrivals(self, outputs: set[Output]) -> list[Event]:
        """Each name under which the inbox has held the files that were loaded as these outputs."""
        names = {output.path.name for output in outputs}
        return [event for event in self.workspace.ledger.events("source") if event["output"] in names]

    def purge_store(self) -> None:
        erased = cache(self.erased_rosters)
        self.workspace.private_ledger.erase(
            lambda roster, student_id: roster_key(roster) in erased(student_id)
        )
        self._purge_all(stored_outputs(self.workspace), {})

    def purge_dataset(self, folder: Path, sources: Iterable[Source]) -> None:
        """Its new sources and, since its roster may have changed, all that was made from the others."""
        if self.erasures:
            outputs = set(outputs_among(folder.glob("*")))
            checksums = {source.output: source.checksum for source in sources}
            self._purge_all([*outputs | {*checksums}], checksums)

    def _purge_all(self, outputs: list[Output], checksums: dict[Output, str]) -> None:
        # An output's keys may be known only to its inputs, so those are purged last.
        keys: dict[Output, set[int]] = {}
        in_order = [*TopologicalSorter({each: _inputs(each) for each in outputs}).static_order()]
        for output in reversed(in_order):
            self._purge(output, checksums.get(output, ""), keys)

    def _purge(self, output: Output, checksum: str, keys: dict[Output, set[int]]) -> None:
        mark, dataset, rosters = _mark(output), dataset_of(output), self._rosters_seen_by(output)
        done = mark["done"] if mark.get("rosters") == rosters else []
        erasures = [
            each
            for each in self.erasures
            if each.event_id not in done
            and (dataset not in self.rosters or _is_theirs(each, self.rosters[dataset], dataset, checksum))
        ]
        if not erasures:
            return
        # Files with ids go last: a purge that was killed needs them to find the keys again.
        for file, names in sorted(
            columns_by_file(output).items(), key=lambda entry: "student_id" in entry[1]
        ):
            places, only_keys = [], "student_key" in names and "student_id" not in names
            if "student_id" in names and (rows := list(self._erased_rows(file, output, erasures, checksum))):
                places = [row["place"] for row in rows]
                lines = {row[name] for row in rows for name in ("line", "_line") if name in row}
                mark["lines"] = sorted({*mark.get("lines", ()), *lines})
                write_json(output.path / MARK, mark)
            elif only_keys and (gone := self._keys(output, erasures, keys)):
                held = pq.ParquetFile(file).read(["student_key"])[0]
                places = np.flatnonzero(np.isin(held, [*gone])).tolist()
            if places:
                # A base file that has no record is made again.
                base = self.workspace.area(output.is_private) / BASE_RECORD
                if base.exists() and output.path.name in base.read_text():
                    base.unlink()
                rewrite_without(file, places)
        done += [erasure.event_id for erasure in erasures]
        write_json(output.path / MARK, mark | {"rosters": rosters, "done": done})

    def _rosters_seen_by(self, output: Output) -> dict[str, str]:
        """Practice answers take their roster from their assessment, which may change it."""
        return {} if dataset_of(output) in self.rosters or output.is_private else self.rosters

    def _roster(self, row: Row, output: Output) -> str | None:
        if (dataset := self._dataset(row, output)) == CORPUS:
            return None
        return roster_key(row.get("roster") or self.rosters.get(dataset, DEFAULT_ROSTER))

    def _dataset(self, row: Row, output: Output) -> str:
        """A practice file may spell an assessment's name in another case."""
        name = row.get("assessment_id") or dataset_of(output)
        alike = (known for known in self.rosters if known.casefold() == name.casefold())
        return name if name in self.rosters else next(alike, name)

    def _erased_rows(
        self, file: Path, output: Output, erasures: list[Erasure], checksum: str
    ) -> Iterator[Row]:
        is_corpus = dataset_of(output) == CORPUS
        for salt in {erasure.salt for erasure in erasures}:
            salted = [erasure for erasure in erasures if erasure.salt == salt]
            texts = [text for erasure in salted for text in erasure.texts]
            by_id: dict[str, list[Erasure]] = {}
            for erasure in salted:
                by_id.setdefault(erasure.digest, []).append(erasure)
            rows = rows_with_digests(file, salt, list(by_id), texts if is_corpus else [])
            # One telling text shows that a file's other rows with that id are the same person's.
            moved = {
                row["id_digest"]
                for row in rows
                if row["is_telling"]
                and any(row["text_digest"] in e.texts for e in by_id.get(row["id_digest"], ()))
            }
            for row in rows:
                roster, same_id = self._roster(row, output), by_id.get(row["id_digest"], [])
                if roster is None:
                    is_erased = any(row["text_digest"] not in e.namesakes_texts for e in same_id)
                    is_erased |= row["is_telling"] and row["text_digest"] in texts
                else:
                    is_erased = row["id_digest"] in moved or any(
                        _is_theirs(e, roster, self._dataset(row, output), checksum)
                        or row["text_digest"] in e.texts
                        for e in same_id
                    )
                if is_erased:
                    yield row

    def _keys(self, output: Output, erasures: list[Erasure], known: dict[Output, set[int]]) -> set[int]:
        if output not in known:
            files = [
                file
                for file, names in columns_by_file(output).items()
                if {"student_id", "student_key"} <= names
            ]
            rows = [row for file in files for row in self._erased_rows(file, output, erasures, "")]
            parents = [] if files else _inputs(output)
            known[output] = {row["student_key"] for row in rows}.union(
                *(self._keys(parent, erasures, known) for parent in parents)
            )
        return known[output]


def _erasures(workspace: Workspace) -> list[Erasure]:
    events = workspace.ledger.events("erasure")
    written = defaultdict(list)
    for each in workspace.private_ledger.events("erased_texts") if events else ():
        written[each["roster"], each["digest"]].append(each)
    found = []
    for event in events:
        fields, theirs = dict(event), written[event["roster"], event["digest"]]
        for name in ("texts", "namesakes_texts"):
            fields[name] = [text for each in theirs for text in each[name]]
        fields["roster"] = roster_key(event["roster"])
        found.append(Erasure(**{name: fields[name] for name in fields.keys() - {"at", "kind"}}))
    return found


def _is_theirs(erasure: Erasure, roster: str, dataset: str, checksum: str) -> bool:
    return (
        roster_key(roster) == erasure.roster or dataset in erasure.datasets or checksum in erasure.checksums
    )


def _mark(output: Output) -> dict[str, Any]:
    file = output.path / MARK
    return json.loads(file.read_text()) if file.exists() else {}


def _inputs(output: Output) -> list[Output]:
    return outputs_among(output.path.parent / name for name in set(output.record["inputs"]))
