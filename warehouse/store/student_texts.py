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
# An earlier program's release lacks some columns.
UNSET = dict.fromkeys(column.name for column in PREDICTIONS.columns)


def student_texts(
    workspace: Workspace, student_id: str, roster: str | None, flagged: Collection[str]
) -> dict[str, Row]:
    """By text_key, the newest first, each with its `release`.

    They are the current release's, then any `flagged` ones that only an older release still has.
    """
    current, found = workspace.current.resolve(), {}
    for row in _rows(current, student_id, roster):
        found[row["text_key"]] = row
    for manifest in kept_manifests(workspace) if workspace.is_ours and {*flagged} - found.keys() else ():
        for row in _rows(manifest.folder(workspace), student_id, roster):
            if row["text_key"] in flagged:
                found.setdefault(row["text_key"], row)
    return found


def _rows(release: Path, student_id: str, roster: str | None) -> list[Row]:
    if not (file := release / database_name(restricted=True)).exists():
        return []
    with read_only(file) as connection:
        return [
            UNSET | row | {"release": release} for row in named_rows(connection, TEXTS, [student_id, roster])
        ]
