"""`trilha status` and the report open with how the last run ended, and with what needs a person."""

import html
import re

import pytest

from tests import marks
from tests.marks import sheet
from warehouse.errors import InputError

pytestmark = pytest.mark.usefixtures("marks_pipeline")


def report(site):
    page = (site.root / "current/reports/index.html").read_text().partition("<main>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def told(site):
    """What each says before its first table."""
    return site.command("status").output.partition("The current release")[0], report(site).partition(
        "At a glance"
    )[0]


@pytest.fixture
def failing(site):
    site.put("assessments/a/marks.csv", sheet(4))
    site.run()
    site.put("assessments/a/marks.csv", sheet(11))
    assert site.run().failures
    return site


def test_a_quiet_night_is_told_of_although_it_makes_no_release(site):
    site.put("assessments/a/marks.csv", sheet(4))
    site.run()
    site.configure("[releases]\nkepe = 3")
    with pytest.raises(InputError):
        site.run()
    for text in told(site):
        assert re.search(
            r"The last run ended on 20\S+ at \d\d:\d\d UTC and failed before it could publish", text
        )
        assert "releases.kepe is not a known key" in text
    site.configure("")
    assert site.run().release_id is None
    assert all("and succeeded" in text and "kepe" not in text for text in told(site))
    assert "Nothing needs a person" in report(site)


def test_a_failure_stands_through_a_cancelled_run(failing, monkeypatch):
    def interrupted(run):
        during.extend(told(failing))
        raise KeyboardInterrupt

    during = []
    monkeypatch.setattr(marks, "marks", interrupted)
    with pytest.raises(KeyboardInterrupt):
        failing.run()
    assert "is still going. The one before ended on" in during[0]
    assert "it is still going, or it was interrupted" in during[1]
    for text in told(failing):
        assert all(part in text for part in ("and was cancelled", "mark runs from 0 to 10", "a is stale"))


def test_a_failure_stands_through_another_pipelines_run_and_ends_with_a_drop(failing):
    failing.put("texts/students/a.csv", "student_id,text\n1,one\n")
    assert not failing.run(pipelines=["conditions"]).failures
    for text in told(failing):
        assert all(part in text for part in ("and succeeded", "mark runs from 0 to 10", "a is stale"))
    assert failing.query("SELECT dataset FROM meta.checks WHERE NOT passed") == [("a",)]
    assert "New data failed here" in (failing.root / "current/reports/checks-a.html").read_text()

    failing.command("drop", "a")
    assert all("mark runs" not in text and "a: dropped" in text for text in told(failing))


def test_every_run_counts_the_quarantine_and_only_status_speaks_of_the_queue(site):
    site.put(
        "texts/students/a.csv", "student_id,text\n" + "".join(f"{n},words\n" for n in range(40)) + ",lost\n"
    )
    counted = "student-texts: 1 row is in meta.quarantine: student_id is missing or unreadable (1)."
    assert all(counted in site.command("run").output for _ in range(2))
    status, page = told(site)
    assert counted in status
    assert counted in page
    assert "40 whose texts nothing could read" in status
    assert not re.search(
        "flag|review", report(site) + (site.root / "current/reports/status.json").read_text()
    )
