"""The review page in a real browser, the size of a phone, against `trilha review serve`."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

import httpx
import pytest

from benchmarks.served_night import free_ports, serving
from tests.texts import STUDENT, leaks, private, run, table, waiting
from trilha.review_page.phrases import ENGLISH, PORTUGUESE

MARKUP = '<img src=x onerror="document.title=1"><b>quokka</b> {{ 7 * 7 }}'
TEXTS = {
    "north": [("n1", f"Bom dia. Eu quero morrer {MARKUP}. Até logo."), ("n2", "vou me matar hoje")],
    "south": [("s1", "me corto, wombat"), ("s2", "vou virar estrelinha"), ("s3", "Vou virar ESTRELINHA")],
}


def start_night(site):
    """In a thread, because the browser's event loop has this one."""
    return ThreadPoolExecutor(1).submit(copy_context().run, run, site)


@pytest.fixture(scope="module")
def school(new_site, tmp_path_factory):
    site, [port] = new_site(), free_ports(1)
    site.configure(f'[review]\nport = {port}\nlanguage = "en"\nguidance = "Call room <12>."\n')
    for roster, rows in TEXTS.items():
        site.put(f"texts/students/{roster}/a.csv", table(STUDENT, rows))
    assert start_night(site).result().failures == []
    site.url, log = f"http://127.0.0.1:{port}", tmp_path_factory.mktemp("logs") / "page"
    program = str(Path(sys.executable).with_name("trilha"))
    with log.open("w") as errors, serving(program, site.root, "review", log=errors) as process:
        site.log, site.server = log, process
        yield site


@pytest.fixture
def sign_in(school, browser):
    addresses = []

    def open_queue(name, *rosters):
        made = school.command("counsellors", "add", name, *(f"--roster={roster}" for roster in rosters))
        page = browser.new_context(viewport={"width": 360, "height": 700}).new_page()
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(school.url)
        page.get_by_label("Login").fill(name)
        page.get_by_label("Password").fill(re.search(r"Password +(\S+)", made.output)[1])
        press(page, "Sign in")
        return page

    yield open_queue
    plain = rf"{school.url}/([a-z]+|static/style.css|(students|safeguards)/\d+(/[a-z]+)?)?"
    assert [address for address in addresses if not re.fullmatch(plain, address)] == []


def press(page, button):
    with page.expect_navigation():
        page.get_by_role("button", name=button, exact=True).first.click()


def visit(page, student):
    page.get_by_role("link", name="Queue", exact=True).click()
    page.locator(".case", has_text=student).click()
    page.get_by_role("heading", name=f"Student {student}").wait_for()


def close(page, outcome, note=""):
    page.get_by_label(outcome).first.check()
    page.get_by_label("Note").first.fill(note)
    press(page, "Close this flag")


def test_a_text_stays_text_with_its_sentence_marked(school, sign_in):
    page = sign_in("ana", "north")
    assert page.locator(".case b").all_inner_texts() == ["n2", "n1"]
    assert "Call room <12>." in page.inner_text("aside")
    assert "Screening is incomplete" in page.inner_text(".message")
    page.get_by_label("Student's id").fill("N1")
    press(page, "Open")
    assert page.inner_text("blockquote") == TEXTS["north"][0][1]
    assert page.inner_text("mark") == f"Eu quero morrer {MARKUP}."
    assert (page.locator("img, blockquote b").count(), page.title()) == (0, "Trilha")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.reload().headers["cache-control"] == "no-store"
    press(page, "Português")
    assert "Estudante n1" in page.inner_text("h1")
    assert re.search("ana +north +n1", school.command("counsellors", "visits").output)


def test_no_address_opens_another_roster_and_a_revoked_login_stops_at_once(school, sign_in):
    page = sign_in("ana", "north")
    form = {"token": page.locator("[name=token]").first.input_value(), "outcome": "false-alarm"}
    flag = waiting(school)["s1"].flags[0].flag_id
    for number in range(1, flag + 20):
        assert "wombat" not in page.request.get(f"{school.url}/students/{number}").text()
    assert page.goto(f"{school.url}/students/{flag}").status == 404
    assert page.request.post(f"{school.url}/students/{flag}/close", form=form | {"flag": flag}).status == 404
    assert (
        page.request.post(f"{school.url}/find", form=form | {"roster": "south", "student_id": "s1"}).status
        == 400
    )

    own = waiting(school)["n1"].flags[0].flag_id
    forged = form | {"flag": own, "token": "another site's"}
    assert page.request.post(f"{school.url}/students/{own}/close", form=forged).status == 400
    visit(page, "n1")
    school.command("counsellors", "revoke", "ana")
    close(page, "False alarm")
    assert page.url.endswith("/login")
    assert {"s1", "n1"} <= waiting(school).keys()


