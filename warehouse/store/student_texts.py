"""One student's texts with their predictions, as a counsellor reads them."""

from collections.abc import Collection
from pathlib import Path

from warehouse.database import Row, named_rows, read_only
from warehouse.schema.conditions import PREDICTIONS
from warehouse.store.manifest import kept_manifests
from warehouse.store.workspace import Workspace, database_name

TEXTS = """
SELECT predictions.*, text, written_at
FROM core.student_texts AS texts JOIN marts.condition_predictions AS predictions USING (text_key)
WHERE texts.student_id = $1 AND predictions.student_id = $1 AND texts.roster = coalesce($2, texts.roster)
ORDER BY written_at DESC NULLS LAST, texts.rowid DESC
"""
SPELLINGS = """
SELECT student_id FROM core.student_texts
WHERE roster = $2 AND lower(nfc_normalize(student_id)) = lower(nfc_normalize($1))
ORDER BY student_id = $1 DESC LIMIT 1
"""
# An earlier program's release lacks some columns.
UNSET = dict.fromkeys(column.name for column in PREDICTIONS.columns)


def student_texts(
    workspace: Workspace, student_id: str, roster: str | None, flagged: Collection[str]
) -> dict[str, Row]:
    """By text_key, the newest first, each with its `release`.

    They are the current release's, then any `flagged` ones that only an older release still has.
    """
    current, found = workspace.current.resolve(), {}
    for row in _rows(current, TEXTS, student_id, roster):
        found[row["text_key"]] = row
    for manifest in kept_manifests(workspace) if workspace.is_ours and {*flagged} - found.keys() else ():
        for row in _rows(manifest.folder(workspace), TEXTS, student_id, roster):
            if row["text_key"] in flagged:
                found.setdefault(row["text_key"], row)
    return found


def rosters_with_texts(workspace: Workspace) -> set[str]:
    return {
        row["roster"] for row in _rows(workspace.current, "SELECT DISTINCT roster FROM core.student_texts")
    }


def as_stored(workspace: Workspace, student_id: str, roster: str) -> str:
    """The id as the roster's texts spell it, where it differs only in case or in how an accent is encoded."""
    return next(
        (row["student_id"] for row in _rows(workspace.current, SPELLINGS, student_id, roster)), student_id
    )


def _rows(release: Path, sql: str, *parameters: str | None) -> list[Row]:
    if not (file := release / database_name(restricted=True)).exists():
        return []
    with read_only(file) as connection:
        return [UNSET | row | {"release": release} for row in named_rows(connection, sql, [*parameters])]
