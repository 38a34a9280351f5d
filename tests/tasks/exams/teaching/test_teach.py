"""Teaching through whole nights: an ENEM year with a bank, a class's own test and a mock exam."""

import json
import subprocess
import sys

import numpy as np
import pytest

from trilha.simulate.enem import simulate_enem
from trilha.simulate.school import write_class_test, write_mock_exam

LIST = """
    SELECT kind, item_assessment_id, item_id, expected_success FROM marts.student_recommendations
    WHERE assessment_id = ? AND student_id = ? ORDER BY rank
"""
LOAD_AND_PREDICT = """
import json, sys, mlflow, pandas
mlflow.set_tracking_uri(sys.argv[1])
model = mlflow.pyfunc.load_model("models:/enem-2018.boltzmann@champion")
assert model.get_raw_model().W.shape[1] == 184
print(model.predict(pandas.DataFrame(json.load(sys.stdin))).to_json(orient="records"))
"""


@pytest.fixture(scope="module")
def school(new_site):
    """After two nights. Between them one candidate and one pupil practised; `before` is the first night's."""
    site = new_site()
    inbox = site.workspace.inbox
    files = simulate_enem(inbox / "enem", 1200, other_years=[2016, 2022])
    write_class_test(inbox / "assessments" / "march")
    write_mock_exam(inbox / "assessments" / "mock", files[-1], 2022)
    items = inbox / "assessments" / "march" / "items.csv"
    items.write_text(items.read_text().replace("maths", "<b>maths</b>"))
    site.configure("[teaching]\nmost_traits = 2\n")
    assert not site.run().failures

    [(site.candidate,)] = site.query(
        """SELECT min(student_id) FROM (SELECT student_id FROM marts.student_scores
        WHERE assessment_id = 'enem-2018' AND score > 0 GROUP BY 1 HAVING count(*) = 4)"""
    )
    [(site.pupil,)] = site.query("SELECT min(student_id) FROM core.students WHERE assessment_id = 'march'")
    site.before = {
        "candidate": site.query(LIST, "enem-2018", site.candidate),
        "pupil": site.query(LIST, "march", site.pupil),
        "scores": site.query("FROM marts.student_scores ORDER BY ALL"),
        "models": site.query("FROM marts.teaching_models ORDER BY ALL"),
        "traits": site.query(
            "SELECT assessment_id, student_id, overall FROM marts.student_traits ORDER BY ALL"
        ),
    }
    rows = [
        ("enem-2018", site.candidate, *row[1:3]) for row in site.before["candidate"] if row[0] == "practice"
    ]
    rows += [("march", site.pupil, *row[1:3]) for row in site.before["pupil"][:5]]
    site.practised = rows
    lines = [
        "assessment_id,student_id,item_assessment_id,item_id,correct",
        *(",".join([*row, "1"]) for row in rows),
    ]
    site.put("practice/week.csv", "\n".join(lines) + "\n")
    assert not site.run().failures
    return site


def test_each_assessment_gets_the_model_that_its_data_bear(school):
    kinds = school.query(
        "SELECT assessment_id, kind, log_loss < item_mean_log_loss FROM marts.teaching_models ORDER BY 1"
    )
    assert kinds == [
        ("enem-2018", "boltzmann", True),
        ("march", "shrunken 1PL", None),
        ("mock", "shrunken 1PL", None),
    ]
    assert school.query("SELECT count(*), sum(is_chosen::INT) FROM marts.trait_selection") == [(2, 1)]


def test_every_candidate_with_a_score_has_ten_rows_and_seven_to_practise(school):
    assert school.query(
        """
        WITH lists AS (
            SELECT student_id, count(DISTINCT (item_assessment_id, item_id)) AS items, max(rank) AS last,
                count(*) FILTER (kind = 'practice') AS practice
            FROM marts.student_recommendations WHERE assessment_id = 'enem-2018' GROUP BY 1
        )
        SELECT DISTINCT items, last, practice >= 7
        FROM marts.student_scores LEFT JOIN lists USING (student_id)
        WHERE assessment_id = 'enem-2018' AND score > 0
        """
    ) == [(10, 10, True)]


