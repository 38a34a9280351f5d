import json
import random
import re

import mlflow
import pandas as pd
import pytest

from tasks.registry.pyfunc import load_served
from tasks.reports.institution_page.phrases import LANGUAGES
from trilha.simulate.institutions import INPUTS, RESOURCES, simulate_size_and_merit, write_study

SCHOOLS = "school,region,staff,passes,dropouts\n" + "".join(
    f"{region}{n},{region},10,{size * n},{'' if n == 3 else 6 - n}\n"
    for region, size in (("north", 1), ("south", 10))
    for n in range(1, 6)
)
SCHOOLS_STUDY = (
    'id = "school"\ninputs = ["staff"]\noutputs = ["passes", "dropouts"]\n'
    'lower_is_better = ["dropouts"]\npeer_group = "region"\n'
)
ODD_IDS, ODD_NAME = ["../up", "A/B", "a/b", "007", "7"], "<script>{0}</script> & [red]"


def universities():
    """Too few for a network. The first is the smallest, and the best by far for its size."""
    table = pd.DataFrame(simulate_size_and_merit(25)).sort_values("staff", ignore_index=True)
    table.loc[0, ["papers", "theses"]] *= 3
    ids = [*ODD_IDS, *(f"u{number}" for number in range(20))]
    return table.assign(code=ids, name=[ODD_NAME, *(f"University {each}" for each in ids[1:])])


def run(site):
    return site.run(pipelines=["institutions"])


def notes(night, dataset):
    return "\n".join(note.text for note in night.findings if note.dataset == dataset)


@pytest.fixture(scope="module")
def published(new_site):
    site = new_site()
    write_study(site.workspace.inbox / "institutions/paper")
    site.put("institutions/schools/indicators.csv", SCHOOLS)
    site.put("institutions/schools/study.toml", SCHOOLS_STUDY)
    site.put("institutions/universities/indicators.csv", universities().to_csv(index=False))
    site.put(
        "institutions/universities/study.toml", 'id = "code"\ninputs = "staff"\noutputs = "papers, theses"'
    )
    write_study(site.workspace.inbox / "institutions/circular", institutions=20)
    circular = site.workspace.inbox / "institutions/circular/judgements.csv"
    circular.write_text(circular.read_text().replace("books,1,1/2,8", "books,1,1/2,1/8"))
    return site, run(site)


def test_the_papers_weights_and_nine_inputs(published):
    site, _ = published
    weights = dict(
        site.query("SELECT indicator, weight FROM marts.indicator_weights WHERE study_id = 'paper'")
    )
    assert (weights["books"], weights["outstanding_alumni"]) == pytest.approx((0.1965, 0.3031), abs=1e-4)
    kept = {name for (name,) in site.query("SELECT indicator FROM marts.input_selection WHERE is_kept")}
    assert [len(kept & {name, *copies}) for name, (_, copies) in RESOURCES.items()] == [1] * 9


def test_published_predictions_are_the_registered_models_held_out_ones(published):
    site, _ = published
    rows = site.query(
        "SELECT grade, predicted_grade, model_version FROM marts.institution_grades "
        "WHERE study_id = 'paper' ORDER BY institution_id"
    )
    ((accuracy, majority),) = site.query(
        "SELECT accuracy, majority_accuracy FROM marts.studies WHERE experts = 1"
    )
    assert sum(grade == predicted for grade, predicted, _ in rows) / 300 == accuracy > majority + 0.3
    assert {row[2] for row in rows} == {"paper.grader/1"}

    mlflow.set_tracking_uri(site.mlflow_uri)
    mlflow.set_registry_uri(site.mlflow_uri)
    model = mlflow.pyfunc.load_model("models:/paper.grader@champion")
    frame = pd.read_csv(site.workspace.inbox / "institutions/paper/indicators.csv")[INPUTS].astype(float)
    assert model.predict(frame)["predicted_grade"].tolist() == [row[1] for row in rows]
    used = site.datasets["paper"].used
    evaluated = load_served(next(each for each in used if each.step == "champion").path / "model").evaluate(
        used
    )
    assert evaluated["accuracy"][0] == accuracy


def test_peer_groups_directions_and_empty_cells(published):
    site, night = published
    rows = site.query(
        "SELECT score, grade, rank, empty_outputs, efficiency, peer_efficiency, predicted_grade "
        "FROM marts.institution_grades WHERE institution_id IN ('north3', 'north5') ORDER BY institution_id"
    )
    # Four of a group's dropouts are known, too few to rank among: north5 ties for first of the study's eight.
    assert rows[0] == (0.6, "good", 3, 1, None, None, None)
    assert rows[1] == (pytest.approx((1 + 7.5 / 8) / 2), "excellent", 1, 0, pytest.approx(0.1), 1, None)
    for said in ("equal weights", "dropouts 2", "needs 30 graded institutions"):
        assert said in notes(night, "schools")


def test_inconsistent_judgements_fail_their_study_alone(published):
    site, night = published
    (failure,) = night.failures
    assert failure.startswith("inbox/institutions/circular/judgements.csv: the judgements are inconsistent")
    assert "to blame are:\n  graduation_rate against books is 8" in failure
    assert site.query("SELECT study_id FROM marts.studies ORDER BY 1") == [
        ("paper",),
        ("schools",),
        ("universities",),
    ]


