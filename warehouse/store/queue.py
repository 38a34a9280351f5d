"""The counsellor's queue, in the private ledger. Only a person closes a flag: no file, model or rollback."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from warehouse.schema.conditions import BY_CONDITION_MODEL, BY_NO_READER, CLEAR, IMMINENT, OPEN_FLAGS, UNREAD
from warehouse.store.ledger import Ledger
from warehouse.store.workspace import Workspace

# The first release flagged for risk, or for want of a label, and said no more.
UNSAID = {
    "priority": f"CASE WHEN {{risk}} IS NULL THEN {UNREAD} ELSE {CLEAR} END",
    "flagged_by": f"CASE WHEN {{risk}} IS NULL THEN '{BY_NO_READER}' ELSE '{BY_CONDITION_MODEL}' END",
}


class Flag(NamedTuple):
    """A row of meta.open_flags."""

    roster: str
    student_id: str
    text_key: str
    text_id: str
    flag_id: int
    raised_at: object
    risk: float | None
    predicted_label: str | None
    abstain_reason: str | None
    priority: int
    concern: str | None
    passage: str | None
    flagged_by: str

    @property
    def day(self) -> str:
        return str(self.raised_at)[:10]


FLAG_COLUMNS = [name for name in Flag._fields if name not in ("flag_id", "raised_at")]
"""What a prediction gives a flag."""


@dataclass(frozen=True)
class Case:
    """One student's open flags, the most urgent first."""

    roster: str
    student_id: str
    flags: list[Flag]

    @property
    def priority(self) -> int:
        return self.flags[0].priority

    @property
    def since(self) -> str:
        return min(str(flag.raised_at) for flag in self.flags)


def json_field(name: str, event: str = "events") -> str:
    return f"json_extract({event}.body, '$.{name}')"


def flag_field(name: str, event: str = "events") -> str:
    """SQL for a field of `Flag`, from its event."""
    if name == "flag_id":
        return f"{event}.event_id"
    unsaid = f"{event}.at" if name == "raised_at" else UNSAID.get(name, "NULL")
    return f"coalesce({json_field(name, event)}, {unsaid.format(risk=json_field('risk', event))})"


def _is_open_as(event: str, flag_id: str) -> str:
    same = (f"{name} = {json_field(name, event)}" for name in ("roster", "student_id", "text_key"))
    return f"{' AND '.join(same)} AND flag_id = {flag_id}"


# The events are the truth. This index of them is filled once, and triggers then keep it so.
INDEX = f"""
DROP TRIGGER IF EXISTS flag_opens; DROP TRIGGER IF EXISTS review_closes;
DROP TRIGGER IF EXISTS erasure_removes; DROP TABLE IF EXISTS open_flags;
CREATE TABLE open_flags ({", ".join(Flag._fields)}, PRIMARY KEY (roster, student_id, text_key)) WITHOUT ROWID;
INSERT OR REPLACE INTO open_flags
    SELECT {", ".join(map(flag_field, Flag._fields))} FROM events WHERE kind = 'flag' ORDER BY event_id;
DELETE FROM open_flags WHERE flag_id IN (SELECT {json_field("flag_id")} FROM events WHERE kind = 'review');
CREATE INDEX open_priorities ON open_flags (roster, student_id, priority, raised_at, flag_id);
CREATE INDEX IF NOT EXISTS events_by_student ON events (json_extract(body, '$.student_id'), kind);
CREATE TRIGGER flag_opens AFTER INSERT ON events WHEN new.kind = 'flag' BEGIN
    INSERT OR REPLACE INTO open_flags VALUES ({", ".join(flag_field(name, "new") for name in Flag._fields)});
END;
CREATE TRIGGER review_closes AFTER INSERT ON events WHEN new.kind = 'review' BEGIN
    DELETE FROM open_flags WHERE {_is_open_as("new", json_field("flag_id", "new"))};
END;
CREATE TRIGGER erasure_removes AFTER DELETE ON events WHEN old.kind = 'flag' BEGIN
    DELETE FROM open_flags WHERE {_is_open_as("old", "old.event_id")};
END
"""

Rosters = Collection[str] | None
"""None is every roster."""


