"""One night over an ENEM year whose item file is faulty, mock exams from it, and a school's own tests."""

import csv

import numpy as np
import pandas as pd
import pytest

from tasks.exams.measurement.abilities import read_theta, score_shards
from tasks.exams.measurement.served import ServedIrtModel
from trilha.simulate.enem import simulate_enem
from trilha.simulate.school import write_class_test, write_mock_exam

CURVE = ["NU_PARAM_A", "NU_PARAM_B", "NU_PARAM_C"]
BLUE, YELLOW = 459, 460


def read(path):
    return pd.read_csv(path, sep=";", encoding="latin-1", dtype=str)


def write(frame, path):
    frame.to_csv(path, sep=";", encoding="latin-1", index=False, quoting=csv.QUOTE_NONE)


def mock(site, name, sheets, booklet=BLUE):
    answers = sheets.rename(columns={"NU_INSCRICAO": "student_id", "TX_RESPOSTAS_MT": "answers_mt"})
    site.put(f"assessments/{name}/responses.csv", answers[["student_id", "answers_mt"]].to_csv(index=False))
    site.put(f"assessments/{name}/assessment.toml", f"enem_year = 2018\nbooklet = {booklet}\n")


@pytest.fixture(scope="module")
def night(new_site):
    site = new_site()
    rows_file, item_file, other_year = simulate_enem(site.workspace.inbox / "enem", 1100, other_years=[2019])
    rows, items = read(rows_file), read(item_file)
    # The maths curves of ten items move along by one, and the human sciences scores follow no rule.
    ids = items[(items["CO_PROVA"] == str(BLUE)) & items["NU_PARAM_A"].notna()]["CO_ITEM"][:10].tolist()
    curves = items.drop_duplicates("CO_ITEM").set_index("CO_ITEM")[CURVE]
    for item, other in zip(ids, np.roll(ids, 1), strict=True):
        items.loc[items["CO_ITEM"] == item, CURVE] = curves.loc[other].to_numpy()
    scored = rows["NU_NOTA_CH"].astype(float) > 0
    noise = np.random.default_rng(0).choice([-3, -2, 2, 3], scored.sum())
    rows.loc[scored, "NU_NOTA_CH"] = (rows["NU_NOTA_CH"][scored].astype(float) + noise).round(1).astype(str)
    write(rows, rows_file)
    write(items, item_file)

    blue, yellow = (rows[rows["CO_PROVA_MT"] == str(code)] for code in (BLUE, YELLOW))
    best = yellow.loc[[yellow["NU_NOTA_MT"].astype(float).idxmax()]]
    mock(site, "mock", pd.concat([blue[:30], best]))
    mock(site, "wrong-colour", yellow[:30])
    tests = site.workspace.inbox / "assessments"
    write_mock_exam(tests / "unrepaired", other_year, 2019, roster="other")
    write_class_test(tests / "march", students=30)
    write_class_test(tests / "june", students=30, taken_on="2025-06-20", growth=0.8)
    with (tests / "june" / "assessment.toml").open("a") as design:
        design.write('anchor = "march"\n')
    site.night, site.moved = site.run(), ids
    return site


def test_misplaced_curves_are_repaired_and_recorded(night):
    audit = dict(night.query("SELECT area, (verdict, round(share_reproduced, 2)) FROM marts.score_audit"))
    assert (audit["MT"], audit["CN"]) == (("repaired", 1), ("reproduced", 1))
    repairs = night.query("SELECT item_id, curve_of_item_id FROM marts.score_repairs WHERE is_inferred")
    assert dict(repairs) == dict(zip(night.moved, np.roll(night.moved, -1), strict=True))


def test_scores_that_cannot_be_reproduced_are_withheld_and_their_items_distrusted(night):
    assert night.query("SELECT verdict FROM marts.score_audit WHERE area = 'CH'") == [("not reproduced",)]
    assert night.query(
        "SELECT DISTINCT status, score, official_score > 0 FROM marts.student_scores "
        "WHERE area = 'CH' AND status <> 'blank'"
    ) == [("withheld", None, True)]
    trusted = night.query("SELECT DISTINCT assessment_id, area FROM marts.scoring_curves WHERE is_trusted")
    assert {("enem-2018", "MT"), ("enem-2019", "CH")} <= set(trusted)
    assert not {("enem-2018", "CH"), ("enem-2019", "MT")} & set(trusted)


def test_a_mock_exam_gets_the_official_scores_and_a_stray_sheet_is_refused(night):
    scores = night.query("""
        SELECT mock.score = enem.official_score, count(*)
        FROM marts.student_scores AS mock JOIN marts.student_scores AS enem USING (student_id, area)
        WHERE mock.assessment_id = 'mock' AND enem.assessment_id = 'enem-2018' GROUP BY ALL
    """)
    assert dict(scores) == {True: 30, None: 1}
    assert night.query("SELECT named_booklet, likely_booklet FROM marts.refused_sheets") == [
        ("Azul (459)", "Amarela (460)")
    ]


def test_no_list_holds_a_curve_that_is_withheld(night):
    assert (
        night.query("""
        SELECT DISTINCT kind, listed.area FROM marts.student_recommendations AS listed
        JOIN marts.scoring_curves USING (assessment_id, item_id)
        WHERE item_assessment_id = assessment_id AND standing = 'withheld'
    """)
        == []
    )
    reviewed = (
        "SELECT DISTINCT area FROM marts.item_exposure WHERE assessment_id = 'enem-2018' AND as_review > 0"
    )
    assert set(night.query(reviewed)) == {("CN",), ("LC",), ("MT",)}


