"""Everything that a release says of a study's institutions."""

import difflib
from collections import defaultdict
from dataclasses import dataclass

import duckdb

from warehouse.database import Row, named_rows
from warehouse.errors import InputError
from warehouse.schema.institutions import LIKE_INSTITUTIONS
from warehouse.sources.files.header import key

CHOICES = 10
INSTITUTIONS = """
SELECT graded.*, inapplicable, count(*) OVER by_group AS group_members,
       count(score) OVER by_group AS in_group, count(score_for_size) OVER by_group AS in_group_for_size,
       count(score) OVER () AS in_study, count(score_for_size) OVER () AS in_study_for_size
FROM marts.institution_grades AS graded JOIN core.institutions USING (study_id, institution_id)
"""
BY_GROUP = "WINDOW by_group AS (PARTITION BY graded.peer_group)"
# A yes/no input or a code has a slack too, but nobody can shed part of one.
AMOUNTS = """(
    SELECT indicator FROM marts.institution_slacks WHERE study_id = $study AND role = 'input'
    GROUP BY ALL HAVING count(DISTINCT value) > 5
)"""


@dataclass(frozen=True)
class StudyRecord:
    study: Row
    weights: dict[str, Row]  # by output
    institutions: dict[str, Row]  # by id, as are all that follow
    values: dict[str, dict[str, float | None]]
    outputs: dict[str, list[Row]]
    like: dict[str, list[Row]]
    peers: dict[str, list[Row]]
    slacks: dict[str, list[Row]]


def read_study(connection: duckdb.DuckDBPyConnection, study_id: str, only: str | None = None) -> StudyRecord:
    """With `only`, no more than that institution's page needs."""

    def of_study(select: str, rest: str = "") -> list[Row]:
        return named_rows(connection, f"{select} WHERE study_id = ? {rest}", [study_id])

    def of_each(select: str, rest: str) -> dict[str, list[Row]]:
        chosen = "WHERE study_id = $study AND institution_id = coalesce($only, institution_id)"
        grouped = defaultdict(list)
        for row in named_rows(connection, f"{select} {chosen} {rest}", {"study": study_id, "only": only}):
            grouped[row["institution_id"]].append(row)
        return grouped

    values = of_study(
        "SELECT institution_id, list(indicator) AS names, list(value) AS figures FROM "
        "core.institution_indicators JOIN marts.indicator_weights USING (study_id, indicator)",
        "GROUP BY ALL",
    )
    return StudyRecord(
        of_study("FROM marts.studies")[0],
        {
            row["indicator"]: row
            for row in of_study("FROM marts.indicator_weights", "ORDER BY weight DESC, indicator")
        },
        {row["institution_id"]: row for row in of_study(INSTITUTIONS, BY_GROUP)},
        {row["institution_id"]: dict(zip(row["names"], row["figures"], strict=True)) for row in values},
        of_each("FROM marts.institution_improvements", "ORDER BY priority"),
        of_each("SELECT institution_id, like_id FROM marts.like_institutions", "ORDER BY nearness"),
        of_each("FROM marts.institution_peers", "ORDER BY weight DESC, peer_id"),
        of_each(
            "FROM marts.institution_slacks", f"AND slack > 0 AND indicator IN {AMOUNTS} ORDER BY indicator"
        ),
    )


def find_institution(connection: duckdb.DuckDBPyConnection, study_id: str, wanted: str) -> str:
    """The id of the institution with this id, or else with this name."""
    tables = connection.execute("SELECT schema_name || '.' || table_name FROM duckdb_tables()").fetchall()
    if (LIKE_INSTITUTIONS.name,) not in tables:
        raise InputError(study_id, "an older Trilha made the current release.", "Type `trilha run` first.")
    studies = [
        name for (name,) in connection.execute("SELECT study_id FROM marts.studies ORDER BY 1").fetchall()
    ]
    if study_id not in studies:
        step = f"It has: {', '.join(studies)}." if studies else "Put one in inbox/institutions/, and run."
        raise InputError(study_id, "the current release has no study of this name.", step)
    listed = "SELECT institution_id, name FROM core.institutions WHERE study_id = ? ORDER BY 1"
    names = dict(connection.execute(listed, [study_id]).fetchall())
    if wanted in names:
        return wanted
    named = [each for each, name in names.items() if name and key(name) == key(wanted)]
    if len(named) == 1:
        return named[0]
    labels = {key(f"{each} {name or ''}"): each for each, name in names.items()}
    near = [label for label in labels if key(wanted) in label] or difflib.get_close_matches(
        key(wanted), labels
    )
    choices = "".join(
        f"\n  {each}  {names[each] or ''}" for each in (named or [labels[label] for label in near])[:CHOICES]
    )
    cause = (
        "several institutions have this name."
        if named
        else f"{study_id} has no institution with this id or name."
    )
    step = f"Give one of these ids:{choices}" if choices else "Give the id as core.institutions has it."
    raise InputError(wanted, cause, step)
