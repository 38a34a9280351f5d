"""The counsellor's queue, in the private ledger. Only a person closes a flag: no file, model or rollback."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from warehouse.schema.conditions import OPEN_FLAGS
from warehouse.store.ledger import Ledger
from warehouse.store.workspace import Workspace

FLAG_COLUMNS = (
    "roster",
    "student_id",
    "text_id",
    "text_key",
    "risk",
    "predicted_label",
    "abstain_reason",
    "model_version",
)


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

    @property
    def day(self) -> str:
        return str(self.raised_at)[:10]


@dataclass(frozen=True)
class Case:
    """One student's open flags, the most urgent first."""

    roster: str
    student_id: str
    flags: list[Flag]

    @property
    def risk(self) -> float | None:
        """None when the model abstained on all of them."""
        return self.flags[0].risk

    @property
    def since(self) -> str:
        return min(flag.day for flag in self.flags)


def _field(name: str, event: str = "events") -> str:
    return {"flag_id": f"{event}.event_id", "raised_at": f"{event}.at"}.get(name, _json(name, event))


def _json(name: str, event: str = "events") -> str:
    return f"json_extract({event}.body, '$.{name}')"


def _is_of_student(event: str) -> str:
    return f"roster = {_json('roster', event)} AND student_id = {_json('student_id', event)}"


# The events are the truth. This index of them is filled once, and triggers then keep it so.
INDEX = f"""
CREATE TABLE IF NOT EXISTS open_flags (
    {", ".join(Flag._fields)}, PRIMARY KEY (roster, student_id, text_key)
) WITHOUT ROWID;
INSERT OR REPLACE INTO open_flags
    SELECT {", ".join(map(_field, Flag._fields))} FROM events WHERE kind = 'flag' ORDER BY event_id;
DELETE FROM open_flags WHERE flag_id IN (SELECT {_json("flag_id")} FROM events WHERE kind = 'review');
CREATE INDEX IF NOT EXISTS open_risks ON open_flags (roster, student_id, risk, flag_id);
CREATE TRIGGER IF NOT EXISTS flag_opens AFTER INSERT ON events WHEN new.kind = 'flag' BEGIN
    INSERT OR REPLACE INTO open_flags VALUES ({", ".join(_field(name, "new") for name in Flag._fields)});
END;
CREATE TRIGGER IF NOT EXISTS review_closes AFTER INSERT ON events WHEN new.kind = 'review' BEGIN
    DELETE FROM open_flags WHERE {_is_of_student("new")}
        AND text_key = {_json("text_key", "new")} AND flag_id = {_json("flag_id", "new")};
END;
CREATE TRIGGER IF NOT EXISTS erasure_removes AFTER DELETE ON events BEGIN
    DELETE FROM open_flags WHERE {_is_of_student("old")};
END
"""


@dataclass(frozen=True)
class Queue:
    """The open flags, in the ledger or in a release's copy: SQLite and DuckDB both take this SQL."""

    query: Callable[[str, Sequence[Any]], list[tuple[Any, ...]]]
    table: str = OPEN_FLAGS.name

    def sizes(self, roster: str | None = None) -> tuple[int, int]:
        """How many students are flagged for risk, and how many more only for texts that got no label."""
        rows = self.query(f"SELECT count(worst), count(*) - count(worst) FROM ({self._students})", [roster])
        return rows[0] if rows else (0, 0)

    def cases(self, at_risk: bool, roster: str | None = None, limit: int | None = None) -> list[Case]:
        """By falling risk, then the longest waiting first."""
        rows = self.query(
            f"""
            SELECT flags.* FROM (
                {self._students} HAVING max(risk) IS {"NOT" if at_risk else ""} NULL
                ORDER BY worst DESC, oldest {f"LIMIT {limit:d}" if limit else ""}
            ) JOIN {self.table} AS flags USING (roster, student_id)
            ORDER BY worst DESC, oldest, risk DESC NULLS LAST, flag_id
            """,
            [roster],
        )
        by_student = groupby(map(Flag._make, rows), lambda flag: (flag.roster, flag.student_id))
        return [Case(*student, list(flags)) for student, flags in by_student]

    def flags(self, roster: str | None = None, student_id: str | None = None) -> list[Flag]:
        """Everyone's, or one student's."""
        chosen = "roster = coalesce(?, roster) AND student_id = coalesce(?, student_id)"
        rows = self.query(f"SELECT * FROM {self.table} WHERE {chosen}", [roster, student_id])
        return list(map(Flag._make, rows))

    @property
    def _students(self) -> str:
        return (
            f"SELECT roster, student_id, max(risk) AS worst, min(flag_id) AS oldest FROM {self.table}"
            " WHERE roster = coalesce(?, roster) GROUP BY roster, student_id"
        )


def live_queue(ledger: Ledger) -> Queue:
    if not ledger.last("flag"):
        return Queue(lambda sql, parameters: [])
    if not ledger.query("SELECT 1 FROM sqlite_master WHERE name = 'open_flags'"):
        ledger.define(INDEX)
    return Queue(ledger.query, "open_flags")


def open_queue(workspace: Workspace) -> Queue:
    """The live queue for the workspace's owner, and the current release's copy for a counsellor."""

    def select(sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        from warehouse.database import read_only

        with read_only(workspace.database(restricted=True)) as connection:
            return connection.execute(sql, parameters).fetchall()

    return live_queue(workspace.private_ledger) if workspace.is_ours else Queue(select)


def raise_flags(ledger: Ledger, texts: Iterable[dict[str, Any]]) -> int:
    """Flag these predictions, and return how many are new.

    A text is flagged once, or twice if a model finds risk in it after one that abstained.
    """
    earlier = f"SELECT {_json('text_key')}, count({_json('risk')}) FROM events WHERE kind = 'flag' GROUP BY 1"
    was_risk = dict(ledger.query(earlier)) if ledger.last("flag") else {}
    raised = 0

    def new() -> Iterable[dict[str, Any]]:
        nonlocal raised
        for text in texts:
            if text["text_key"] not in was_risk or (
                text["risk"] is not None and not was_risk[text["text_key"]]
            ):
                raised += 1
                yield text

    ledger.extend("flag", new())
    return raised


def close_flags(ledger: Ledger, flags: Sequence[Flag], by: str, note: str | None) -> None:
    kept = ("roster", "student_id", "text_id", "text_key", "flag_id")
    reviews = ({name: getattr(flag, name) for name in kept} | {"by": by, "note": note} for flag in flags)
    ledger.extend("review", reviews)
    ledger.append("closed")


def edition(ledger: Ledger) -> list[int]:
    """Changes when the queue may have. Its events name nobody, so it cannot tell whom `forget` erased."""
    return [event["event_id"] for kind in ("queued", "closed") if (event := ledger.last(kind))]


def reviews(
    ledger: Ledger, columns: Sequence[str], roster: str | None, limit: int | None
) -> list[tuple[Any, ...]]:
    """The time and these fields of each review, the newest first."""
    select = (
        f"SELECT at, {', '.join(map(_json, columns))} FROM events"
        f" WHERE kind = 'review' AND (?1 IS NULL OR {_json('roster')} = ?1) ORDER BY event_id DESC LIMIT ?2"
    )
    return ledger.query(select, [roster, limit or -1]) if ledger.last("review") else []
