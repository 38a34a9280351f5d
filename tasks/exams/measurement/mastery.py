"""Skill mastery: counted block by block, then added up with small groups suppressed."""

import numpy as np
import pyarrow as pa

from tasks.exams.measurement.sittings import sitting_of
from warehouse.responses.assessment import Assessment
from warehouse.responses.blocks import Block
from warehouse.schema.exams.diagnostics import MASTERY_GROUPS, MASTERY_LEVELS
from warehouse.schema.tables import literal

MASTERY = "mastery.parquet"


def mastery_counts(assessment: Assessment, area: int, block: Block, is_left_out: np.ndarray) -> pa.Table:
    """Students, answers and right answers by sitting, group and skill."""
    from models.irt.groups import skill_totals

    labels = assessment.groups
    codes = {name: block.groups[name] for name in MASTERY_GROUPS if name in labels}
    sitting = sitting_of(assessment, block.booklet[:, area])
    cell = sitting.astype(np.int64)
    for name, code in codes.items():
        cell = cell * (len(labels[name]) + 1) + code + 1
    cell[is_left_out] = -1
    encoded = pa.array(cell).dictionary_encode()
    group, cells = encoded.indices.to_numpy(), encoded.dictionary.to_numpy()
    member = np.empty(len(cells), np.intp)
    member[group] = np.arange(len(group))
    skills = pa.array(assessment.items.skill[block.items], pa.string()).dictionary_encode("encode")
    totals = skill_totals(block.correct, skills.indices.to_numpy(), group, len(cells))
    at, skill = np.nonzero((totals[0] > 0) & (cells >= 0)[:, None])
    columns = {"area": pa.repeat(assessment.areas[area], len(at)), "sitting": sitting[member[at]]}
    columns["skill"] = skills.dictionary.take(skill)
    for name in MASTERY_GROUPS:
        code = codes[name][member[at]] if name in codes else np.full(len(at), -1)
        columns[name] = pa.array(labels.get(name, []), pa.string()).take(pa.array(code, mask=code < 0))
    columns["students"], columns["answers"], columns["right_answers"] = totals[:, at, skill].astype(np.int64)
    return pa.table(columns)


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
