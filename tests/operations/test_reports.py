"""The report of a release, in a real browser where there is one."""

import re
import shutil

import pytest

from benchmarks.fault_rig import ODD_NAME
from tasks.reports import site as report
from tasks.reports.charts import Chart, Series
from warehouse.database import read_only
from warehouse.store.manifest import latest_manifest
from warehouse.store.workspace import Workspace


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_context(offline=True, viewport={"width": 420, "height": 800}).new_page()


@pytest.fixture
def rewrite(published, tmp_path):
    """Writes the report of the current release again, and returns its folder."""
    workspace = Workspace(shutil.copytree(published, tmp_path / "workspace", symlinks=True))

    def write():
        shutil.rmtree(workspace.current / "reports")
        report.write_report(workspace, latest_manifest(workspace), workspace.current.resolve())
        return workspace.current / "reports"

    return workspace, write


def test_every_page_opens_offline_is_linked_and_keeps_names_as_text(page, published):
    folder, requested, errors, linked, headings = published / "current/reports", [], [], set(), set()
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    files = sorted(folder.glob("*.html"))
    for file in files:
        page.goto(file.as_uri())
        linked |= set(page.eval_on_selector_all("a", "links => links.map(a => a.getAttribute('href'))"))
        headings |= set(page.locator("h1, h2").all_inner_texts())
        assert page.locator("script, img, link, iframe, em").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 420
    assert (requested, errors) == ([file.as_uri() for file in files], [])
    assert linked == {str(file.relative_to(folder)) for file in folder.rglob("*.html")}
    assert headings >= {ODD_NAME, "Audit of the official scores", "Item curves", "Traits", "Recommendations"}
    assert headings >= {"Grades", "Efficiency", "Labels on the test texts", "marts.item_statistics"}

    page.goto((folder / "index.html").as_uri())
    changed = page.locator("tr", has_text="inbox/enem/south.csv").inner_text()
    assert "New version of inbox/enem/north.csv" in changed
    assert "enem-2018.boltzmann/2 now serves" in changed
    assert "1,400" in changed


def test_the_worst_programmes_advice_is_two_clicks_away(page, published):
    with read_only(Workspace(published).database()) as connection:
        [(leading,)] = connection.execute("SELECT leading_score FROM marts.studies").fetchall()
        suffix = leading.removeprefix("score")
        [(worst, output, value, target)] = connection.execute(
            f"SELECT institution_id, indicator, value, target_together{suffix} AS target "
            "FROM marts.institution_grades "
            "JOIN marts.institution_improvements USING (study_id, institution_id) "
            f"WHERE target > value ORDER BY {leading}, priority{suffix} LIMIT 1"
        ).fetchall()
    page.goto((published / "current/reports/index.html").as_uri())
    page.get_by_role("link", name="programmes", exact=True).click()
    page.locator("main a").first.click()
    assert page.locator("h1").inner_text() == worst
    assert f"{output}: from {value:,g} to {target:,g}" in page.locator("body").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    page.get_by_role("link", name="Português").click()
    assert "O que elevaria o seu conceito" in page.locator("h2").all_inner_texts()


def test_the_histograms_count_every_scored_student(published):
    from tasks.reports import exams
    from tasks.reports.blocks import Subject

    workspace = Workspace(published)
    with read_only(workspace.database()) as connection:
        subject = Subject("enem-2018", latest_manifest(workspace).datasets["enem-2018"], connection)
        charts = [block for block in next(exams.sections(subject)).blocks if isinstance(block, Chart)]
        expected = subject.rows(
            "SELECT area, floor(score / 20) * 20 + 10, count(*) FROM marts.student_scores "
            "WHERE assessment_id = 'enem-2018' AND status <> 'blank' AND score IS NOT NULL "
            "GROUP BY ALL ORDER BY ALL"
        )
    assert [(chart.title, *point) for chart in charts for point in chart.series[0].points] == expected


def test_no_page_holds_a_student_or_a_text(published):
    pages = " ".join(file.read_text() for file in (published / "current/reports").rglob("*.*"))
    with read_only(Workspace(published).database()) as connection:
        ids = connection.execute("SELECT student_id FROM core.students WHERE roster = 'enem-2018'").fetchall()
    with read_only(Workspace(published).database(restricted=True)) as connection:
        texts = connection.execute(
            "SELECT text FROM core.student_texts UNION SELECT text FROM core.labelled_texts"
        ).fetchall()
    assert ids
    assert texts
    assert not {student for (student,) in ids} & set(re.findall(r"\w+", pages))
    assert not [text for (text,) in texts if len(text) > 20 and text[:40] in pages]


def test_what_has_not_changed_is_not_drawn_again(rewrite):
    workspace, write = rewrite
    for fragment in (workspace.store / "reports").iterdir():
        fragment.write_text("as it was drawn")
    next(workspace.store.glob("subpages/*/en-simulated-00001.html")).unlink()
    folder = write()
    assert len(list(folder.glob("dataset-programmes/*"))) == 2 * 80 - 1
    pages = [file.read_text() for file in folder.glob("*-enem-2018.html")]
    assert ["as it was drawn" in page and "<svg" not in page for page in pages] == [True, True]


def test_a_fault_in_one_section_gives_no_half_of_a_report(rewrite, monkeypatch):
    _, write = rewrite
    monkeypatch.setattr("tasks.reports.institutions.sections", lambda subject: {}["a private value"])
    [only] = write().glob("*.html")
    assert "KeyError" in only.read_text()
    assert "a private value" not in only.read_text()


def test_a_checks_claim_stays_text_in_data_docs(published):
    import json

    from expectations.data_docs import results_table

    results = json.loads(next(published.glob("store/datasets/*/validate_tables-*/results.json")).read_text())[
        0
    ]["results"]
    results[0]["expectation_config"]["description"] = "<em>costs</em> $column"
    assert "&lt;em&gt;costs&lt;/em&gt; &#36;column" in results_table(results)


@pytest.mark.parametrize("ys", [[], [None], [float("nan")], [3.0], [1e-9, 2e-9], [-5e6, 7e6]])
@pytest.mark.parametrize("kind", ["line", "points"])
def test_a_chart_keeps_any_values_inside_its_frame(ys, kind):
    series = Series("values", range(len(ys)), ys, kind)
    chart = Chart("title", "x", "y", [series])
    assert 2 <= len(chart.y.ticks) <= 7
    assert all(chart.y.end <= chart.y(y) <= chart.y.start for _, y in series.points)
    assert "nan" not in chart.path(series)