def test_lists_hold_only_what_they_may(school):
    [broken] = school.query(
        """
        SELECT count(*) FILTER (items.is_annulled OR items.is_abandoned),
            count(*) FILTER (items.language <> students.language),
            count(*) FILTER (scores.score IS NULL OR scores.score = 0),
            count(*) FILTER (kind = 'practice' AND responses.item_id IS NOT NULL),
            count(*) FILTER (kind = 'review' AND responses.is_correct IS DISTINCT FROM false),
            count(*) FILTER (item_assessment_id = 'enem-2022' AND students.roster = 'school'),
            count(*) FILTER (kind = 'practice' AND item_assessment_id LIKE 'enem%' AND (items.sitting = 0
                AND listed.colour = items.colour AND listed.place = items.place) IS NOT true),
            count(*) FILTER (listed.assessment_id = 'march' AND item_assessment_id <> 'march')
        FROM marts.student_recommendations AS listed
        JOIN core.students USING (assessment_id, student_id)
        JOIN core.items ON items.assessment_id = item_assessment_id AND items.item_id = listed.item_id
        LEFT JOIN marts.student_scores AS scores
            ON (scores.assessment_id, scores.student_id, scores.area)
                = (listed.assessment_id, listed.student_id, listed.area)
        LEFT JOIN core.responses
            ON (responses.assessment_id, responses.student_id, responses.item_id)
                = (item_assessment_id, listed.student_id, listed.item_id)
        """
    )
    assert broken == (0,) * 8
    offered = "SELECT item_assessment_id FROM marts.item_exposure WHERE assessment_id = ? AND as_practice > 0"
    assert {"enem-2016", "enem-2022"} <= {name for (name,) in school.query(offered, "enem-2018")}
    assert set(school.query(offered, "mock")) == {("enem-2016",), ("enem-2018",)}


def test_a_schools_mock_exam_takes_nothing_from_other_rosters(school):
    assert school.query(
        "SELECT DISTINCT assessment_id FROM marts.item_exposure "
        "WHERE item_assessment_id = 'enem-2022' AND area = 'MT'"
    ) == [("enem-2018",)]


def test_exposure_counts_the_lists(school):
    counted = "SELECT assessment_id, item_assessment_id, item_id, {} FROM marts.{} GROUP BY ALL ORDER BY ALL"
    assert school.query(counted.format("sum(as_practice + as_review)", "item_exposure")) == school.query(
        counted.format("count(*)", "student_recommendations")
    )


def test_the_published_relevances_account_for_the_overall_trait(school):
    [(error, spread)] = school.query(
        """
        SELECT max(abs(overall - total)), stddev(overall) FROM marts.student_traits JOIN (
            SELECT assessment_id, student_id, sum(relevance) AS total FROM marts.area_relevance
            WHERE assessment_id = 'enem-2018' GROUP BY ALL HAVING sum(answers) > 170
        ) USING (assessment_id, student_id)
        """
    )
    # What is left is the other language's five items, which are summed out.
    assert error < 0.2 * spread
    assert school.query(
        """
        SELECT max(abs(listed.relevance - answers.relevance)) < 1e-9
        FROM marts.student_recommendations AS listed
        JOIN marts.student_relevance AS answers USING (assessment_id, student_id)
        WHERE answers.item_id = because_item_id
        """
    ) == [(True,)]


def test_practice_changes_ability_and_list_but_no_model_or_score(school):
    assert school.query("FROM marts.student_scores ORDER BY ALL") == school.before["scores"]
    assert school.query("FROM marts.teaching_models ORDER BY ALL") == school.before["models"]
    assert school.query(
        "SELECT bool_and(ability > exam_ability), sum(answers) FROM marts.practice_progress"
    ) == [(True, 12)]
    listed = school.query(
        "SELECT assessment_id, student_id, item_assessment_id, item_id FROM marts.student_recommendations"
    )
    assert not set(listed) & set(school.practised)
    traits = school.query("SELECT assessment_id, student_id, overall FROM marts.student_traits ORDER BY ALL")
    moved = [
        (now[:2], now[2] > then[2])
        for now, then in zip(traits, school.before["traits"], strict=True)
        if abs(now[2] - then[2]) > 1e-4
    ]
    assert moved == [(("march", school.pupil), True)]


def test_the_registered_model_gives_the_same_in_another_process(school):
    sheet = (
        "FROM core.responses WHERE assessment_id = 'enem-2018' AND student_id = ? AND is_correct IS NOT NULL"
    )
    answers = school.query(f"SELECT assessment_id, item_id, is_correct::INT {sheet}", school.candidate)
    answers += [(*row[2:], 1) for row in school.practised if row[0] == "enem-2018"]
    frame = [
        dict(zip(("item_assessment_id", "item_id", "correct"), row, strict=True), student_id="x")
        for row in answers
    ]
    command = [sys.executable, "-c", LOAD_AND_PREDICT, f"sqlite:///{school.root / 'mlflow.db'}"]
    [served] = json.loads(
        subprocess.run(command, input=json.dumps(frame), capture_output=True, text=True, check=True).stdout
    )

    theirs = "WHERE assessment_id = 'enem-2018' AND student_id = ?"
    [(overall, traits)] = school.query(
        f"SELECT overall, traits FROM marts.student_traits {theirs}", school.candidate
    )
    assert [served["overall"], *served["traits"]] == pytest.approx([overall, *traits], abs=1e-4)
    relevance = dict(
        school.query(f"SELECT item_id, relevance FROM marts.student_relevance {theirs}", school.candidate)
    )
    assert {row["item_id"]: row["relevance"] for row in served["relevance"]} == pytest.approx(
        relevance, abs=1e-6
    )
    names = ("kind", "item_assessment_id", "item_id", "expected_success")
    listed = [tuple(row[name] for name in names) for row in served["recommendations"]]
    assert listed == school.query(LIST, "enem-2018", school.candidate)