def test_two_counsellors_work_one_queue_while_a_run_publishes(school, sign_in):
    ana, bia = sign_in("ana", "north"), sign_in("bia", "north", "south")
    school.put("texts/students/north/b.csv", table(STUDENT, [("n2", "I want to kill myself")]))
    for page in (ana, bia):
        visit(page, "n2")
    press(ana, "Take this case")
    press(bia, "Take this case")
    assert "ana took this case" in bia.inner_text("main")
    assert bia.get_by_role("button", name="Close this flag").count() == 0

    night = start_night(school)
    visit(bia, "s1")
    while True:
        close(bia, "Already known", "platypus")
        press(bia, "Reopen")
        if night.done():
            break
    assert (night.result().failures, night.result().new_flags) == ([], 1)
    assert "platypus" in bia.inner_text("main")

    close(ana, "Confirmed")
    assert "still has an open flag" in ana.inner_text("main")
    assert [flag.passage for flag in waiting(school)["n2"].flags] == ["I want to kill myself"]


def test_a_missed_text_teaches_a_phrase_that_finds_other_pupils(school, sign_in):
    page = sign_in("bia", "south")
    visit(page, "s2")
    page.get_by_text("Mark a sentence that must be flagged").click()
    press(page, "Mark")
    page.get_by_role("link", name="Phrases").click()
    for phrase, answer in (("que", "Not added"), ("virar estrelinha", "Added")):
        page.get_by_label("Phrase", exact=True).fill(phrase)
        page.get_by_label("Concern").select_option("suicide")
        press(page, "Add")
        assert page.inner_text(".message").startswith(answer)
    assert start_night(school).result().new_flags == 2
    assert waiting(school)["s3"].flags[0].concern == "suicide"

    other = sign_in("ana", "north")
    other.get_by_role("link", name="Phrases").click()
    assert other.locator("blockquote").all_inner_texts() == ["virar estrelinha"]
    press(page, "Withdraw")
    press(page, "Withdraw")
    assert "estrelinha" not in school.command("safeguards", "list").output


def test_a_pupil_with_no_text_can_be_recorded(school, sign_in):
    page = sign_in("ana", "north")
    page.get_by_label("Student's id").fill("n9")
    press(page, "Open")
    page.locator("summary", has_text="Raise a flag").click()
    page.get_by_label("Concern").select_option("bullying")
    press(page, "Raise a flag")
    assert waiting(school)["n9"].flags[0].flagged_by == "counsellor"


def test_guesses_are_limited_even_with_the_right_password(school):
    password = re.search(
        r"Password +(\S+)", school.command("counsellors", "add", "caio", "--roster=north").output
    )[1]
    with httpx.Client(base_url=school.url, trust_env=False) as client:
        form = {
            "token": re.search(r'name="token" value="(.*?)"', client.get("/login").text)[1],
            "name": "caio",
        }
        tries = [
            client.post("/login", data=form | {"password": each}) for each in ["quokka"] * 5 + [password]
        ]
    assert [answer.status_code for answer in tries] == [401] * 5 + [429]
    assert password.encode() not in school.workspace.private_ledger.path.read_bytes()


def test_no_word_reaches_a_log_even_when_a_page_fails(school, sign_in):
    page = sign_in("ana", "north")
    visit(page, "n1")
    assert private(school, "SELECT count(*) FROM core.student_texts WHERE text LIKE '%quokka%'") == [(1,)]
    school.workspace.private_ledger.append(
        "review", roster="north", student_id="n1", text_key="k", text_id="t", outcome="quokka", by="ana"
    )
    assert page.reload().status == 500
    school.server.terminate()
    logged = school.server.stdout.read() + school.log.read_text()
    assert "the review page" in logged
    assert [
        word
        for word in ("quokka", "wombat", "platypus", "n1")
        if word in logged or (word != "n1" and leaks(school, word))
    ] == []


def test_both_languages_say_the_same_things():
    fields = [
        {key: {*re.findall(r"{\w+}", text)} for key, text in each.items()} for each in (ENGLISH, PORTUGUESE)
    ]
    assert fields[0] == fields[1]
