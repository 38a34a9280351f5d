"""What happened, in order. Events are added and never changed."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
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

_transaction: ContextVar[tuple[Path, sqlite3.Connection] | None] = ContextVar("transaction", default=None)


def now(shift: timedelta = timedelta()) -> str:
    """As an event's `at`."""
    return (datetime.now(UTC) + shift).replace(tzinfo=None).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Ledger:
    path: Path

    def append(self, kind: str, **fields: Any) -> None:
        self.extend(kind, [fields])

    def extend(self, kind: str, events: Iterable[Mapping[str, Any]]) -> None:
        """Add all the events or none."""
        at = now()
        with self._open() as ledger:
            if not ledger.in_transaction:
                ledger.executescript(SCHEMA)
            ledger.executemany(
                "INSERT INTO events (at, kind, body) VALUES (?, ?, ?)",
                ((at, kind, json.dumps(event)) for event in events),
            )

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What is added inside can be read inside. Others see all of it at the end, or none of it ever."""
        with self._open() as ledger:
            # Spilling to the file would lock readers out.
            ledger.executescript(f"{SCHEMA} PRAGMA cache_spill = false; BEGIN IMMEDIATE")
            token = _transaction.set((self.path, ledger))
            try:
                yield
            finally:
                _transaction.reset(token)

    def events(self, *kinds: str, **fields: str) -> list[Event]:
        """Oldest first. `fields` keeps those with these values."""
        return self._select(kinds, fields, "ORDER BY event_id")

    def last(self, *kinds: str) -> Event | None:
        return next(iter(self._select(kinds, {}, "ORDER BY event_id DESC LIMIT 1")), None)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        """SQL on the table `events`, which must have some, for questions that must not read them all."""
        with self._open() as ledger:
            return ledger.execute(sql, parameters).fetchall()

    def define(self, script: str) -> None:
        """Add tables and triggers that index the events: all or none."""
        with self._open() as ledger:
            ledger.executescript(f"BEGIN IMMEDIATE; {script}; COMMIT")

    def erase(self, is_erased: Callable[[str, str], bool]) -> None:
        """Delete the events whose roster and student_id these are, leaving none of their bytes."""
        with self._open() as ledger:
            ledger.executescript(SCHEMA)
            ledger.create_function("is_erased", 2, is_erased)
            ledger.execute(
                "DELETE FROM events WHERE json_extract(body, '$.student_id') IS NOT NULL"
                " AND is_erased(json_extract(body, '$.roster'), json_extract(body, '$.student_id'))"
            )
            ledger.commit()
            ledger.execute("VACUUM")

    def delete(self, event_ids: Iterable[int]) -> None:
        """Likewise, by number."""
        numbers = [(number,) for number in event_ids]
        with self._open() as ledger:
            ledger.executemany("DELETE FROM events WHERE event_id = ?", numbers)
            ledger.commit()
            if numbers:
                ledger.execute("VACUUM")

    def _select(self, kinds: tuple[str, ...], fields: dict[str, str], order: str) -> list[Event]:
        if not self.path.exists():
            return []
        with self._open() as ledger:
            # A kill between making the file and its table leaves it empty.
            if not ledger.execute("SELECT 1 FROM sqlite_master WHERE name = 'events'").fetchone():
                return []
            chosen = f"kind IN ({','.join('?' * len(kinds))})"
            chosen += "".join(f" AND json_extract(body, '$.{name}') = ?" for name in fields)
            rows = ledger.execute(
                f"SELECT event_id, at, kind, body FROM events WHERE {chosen} {order}",
                (*kinds, *fields.values()),
            )
            return [{**json.loads(body), "event_id": n, "at": at, "kind": kind} for n, at, kind, body in rows]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        if (ongoing := _transaction.get()) and ongoing[0] == self.path:
            yield ongoing[1]
        else:
            with closing(sqlite3.connect(self.path, timeout=60)) as connection, connection:
                yield connection