def test_a_sheet_of_the_wrong_colour_teaches_nothing_and_its_plan_says_why(night):
    [(pupil,)] = night.query("SELECT student_id FROM marts.refused_sheets")
    for table in ("student_traits", "student_recommendations", "student_relevance"):
        others = night.query(f"SELECT DISTINCT student_id FROM marts.{table} WHERE assessment_id = 'mock'")
        assert len(others) == 30
        assert (pupil,) not in others
    plan = night.command("student", pupil, "--assessment", "mock").output
    assert "another colour" in " ".join(plan.split())
    assert "practise" not in plan


def test_a_class_under_the_wrong_colour_fails_alone(night):
    [failure] = night.night.failures
    assert "wrong-colour" in failure
    assert "most of all Amarela (460)" in failure


def test_a_mock_from_a_year_known_to_be_faulty_waits_for_its_microdata(night):
    statuses = "SELECT DISTINCT status, score FROM marts.student_scores WHERE assessment_id = 'unrepaired'"
    assert night.query(statuses) == [("withheld", None)]
    assert any("microdata" in note.text and note.kind == "warning" for note in night.night.findings)


def test_a_class_gets_a_shrunken_1pl_and_an_anchored_test_shows_its_growth(night):
    models = "SELECT model, is_shrunken FROM marts.calibrations WHERE assessment_id = 'march'"
    assert night.query(models) == [("1PL", True)]
    [(pupils, scale, change)] = night.query(
        "SELECT count(*), scale, avg(change) FROM marts.student_progress "
        "WHERE sequence = 2 AND previous_assessment_id = 'march' GROUP BY ALL"
    )
    assert (pupils, scale) == (30, "march")
    assert 40 < change < 120


def test_mastery_matches_the_responses_and_hides_small_groups(night):
    [(gap,)] = night.query("""
        SELECT max(abs(share_correct - share)) FROM marts.skill_mastery JOIN (
            SELECT assessment_id, skill, avg(is_correct::INT) AS share
            FROM core.responses JOIN core.items USING (assessment_id, item_id) GROUP BY ALL
        ) USING (assessment_id, skill) WHERE assessment_id = 'march'
    """)
    assert gap < 1e-9
    cells = "SELECT min(students), count(share_correct) FROM marts.skill_mastery GROUP BY is_suppressed"
    (fewest, _), hidden = night.query(cells + " ORDER BY is_suppressed")
    assert fewest >= 10
    assert hidden == (None, 0)


@pytest.mark.parametrize(
    ("assessment", "statuses"),
    [
        ("enem-2018", {"reproduced", "withheld", "blank"}),
        ("mock", {"audited"}),
        ("unrepaired", {"withheld"}),
        ("march", {"shrunken"}),
        ("june", {"shrunken"}),
    ],
)
def test_the_registered_model_scores_exactly_as_the_table_does(night, assessment, statuses):
    import mlflow

    mlflow.set_tracking_uri(f"sqlite:///{night.root / 'mlflow.db'}")
    model = mlflow.pyfunc.load_model(f"models:/{assessment}.measurement@champion")
    answers = night.query(
        "SELECT student_id, item_id, is_correct::BIGINT, answer, official_score, sitting FROM core.responses "
        "JOIN marts.student_scores USING (assessment_id, student_id, area) "
        "JOIN core.items USING (assessment_id, item_id) "
        "WHERE assessment_id = ? AND is_correct IS NOT NULL AND status <> 'wrong colour' ORDER BY ALL",
        assessment,
    )
    columns = ["student_id", "item_id", "correct", "answer", "official_score"]
    frame = pd.DataFrame(answers, columns=[*columns, "sitting"]).astype({"official_score": float})
    # A run scores each sitting apart, and float32 sums round by which items a batch spans.
    sittings = (some[columns] for _, some in frame.groupby("sitting", dropna=False))
    predicted = pd.concat(map(model.predict, sittings)).set_index(["student_id", "area"])
    rows = night.query(
        "SELECT student_id, area, score, score_se, status FROM marts.student_scores "
        "WHERE assessment_id = ? AND status <> 'wrong colour'",
        assessment,
    )
    published = pd.DataFrame(rows, columns=["student_id", "area", "score", "score_se", "status"])
    assert set(published.pop("status")) >= statuses
    published = published.set_index(["student_id", "area"]).astype(float)
    pd.testing.assert_frame_equal(predicted.sort_index(), published.sort_index(), check_exact=True)


def test_the_model_is_compared_with_a_baseline_and_abilities_read_back(night):
    state = night.datasets["enem-2018"]
    folder = next(
        each.path / "model" for each in state.used if (each.path / "model/measurement.json").exists()
    )
    metrics = ServedIrtModel(folder).evaluate(state.outputs)
    assert metrics["log_loss"][0] < metrics["item_mean_log_loss"][0]
    shard = score_shards(state.outputs)[0]
    [(key, theta)] = night.query(
        "SELECT student_key, theta FROM marts.student_scores "
        "JOIN core.students USING (assessment_id, student_id) "
        "WHERE assessment_id = 'enem-2018' AND area = 'MT' AND status = 'reproduced' LIMIT 1"
    )
    found = read_theta(shard, 4)(np.array([key, 0]))
    assert found[0, 3] == pytest.approx(theta, abs=1e-3)
    assert np.isnan(found[1]).all()


def test_a_fit_that_does_not_converge_is_rejected(site):
    write_class_test(site.workspace.inbox / "assessments" / "march")
    site.configure("[measurement]\nmost_steps = 1\n")
    [failure] = site.run().failures
    assert "fits that did not converge is 1" in failure
