"""Whole nights on tests that are tiny, that change, or whose paper another class has yet to sit."""

import pytest

from trilha.simulate.enem_items import write_item_file
from trilha.simulate.school import write_class_test, write_mock_exam

TINY = {
    "one-answer": "student_id,Q1\n1,1\n",
    "one-item": "student_id,Q1\n" + "".join(f"{n},{n % 2}\n" for n in range(12)),
    "one-pupil": "student_id,Q1,Q2,Q3\n1,1,0,1\n",
    "three-pupils": "student_id,Q1,Q2,Q3\n1,1,0,1\n2,0,1,1\n3,0,,\n",
}


@pytest.fixture(scope="module")
def school(new_site):
    site = new_site()
    for name, responses in TINY.items():
        site.put(f"assessments/{name}/responses.csv", responses)
    inbox = site.workspace.inbox
    (inbox / "enem").mkdir(exist_ok=True)
    item_file, _ = (write_item_file(inbox / "enem", year) for year in (2022, 2023))
    for roster in ("north", "south"):
        write_mock_exam(inbox / "assessments" / roster, item_file, 2022, roster=roster)
    site.put("assessments/north-b/assessment.toml", 'roster = "north"\nenem_year = 2022\nareas = "MT"')
    assert site.run().failures == []
    return site


def test_tiny_tests_give_everyone_a_sensible_score_and_a_plan(school):
    assert school.query(
        "SELECT count(*), bool_and(score BETWEEN 300 AND 700 AND score_se > 50 AND abs(overall) < 2) "
        "FROM marts.student_scores JOIN marts.student_traits USING (assessment_id, student_id) "
        "WHERE assessment_id IN ?",
        list(TINY),
    ) == [(17, True)]
    for name in TINY:
        assert "likely" in school.command("student", "1", "--assessment", name).output
    listed = "SELECT kind, item_id FROM marts.student_recommendations WHERE assessment_id = 'three-pupils'"
    assert set(school.query(f"{listed} AND student_id = '3'")) == {
        ("review", "Q1"),
        ("practice", "Q2"),
        ("practice", "Q3"),
    }


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("test_reliability", "reliability"),
        ("test_reliability", "cronbach_alpha"),
        ("test_reliability", "share_unusual"),
        ("item_statistics", "item_rest_correlation"),
        ("item_statistics", "fit_rmsd"),
    ],
)
def test_statistics_that_few_students_cannot_bear_are_empty(school, table, column):
    filled = f"SELECT students >= 10, count({column}) > 0 FROM marts.{table} GROUP BY 1 ORDER BY 1"
    assert school.query(filled) == [(False, False), (True, True)]


def test_no_list_names_a_paper_that_classmates_have_yet_to_sit(school):
    assert school.query(
        """SELECT DISTINCT assessment_id, kind, year FROM marts.student_recommendations
        WHERE year IS NOT NULL ORDER BY ALL"""
    ) == [("north", "practice", 2023), ("south", "practice", 2023), ("south", "review", 2022)]
    statuses = "SELECT DISTINCT status FROM marts.student_scores WHERE assessment_id = 'north'"
    assert school.query(statuses) == [("unaudited",)]


def test_older_champions_after_a_key_is_fixed_and_an_item_added(site):
    folder = site.workspace.inbox / "assessments" / "quiz"
    write_class_test(folder, students=30, items=8)
    assert site.run().failures == []

    items = [line.split(",") for line in (folder / "items.csv").read_text().splitlines()]
    items[2][1] = fixed = "B" if items[2][1] == "A" else "A"
    items.append(["Q9", "A", "maths", "graphs"])
    site.put("assessments/quiz/items.csv", "".join(",".join(row) + "\n" for row in items))
    site.put("assessments/quiz/responses_more.csv", "student_id,Q9\n001,A\n002,B\n")
    site.put("practice/week.csv", f"assessment_id,student_id,item_id,answer\nquiz,001,Q2,{fixed}\n")
    assert site.run().failures == []
    assert site.command("models", "rollback", "quiz.teaching-1pl").exit_code == 0
    assert site.run().failures == []
    assert site.query("SELECT answers, right_answers, model_version FROM marts.practice_progress") == [
        (1, 1, "quiz.teaching-1pl/1")
    ]
    assert site.query("FROM marts.student_recommendations WHERE item_id = 'Q9'") == []

    assert site.command("models", "rollback", "quiz.measurement").exit_code == 0
    [failure] = site.run().failures
    assert "quiz.measurement/1, was fitted on other items" in failure