@dataclass(frozen=True)
class Queue:
    """The open flags, in the ledger or in a release's copy: SQLite and DuckDB both take this SQL."""

    query: Callable[[str, Sequence[Any]], list[tuple[Any, ...]]]
    table: str = "open_flags"

    def counts(self, rosters: Rosters = None) -> dict[int, int]:
        """How many students wait at each priority."""
        select = f"SELECT first, count(*) FROM ({self._students(rosters)}) GROUP BY first ORDER BY first"
        return dict(self.query(select, [*(rosters or ())]))

    def sizes(self, rosters: Rosters = None) -> tuple[int, int]:
        """How many students are flagged, and how many more only for texts that nothing could read."""
        counts = self.counts(rosters)
        unread = counts.pop(UNREAD, 0)
        return sum(counts.values()), unread

    def rosters(self) -> set[str]:
        return {roster for (roster,) in self.query(f"SELECT DISTINCT roster FROM {self.table}", [])}

    def cases(
        self,
        rosters: Rosters = None,
        priorities: tuple[int, int] = (IMMINENT, UNREAD),
        limit: int | None = None,
        skip: int = 0,
    ) -> list[Case]:
        """By priority, from the first of `priorities` to the last, then the longest waiting first."""
        rows = self.query(
            f"""
            SELECT flags.* FROM (
                {self._students(rosters)} HAVING min(priority) BETWEEN ? AND ?
                ORDER BY first, since, oldest {f"LIMIT {limit:d} OFFSET {skip:d}" if limit else ""}
            ) JOIN {self.table} AS flags USING (roster, student_id)
            ORDER BY first, since, oldest, priority, flag_id
            """,
            [*(rosters or ()), *priorities],
        )
        by_student = groupby(map(Flag._make, rows), lambda flag: (flag.roster, flag.student_id))
        return [Case(*student, list(flags)) for student, flags in by_student]

    def flags(self, **fields: str | int | None) -> list[Flag]:
        """Those with these values, the most urgent first. A value of None chooses nothing."""
        given = {name: value for name, value in fields.items() if value is not None}
        chosen = "".join(f" AND {name} = ?" for name in given)
        select = f"SELECT * FROM {self.table} WHERE true {chosen} ORDER BY priority, flag_id"
        return list(map(Flag._make, self.query(select, [*given.values()])))

    def _students(self, rosters: Rosters) -> str:
        chosen = "true" if rosters is None else f"roster IN ({', '.join('?' * len(rosters))})"
        return (
            "SELECT roster, student_id, min(priority) AS first, min(raised_at) AS since,"
            f" min(flag_id) AS oldest FROM {self.table} WHERE {chosen} GROUP BY roster, student_id"
        )


def live_queue(ledger: Ledger) -> Queue:
    if not ledger.last("flag"):
        return Queue(lambda sql, parameters: [])
    if not ledger.query("SELECT 1 FROM sqlite_master WHERE name = 'open_priorities'"):
        ledger.define(INDEX)
    return Queue(ledger.query)


def open_queue(workspace: Workspace) -> Queue:
    """The live queue for the workspace's owner, and the current release's copy for a counsellor."""

    def select(sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        from warehouse.database import read_only

        with read_only(workspace.database(restricted=True)) as connection:
            held = connection.table(OPEN_FLAGS.name).columns
            columns = (
                n if n in held else f"{UNSAID.get(n, 'NULL').format(risk='risk')} AS {n}"
                for n in Flag._fields
            )
            copy = f"WITH open_flags AS (SELECT {', '.join(columns)} FROM {OPEN_FLAGS.name})"
            return connection.execute(f"{copy} {sql}", parameters).fetchall()

    return live_queue(workspace.private_ledger) if workspace.is_ours else Queue(select)


def raise_flags(ledger: Ledger, texts: Iterable[dict[str, Any]]) -> int:
    """Flag these predictions, and return how many are new.

    A text is flagged once, and again only for a concern that none of its flags had. A flag that is still
    open takes a more urgent priority, and keeps its place in time.
    """
    queue, raised = live_queue(ledger), 0

    def due() -> Iterator[dict[str, Any]]:
        nonlocal raised
        for text in texts:
            key, finding = text["text_key"], _finding(text["concern"], text["flagged_by"])
            # The condition model names no concern, so it adds nothing to any that was named.
            is_new = key not in found or (
                finding not in found[key] if text["concern"] else finding and not found[key]
            )
            raised += bool(is_new)
            if not (waiting := still_open.get(key)):
                yield from [text] if is_new else ()
            elif is_new or text["priority"] < waiting.priority or (text["concern"] and not waiting.concern):
                yield text | {
                    "raised_at": waiting.raised_at,
                    "priority": min(text["priority"], waiting.priority),
                }

    # In one transaction, lest a flag that is closed meanwhile be taken for open.
    with ledger.transaction():
        found: dict[str, set[str]] = defaultdict(set)
        fields = ", ".join(map(flag_field, ("text_key", "concern", "flagged_by")))
        for key, *reasons in ledger.query(f"SELECT {fields} FROM events WHERE kind = 'flag'"):
            found[key].update(filter(None, [_finding(*reasons)]))
        still_open = {flag.text_key: flag for flag in queue.flags()}
        ledger.extend("flag", due())
    return raised


def _finding(concern: str | None, flagged_by: str) -> str | None:
    """A counsellor reads the condition model's flag as a risk of suicide."""
    return concern or ("suicide" if flagged_by == BY_CONDITION_MODEL else None)


def edition(ledger: Ledger) -> list[int]:
    """Changes when the queue may have. Its events name nobody, so it cannot tell whom `forget` erased."""
    return [event["event_id"] for kind in ("queued", "closed", "opened") if (event := ledger.last(kind))]
