"""The pages, and what their forms do.

A student's address is the number of a ledger event about them, so no address holds an id or a word.
"""

from collections.abc import Sequence

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from models.concerns.labels import CONCERNS
from trilha.review_page.record import Entry, read_record
from trilha.review_page.screening import last_screening
from trilha.safeguards import Unusable, usable_phrase, usable_text
from warehouse.schema.conditions import CLEAR, IMMINENT, OUTCOMES
from warehouse.store import casework
from warehouse.store.casework import Student
from warehouse.store.queue import live_queue
from warehouse.store.safeguards import (
    MUST_FLAG,
    PHRASE,
    Safeguard,
    add_safeguard,
    safeguards,
    withdraw_safeguard,
)
from warehouse.store.student_texts import as_stored

PAGE, TEXTS_A_PAGE, LONGEST_NOTE = 50, 100, 5000

routes = Blueprint("views", __name__)
NUMBER = "<int(max=999999999999):number>"


@routes.get("/")
def queue() -> str:
    waiting, rosters, page = live_queue(g.ledger), g.counsellor.rosters, _page()
    counts, cases = waiting.counts(rosters), waiting.cases(rosters, limit=PAGE, skip=(page - 1) * PAGE)
    rows = [(case, casework.holder(g.ledger, Student(case.roster, case.student_id))) for case in cases]
    return render_template(
        "queue.html",
        rows=rows,
        counts=counts,
        screening=last_screening(g.workspace, g.settings.conditions),
        page=page,
        has_more=sum(counts.values()) > page * PAGE,
    )


@routes.post("/find")
def find() -> ResponseReturnValue:
    """Also a student with no text and no flag: the screening may have missed them altogether."""
    roster, typed = _choice("roster", g.counsellor.rosters), request.form["student_id"].strip()[:100]
    student = Student(roster, as_stored(g.workspace, typed or abort(400), roster))
    return _to_student(casework.record_visit(g.ledger, student, g.counsellor.name))


@routes.get(f"/students/{NUMBER}")
def student(number: int) -> str:
    who, page = _student(number), _page()
    casework.record_visit(g.ledger, who, g.counsellor.name)
    record = read_record(g.workspace, who)
    return render_template(
        "student.html",
        record=record,
        others=record.others[(page - 1) * TEXTS_A_PAGE : page * TEXTS_A_PAGE],
        page=page,
        has_more=len(record.others) > page * TEXTS_A_PAGE,
        number=number,
        concerns=CONCERNS,
        outcomes=OUTCOMES,
    )


@routes.post(f"/students/{NUMBER}/take")
def take(number: int) -> ResponseReturnValue:
    if not casework.take(g.ledger, _student(number), g.counsellor.name, request.form.get("held_by")):
        flash("taken_meanwhile")
    return _to_student(number)


@routes.post(f"/students/{NUMBER}/release")
def release(number: int) -> ResponseReturnValue:
    casework.release(g.ledger, _student(number), g.counsellor.name)
    return _to_student(number)


@routes.post(f"/students/{NUMBER}/close")
def close(number: int) -> ResponseReturnValue:
    """The form names the flags that were on the page, so one that has come since stays open."""
    who, seen = _student(number), request.form.getlist("flag", int)
    if (held := casework.holder(g.ledger, who)) and held["by"] != g.counsellor.name:
        flash("held_so_not_closed")
        return _to_student(number)
    waiting = live_queue(g.ledger).flags(**who._asdict())
    flags = [flag for flag in waiting if flag.flag_id in seen]
    closed = casework.close_flags(g.ledger, flags, g.counsellor.name, _note(), _choice("outcome", OUTCOMES))
    flash("closed" if closed == len(seen) else "changed_meanwhile")
    if len(waiting) > closed:
        flash("still_open")
    return _to_student(number)


@routes.post(f"/students/{NUMBER}/reopen")
def reopen(number: int) -> ResponseReturnValue:
    who = _student(number)
    if not (entry := _entry(who)).events:
        abort(404)
    casework.reopen(g.ledger, who, entry.key, g.counsellor.name)
    return _to_student(number)


@routes.post(f"/students/{NUMBER}/raise")
def raise_flag(number: int) -> ResponseReturnValue:
    who, priority = _student(number), IMMINENT if request.form.get("imminent") else CLEAR
    text = _entry(who).text if request.form.get("text") else None
    about = (text["text_key"], text["text_id"]) if text else None
    casework.raise_flag(
        g.ledger, who, about, _choice("concern", CONCERNS), priority, g.counsellor.name, _note()
    )
    flash("raised")
    return _to_student(number)


@routes.post(f"/students/{NUMBER}/mark")
def mark(number: int) -> ResponseReturnValue:
    who = _student(number)
    entry = _entry(who)
    try:
        sentence = usable_text(
            request.form["words"], entry.text["text"] if entry.text else entry.passage or ""
        )
        add_safeguard(g.ledger, MUST_FLAG, sentence, g.counsellor.name, writer=who)
        flash("marked")
    except Unusable as refusal:
        flash(refusal.reason)
    return _to_student(number)


@routes.get("/safeguards")
def list_safeguards() -> str:
    visible = _visible()
    phrases, sentences = ([each for each in visible if each.kind == kind] for kind in (PHRASE, MUST_FLAG))
    return render_template("safeguards.html", phrases=phrases, sentences=sentences, concerns=CONCERNS)


@routes.post("/safeguards")
def add_phrase() -> ResponseReturnValue:
    try:
        phrase = usable_phrase(request.form["words"])
        add_safeguard(g.ledger, PHRASE, phrase, g.counsellor.name, _choice("concern", CONCERNS))
        flash("phrase_added")
    except Unusable as refusal:
        flash(refusal.reason)
    return redirect(url_for("views.list_safeguards"), 303)


@routes.post(f"/safeguards/{NUMBER}/withdraw")
def withdraw(number: int) -> ResponseReturnValue:
    if number not in {each.number for each in _visible()}:
        abort(404)
    withdraw_safeguard(g.ledger, number, g.counsellor.name)
    flash("withdrawn")
    return redirect(url_for("views.list_safeguards"), 303)


def _student(number: int) -> Student:
    """Another roster's student looks just like one who does not exist."""
    found = casework.student_of(g.ledger, number)
    return found if found and found.roster in g.counsellor.rosters else abort(404)


def _entry(who: Student) -> Entry:
    entries = read_record(g.workspace, who).entries
    return next((entry for entry in entries if entry.key == request.form["text"]), None) or abort(404)


def _visible() -> list[Safeguard]:
    """Phrases are the whole school's. A sentence is its writer's roster's, or else the owner's alone."""
    return [
        each for each in safeguards(g.ledger) if each.kind == PHRASE or each.roster in g.counsellor.rosters
    ]


def _choice(name: str, allowed: Sequence[str]) -> str:
    return request.form[name] if request.form[name] in allowed else abort(400)


def _note() -> str | None:
    return request.form.get("note", "").strip()[:LONGEST_NOTE] or None


def _page() -> int:
    return min(max(1, request.args.get("page", 1, int)), 10**6)


def _to_student(number: int) -> ResponseReturnValue:
    return redirect(url_for("views.student", number=number), 303)