@pytest.mark.parametrize(("assessment", "role"), [("march", "teaching-1pl"), ("mock", "teaching-1pl")])
def test_the_registered_model_lists_what_the_table_does_for_a_whole_class(school, assessment, role):
    import mlflow
    import pandas as pd

    mlflow.set_tracking_uri(f"sqlite:///{school.root / 'mlflow.db'}")
    model = mlflow.pyfunc.load_model(f"models:/{assessment}.{role}@champion")
    answers = school.query(
        "SELECT student_id, item_id, is_correct::BIGINT FROM core.responses "
        "SEMI JOIN marts.student_traits USING (assessment_id, student_id) "
        "ANTI JOIN marts.practice_progress USING (assessment_id, student_id) "
        "WHERE assessment_id = ? AND is_correct IS NOT NULL",
        assessment,
    )
    predicted = model.predict(pd.DataFrame(answers, columns=["student_id", "item_id", "correct"]))
    assert len(predicted) > 20
    names = ("kind", "item_assessment_id", "item_id", "expected_success")
    for student, rows in zip(predicted["student_id"], predicted["recommendations"], strict=True):
        assert [tuple(row[name] for name in names) for row in rows] == school.query(LIST, assessment, student)


def test_a_plan_is_told_in_both_languages(school):
    english, portuguese = (
        school.command("student", school.candidate, "--language", tag).output for tag in ("en", "pt")
    )
    assert english.count("Your chance") == portuguese.count("Sua chance") == 7
    assert "Since the test" in english
    [(score,)] = school.query(
        "SELECT score FROM marts.student_scores WHERE student_id = ? AND area = 'MT'", school.candidate
    )
    assert f"{score:.1f}" in english
    assert f"{score:.1f}".replace(".", ",") in portuguese


def test_a_pupil_gets_their_latest_test_and_their_page_keeps_text_as_text(school, tmp_path):
    assert "mock · Also sat: march" in school.command("student", school.pupil).output
    school.command("student", school.pupil, "--assessment", "march", "--html", tmp_path / "plan.html")
    page = (tmp_path / "plan.html").read_text()
    assert "&lt;b&gt;maths" in page
    assert "<b>" not in page
    assert "no student has this id" in str(school.command("student", "' OR 1=1 --").exception)
    assert "--roster school" in str(school.command("student", school.pupil, "--roster", "other").exception)


def test_the_command_imports_nothing_heavy(school):
    script = f"""
import sys
from trilha.cli import app
app(["student", "{school.candidate}", "--html", "--workspace", "{school.root}"], standalone_mode=False)
sys.exit(bool({{"torch", "prefect", "mlflow", "numba", "scipy", "pandas"}} & set(sys.modules)))
"""
    assert (
        b"<h1>Study plan"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    )


def test_success_on_real_hidden_answers_is_as_expected(site, shared_data):
    header, *lines = (shared_data / "responses" / "ecpe.csv").read_text().splitlines()
    names, truth = header.split(","), np.array([line.split(",") for line in lines])
    is_hidden = np.random.default_rng(0).random(truth.shape) < 0.4
    is_hidden[:, 0] = False
    site.put(
        "assessments/ecpe/responses.csv",
        "\n".join([header, *map(",".join, np.where(is_hidden, "", truth)), ""]),
    )
    assert not site.run().failures
    row = {student: at for at, student in enumerate(truth[:, 0])}
    listed = site.query(
        """SELECT student_id, item_id, expected_success, ntile(4) OVER (ORDER BY overall)
        FROM marts.student_recommendations JOIN marts.student_traits USING (student_id)
        WHERE kind = 'practice'"""
    )
    error = np.array(
        [int(truth[row[student], names.index(item)]) - chance for student, item, chance, _ in listed]
    )
    quarter = np.array([each[3] for each in listed])
    assert abs(error.mean()) < 0.02
    assert max(abs(error[quarter == each].mean()) for each in range(1, 5)) < 0.04
