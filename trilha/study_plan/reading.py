"""Everything that the current release says of one student."""

from dataclasses import dataclass

import duckdb

from warehouse.database import Row, named_rows
from warehouse.errors import InputError

WEAK_SKILLS = 5
MISSED = """(
    SELECT assessment_id, item_id AS because_item_id, skill AS because_skill, place AS because_place
    FROM storage.catalogue WHERE item_assessment_id = assessment_id
)"""


@dataclass(frozen=True)
class Record:
    student_id: str
    assessment_id: str
    other_assessments: list[str]
    scores: list[Row]
    progress: list[Row]
    weak_skills: list[Row]
    recommendations: list[Row]
    model: Row | None


def read_record(
    connection: duckdb.DuckDBPyConnection, student_id: str, roster: str | None, assessment_id: str | None
) -> Record:
    """Of the assessment named, or else of the person's latest."""
    theirs = _assessments(connection, student_id, roster, assessment_id)
    chosen = assessment_id or theirs[-1]

    def rows(select: str, rest: str = "") -> list[Row]:
        return named_rows(
            connection, f"{select} WHERE assessment_id = ? AND student_id = ? {rest}", [chosen, student_id]
        )

    models = named_rows(connection, "FROM marts.teaching_models WHERE assessment_id = ?", [chosen])
    scales = "(SELECT assessment_id, area, area_index, slope, intercept FROM marts.score_scales)"
    return Record(
        student_id,
        chosen,
        [name for name in theirs if name != chosen],
        scores=rows(
            f"FROM marts.student_scores JOIN {scales} USING (assessment_id, area)", "ORDER BY area_index"
        ),
        progress=rows(
            f"FROM marts.practice_progress JOIN {scales} USING (assessment_id, area)", "ORDER BY area_index"
        ),
        weak_skills=rows(
            "FROM marts.skill_relevance",
            f"AND skill IS NOT NULL AND relevance < 0 ORDER BY relevance, area, skill LIMIT {WEAK_SKILLS}",
        ),
        recommendations=rows(
            f"FROM marts.student_recommendations LEFT JOIN {MISSED} USING (assessment_id, because_item_id)",
            "ORDER BY rank",
        ),
        model=models[0] if models else None,
    )


def _assessments(
    connection: duckdb.DuckDBPyConnection, student_id: str, roster: str | None, assessment_id: str | None
) -> list[str]:
    """Those of the one person meant, oldest first."""
    found = connection.execute(
        """
        SELECT roster, assessment_id FROM core.students
        LEFT JOIN (SELECT assessment_id, max(taken_on) AS taken_on FROM marts.score_scales GROUP BY ALL)
            USING (assessment_id)
        WHERE student_id = ? ORDER BY roster, taken_on NULLS FIRST, assessment_id
        """,
        [student_id],
    ).fetchall()
    if not found:
        step = "Give the id exactly as the source has it, leading zeros included. core.students lists them."
        raise InputError(student_id, "no student has this id in the current release.", step)
    rosters = {each for each, name in found if roster in (None, each) and assessment_id in (None, name)}
    if len(rosters) != 1:
        cause = "several people have this id." if rosters else "no student with this id is there."
        choices = "".join(f"\n  --roster {each} --assessment {name}" for each, name in found)
        raise InputError(student_id, cause, f"Choose one with either option:{choices}")
    return [name for each, name in found if each in rosters]
