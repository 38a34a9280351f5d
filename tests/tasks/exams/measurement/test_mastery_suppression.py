import duckdb

from tasks.exams.measurement.mastery import mastery_select


def shown(sizes):
    rows = ", ".join(f"({school!r}, {students})" for school, students in sizes.items()).replace(
        "None", "NULL"
    )
    counts = f"""(
        SELECT 'MT' AS area, 0 AS sitting, '1' AS skill, NULL AS exam_state, NULL AS school_type,
            NULL AS class, *, students AS answers, 1 AS right_answers
        FROM (VALUES {rows}) AS sizes (school, students)
    )"""
    select = (
        f"SELECT school FROM ({mastery_select(counts, 'test', 10)}) WHERE level = 'school' AND students > 0"
    )
    return {school for (school,) in duckdb.sql(select).fetchall()}


def test_a_small_group_cannot_be_had_by_subtraction():
    assert shown({"a": 50, "b": 20, "c": 3}) == {"a"}
    assert shown({"a": 50, "b": 20, None: 3}) == {"a"}


def test_nothing_more_is_hidden_when_the_small_groups_cover_each_other():
    assert shown({"a": 50, "b": 20, "c": 6, "d": 6}) == {"a", "b"}
    assert shown({"a": 50, "b": 10}) == {"a", "b"}
