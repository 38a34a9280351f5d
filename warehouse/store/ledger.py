"""What happened, in order. Events are added and never changed."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Event = dict[str, Any]
"""The fields given to `append`, with `event_id`, `kind` and `at` (UTC, ISO 8601)."""

SCHEMA = """
CREATE TABLE IF NOT EXISTS events (
    event_id INTEGER PRIMARY KEY AUTOINCREMENT, at TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS events_by_kind ON events (kind);
CREATE TRIGGER IF NOT EXISTS events_stand BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'the ledger only grows'); END;
"""


@dataclass(frozen=True)
class Ledger:
    path: Path

    def append(self, kind: str, **fields: Any) -> None:
        self.extend(kind, [fields])

    def extend(self, kind: str, events: Iterable[Mapping[str, Any]]) -> None:
        """Add all the events or none."""
        at = datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="milliseconds")
        with self._open() as ledger:
            ledger.executescript(SCHEMA)
            ledger.executemany(
                "INSERT INTO events (at, kind, body) VALUES (?, ?, ?)",
                ((at, kind, json.dumps(event)) for event in events),
            )

    def events(self, *kinds: str) -> list[Event]:
        """Oldest first."""
        return self._select(kinds, "ORDER BY event_id")

    def latest(self, kind: str, count: int = 1) -> list[Event]:
        """Newest first."""
        return self._select((kind,), f"ORDER BY event_id DESC LIMIT {count}")

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        """SQL on the table `events`, which must have some, for questions that must not read them all."""
        with self._open() as ledger:
            return ledger.execute(sql, parameters).fetchall()

    def define(self, script: str) -> None:
        """Add tables and triggers that index the events: all or none."""
        with self._open() as ledger:
            ledger.executescript(f"BEGIN IMMEDIATE; {script}; COMMIT")

    def erase(self, roster: str, student_id: str) -> int:
        """Delete the events about one person, leaving none of their bytes. Returns how many."""
        if not self.path.exists():
            return 0
        with self._open() as ledger:
            erased = ledger.execute(
                "DELETE FROM events WHERE json_extract(body, '$.roster') = ?"
                " AND json_extract(body, '$.student_id') = ?",
                (roster, student_id),
            ).rowcount
            ledger.commit()
            ledger.execute("VACUUM")
        return erased

    def _select(self, kinds: tuple[str, ...], order: str) -> list[Event]:
        if not self.path.exists():
            return []
        with self._open() as ledger:
            # A kill between making the file and its table leaves it empty.
            if not ledger.execute("SELECT 1 FROM sqlite_master WHERE name = 'events'").fetchone():
                return []
            chosen = f"kind IN ({','.join('?' * len(kinds))})"
            rows = ledger.execute(
                f"SELECT event_id, at, kind, body FROM events WHERE {chosen} {order}", kinds
            )
            return [{**json.loads(body), "event_id": n, "at": at, "kind": kind} for n, at, kind, body in rows]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.path, timeout=60)) as connection, connection:
            yield connection
