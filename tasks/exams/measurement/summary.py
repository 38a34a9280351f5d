"""Add the shards' counts up into the audit and skill mastery."""

from collections.abc import Sequence

import numpy as np

from models.score_audit.repair import REPRODUCED
from tasks.exams.measurement.audit import language_of
from tasks.exams.measurement.served import MeasurementModel, Row
from warehouse.exams.assessment import Assessment
from warehouse.exams.diagnostic_tables import MASTERY_GROUPS, MASTERY_LEVELS
from warehouse.tables import literal

# An area whose every booklet is sound may still lose a stray sheet in a thousand.
WHOLE = 0.999


def audit_rows(
    assessment: Assessment, model: MeasurementModel, counts: np.ndarray
) -> tuple[list[Row], list[Row]]:
    """Rows for the areas and for the booklets. `counts` is (booklets, 3), as in `Scored.audit`."""
    found = {(row["area"], row["booklet_code"], row["language"]): row for row in model.booklets}
    calibrated = {
        item["area"] for item in model.items.values() if item["standing"] in ("calibrated", "shrunken")
    }
    booklets = []
    for booklet, (sheets, reproduced, withheld) in zip(assessment.booklets, counts.tolist(), strict=True):
        if booklet.students:
            key = booklet.area, booklet.code, language_of(booklet)
            ids = set(assessment.items.item_id[booklet.items])
            is_repaired = any(
                row["item_id"] in ids and row.get("booklet_code", booklet.code) == booklet.code
                for row in model.repairs
            )
            row = dict(zip(("area", "booklet_code", "language"), key, strict=True)) | found.get(key, {})
            row |= {"sheets": sheets, "reproduced": reproduced, "withheld": withheld}
            booklets.append(_judged(row, is_repaired, booklet.area in calibrated, REPRODUCED))
    areas = []
    for area in assessment.areas:
        if rows := [row for row in booklets if row["area"] == area]:
            repairs = sum(row["area"] == area for row in model.repairs)
            row = {name: sum(each[name] for each in rows) for name in ("sheets", "reproduced", "withheld")}
            row |= {name: _mean(rows, name) for name in ("share_as_published", "error_as_published")}
            areas.append(
                _judged(row | {"area": area, "repairs": repairs}, repairs > 0, area in calibrated, WHOLE)
            )
    return areas, booklets


def _judged(row: Row, is_repaired: bool, is_calibrated: bool, enough: float) -> Row:
    share = row["reproduced"] / row["sheets"] if row["sheets"] else None
    if share is not None and share >= enough:
        verdict = "repaired" if is_repaired else "reproduced"
    elif share is not None and share >= 0.5:
        verdict = "partly reproduced"
    elif is_calibrated:
        verdict = "calibrated"
    else:
        verdict = "not audited" if share is None else "not reproduced"
    return row | {"share_reproduced": share, "verdict": verdict}


def _mean(rows: Sequence[Row], name: str) -> float | None:
    rows = [row for row in rows if name in row and row["sheets"]]
    return (
        sum(row[name] * row["sheets"] for row in rows) / sum(row["sheets"] for row in rows) if rows else None
    )


def mastery_select(counts: str, assessment_id: str, smallest: int) -> str:
    """marts.skill_mastery from the shards' counts, a FROM clause.

    A group under `smallest` is suppressed. So is the next smallest of its kind whenever subtracting the
    published groups from their total would leave fewer than that.
    """
    levels = " UNION ALL ".join(_level_select(counts, level, smallest) for level in MASTERY_LEVELS)
    return f"""
        SELECT {literal(assessment_id)} AS assessment_id, * EXCLUDE (students, answers),
            if(is_suppressed, NULL, students) AS students,
            if(is_suppressed, NULL, answers) AS answers,
            if(is_suppressed, NULL, right_answers / answers) AS share_correct
        FROM ({levels})
        ORDER BY level, {_partition(", ".join(MASTERY_GROUPS))}
    """


def _level_select(counts: str, level: str, smallest: int) -> str:
    names = _groups(level)
    columns = [f'"{name}"' if name in names else f'NULL::VARCHAR AS "{name}"' for name in MASTERY_GROUPS]
    # A class needs no school to be named. Any other group needs all its labels.
    needed = names[-1:] if "class" in names else names
    is_named = " AND ".join(f'"{name}" IS NOT NULL' for name in needed) or "true"
    hidden, is_shown = [f"students < {smallest}"], f"{is_named} AND students >= {smallest}"
    for wider in MASTERY_LEVELS[level]:
        peers = f"OVER (PARTITION BY {_partition(wider)})"
        rest = f"sum(students) FILTER (NOT ({is_shown})) {peers}"
        hidden.append(f"({rest} < {smallest} AND students = min(students) FILTER ({is_shown}) {peers})")
    return f"""(
        WITH totals AS (
            SELECT area, sitting, skill, {literal(level)} AS level, {", ".join(columns)},
                sum(students) AS students, sum(answers) AS answers, sum(right_answers) AS right_answers
            FROM {counts} GROUP BY {_partition(level)}
        ), judged AS (
            SELECT *, coalesce({" OR ".join(hidden)}, false) AS is_suppressed FROM totals
        )
        FROM judged WHERE {is_named}
    )"""


def _groups(level: str) -> list[str]:
    return [] if level == "all" else level.split(", ")


def _partition(level: str) -> str:
    return ", ".join(["area", "sitting", "skill", *(f'"{name}"' for name in _groups(level))])