def test_the_report_has_the_studys_pictures(published):
    pages = "".join(page.read_text() for page in (published[0].root / "current/reports").rglob("*.html"))
    for title in (
        "Neighbourhood entropy",
        "Weight of each output",
        "Cross-validated accuracy",
        "DEA efficiency",
    ):
        assert title in pages


def test_the_selected_network_is_gated_against_the_one_with_all_inputs(published):
    ((gates,),) = published[0].query("SELECT gates FROM meta.models")
    ((gain,),) = published[0].query(
        "SELECT accuracy - unselected_accuracy FROM marts.studies WHERE uses_selection"
    )
    assert (json.loads(gates)[-1]["value"], json.loads(gates)[-1]["at_least"]) == pytest.approx((gain, -0.02))


def test_the_run_and_the_page_lead_with_the_grade_for_size_where_size_decides_the_papers(published):
    site, night = published
    assert "Read grade_for_size first" in notes(night, "universities")
    assert "Read grade_for_size first" not in notes(night, "paper")
    said = site.command("institution", "universities", "../up").output
    assert said.startswith(
        f"{ODD_NAME}\nStudy universities · id ../up\n\nYour grade for your size: excellent\n"
    )
    assert "Without allowing for size, your grade is" in said
    assert "Your grade: good\n" in site.command("institution", "schools", "north3").output


def test_the_command_gives_the_published_plan_in_portuguese(published, tmp_path):
    site, _ = published
    ((name, value, target),) = site.query(
        "SELECT name, value, target_together_for_size FROM marts.institution_grades "
        "JOIN marts.institution_improvements USING (study_id, institution_id) "
        "WHERE study_id = 'universities' ORDER BY score_for_size, priority_for_size LIMIT 1"
    )
    site.command(
        "institution", "universities", name.upper(), tmp_path / "page.html", "--html", "--lang", "pt"
    )
    page = (tmp_path / "page.html").read_text()
    assert f"de {value:,.0f} para {target:,.0f}".replace(",", ".") in page
    assert ('lang="pt-BR"' in page, "href" in page) == (True, False)


@pytest.mark.parametrize(
    ("study", "wanted", "message"),
    [("nowhere", "7", "It has: paper, schools"), ("universities", "07", "these ids:\n  007  University 007")],
)
def test_the_command_says_what_there_is_to_choose(published, study, wanted, message):
    assert message in str(published[0].command("institution", study, wanted).exception)


def test_every_institution_has_its_own_page_in_each_language_whatever_its_id(published):
    files = list((published[0].root / "current/reports/dataset-universities").iterdir())
    pages = [file.read_text() for file in files]
    assert len({file.name.lower() for file in files}) == 2 * 25
    assert sum("<h1>&lt;script&gt;{0}&lt;/script&gt; &amp; [red]</h1>" in page for page in pages) == 2
    assert not any("<script" in page for page in pages)
    linked = {target for page in pages for target in re.findall(r'href="(.*?)"', page)}
    assert linked == {"../dataset-universities.html", *(file.name for file in files)}


def test_both_languages_have_every_sentence_with_the_same_blanks():
    blanks = [{key: sorted(re.findall(r"{\w+}", text)) for key, text in each.items()} for each in LANGUAGES]
    assert blanks[0] == blanks[1]


def test_later_nights(site):
    folder = site.workspace.inbox / "institutions/paper"
    write_study(folder, institutions=150)
    run(site)
    table = "SELECT * EXCLUDE (model_version) FROM marts.institution_grades ORDER BY institution_id"
    first = site.query(table)

    (folder / "judgements.csv").unlink()
    assert run(site).release_id is None

    header, *lines = (folder / "indicators.csv").read_text().splitlines()
    site.put("institutions/paper/indicators.csv", "\n".join([header, *reversed(lines), ""]))
    assert not run(site).failures
    assert site.query(table) == first

    # Outputs that have nothing to do with the inputs: the earlier champion must not speak for them.
    cells = [line.split(",") for line in lines]
    outputs = random.Random(0).sample([row[20:] for row in cells], len(cells))
    shuffled = [",".join(row[:20] + other) for row, other in zip(cells, outputs, strict=True)]
    site.put("institutions/paper/indicators.csv", "\n".join([header, *shuffled, ""]))
    site.put(
        "institutions/paper/study.toml", (folder / "study.toml").read_text() + 'ignore = "judgements.csv"'
    )
    night = run(site)
    assert not night.failures
    assert "failed its gate: accuracy above the majority class" in notes(night, "paper")
    assert site.query("SELECT count(grade), count(predicted_grade) FROM marts.institution_grades") == [
        (150, 0)
    ]
    assert site.query("SELECT DISTINCT basis FROM marts.indicator_weights") == [("equal",)]


def test_capes_grades_from_every_numeric_column(site, shared_data):
    source = shared_data / "institutions/capes_2010.csv"
    site.put("institutions/capes/indicators.csv", source)
    site.put(
        "institutions/capes/study.toml",
        f"inputs = {json.dumps(list(pd.read_csv(source).select_dtypes('number')))}\n"
        'outputs = ["Dissertacoes", "Teses", "A1"]\nefficiency_inputs = ["Docentes"]\n'
        'known_grade = "Conceito"\ngrade_order = ["Tres", "Quatro", "Cinco", ["Seis", "Sete"]]\n',
    )
    assert not run(site).failures
    ((accuracy, efficiencies),) = site.query(
        "SELECT avg((known_grade = predicted_grade)::INT), count(efficiency) FROM marts.institution_grades"
    )
    assert accuracy >= 0.65
    assert efficiencies == 1210
