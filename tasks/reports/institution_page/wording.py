"""What a release says of one institution as plain sentences, which the terminal and the page both lay out."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from models.institutions.scoring import CUTS, MIN_GROUP_SIZE
from tasks.reports.institution_page.reading import StudyRecord
from warehouse.database import Row
from warehouse.schema.institutions import EXEMPTIONS, FOR_SIZE, GRADES

LISTED, MIXED = 3, 5
STABLE = 0.8
WORTH_SAVING = 0.05  # of an input


@dataclass(frozen=True)
class Entry:
    heading: str
    detail: str
    institution_id: str | None = None


@dataclass(frozen=True)
class Part:
    title: str
    lead: Sequence[str] = ()
    entries: Sequence[Entry] = ()
    table: Sequence[Sequence[str]] = ()  # its header first
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class InstitutionPage:
    language: str
    title: str
    subtitle: str
    score: float | None
    band: int | None
    bands: list[tuple[str, str]]  # each grade, and the score at which it starts
    parts: list[Part]
    footer: str


class Wording:
    def __init__(self, record: StudyRecord, institution_id: str, phrases: dict[str, str]) -> None:
        self.record, self.id, self.phrases = record, institution_id, phrases
        self.own, self.marks = record.institutions[institution_id], str.maketrans(",.", phrases["marks"])
        self.size_leads = record.study["leading_score"] == "score_for_size"
        self.suffix = FOR_SIZE if self.size_leads and self.own["score_for_size"] is not None else ""
        self.growing = record.study["outputs_for_size"] or []
        self.outputs = sorted(record.outputs[institution_id], key=lambda row: row["priority" + self.suffix])
        self.asked = [
            row for row in self.outputs if not row["exemption"] and self._leading(row, "level") is not None
        ]
        self.shortfalls = [row for row in self.asked if self._falls_short(row)][:LISTED]

    def page(self) -> InstitutionPage:
        own, score = self.own, self._leading(self.own, "score")
        if score is None:
            parts = [Part(self.say("ungraded"), [self.say("ungraded_lead")], notes=[*self._left_out()])]
        else:
            parts = [self._grade(), self._held_back(), self._plan(), self._beside(), *self._models()]
        subtitle = ["study_id", "peer_group", *(["institution_id"] if own["name"] else [])]
        return InstitutionPage(
            self.say("tag"),
            self._label(self.id),
            " · ".join(self.say(column, own[column]) for column in subtitle if own[column]),
            score,
            None if score is None else GRADES.index(self._leading(own, "grade")),
            [(self.say(grade), self._points(cut)) for grade, cut in zip(GRADES, [0, *CUTS], strict=True)],
            [*parts, *self._efficiency()],
            self.say("footer"),
        )

    def say(self, phrase: str, /, *listed: str, **values: object) -> str:
        return self.phrases[phrase].format(*listed, **values)

    def _grade(self) -> Part:
        own, suffix = self.own, self.suffix
        sized = {"column": self.record.study["size_indicator"], "size": self._figure(own["size"])}

        def about(suffix: str) -> dict[str, str]:
            return sized | {
                "grade": self.say(own["grade" + suffix]),
                "score": self._points(own["score" + suffix]),
            }

        is_grouped = own["peer_group"] is not None and own["group_members"] >= MIN_GROUP_SIZE
        place = self.say(
            "place_in_group" if is_grouped else "place",
            rank=self._figure(own["rank" + suffix]),
            count=self._figure(own[("in_group" if is_grouped else "in_study") + suffix]),
        )
        notes = [self.say("cuts", *map(self._points, CUTS))]
        if suffix:
            notes.append(self.say("also", **about("")))
        elif self.size_leads:
            notes.append(self.say("unsized", **sized))
        elif own["score_for_size"] is not None and (self.growing or own["grade_for_size"] != own["grade"]):
            notes.append(self.say("also_for_size" if self.growing else "also_exempt", **about(FOR_SIZE)))
        if own["grade_stability" + suffix] < STABLE:
            notes.append(self.say("unstable"))
        if own["known_grade"]:
            notes.append(self.say("known", grade=own["known_grade"]))
        lead = f"{self.say('score' + suffix, **about(suffix))} {place}"
        return Part(self.say("grade" + suffix, **about(suffix)), [lead], notes=notes)

    def _held_back(self) -> Part:
        entries = [
            Entry(
                self._output(row["indicator"]),
                self.say(
                    "shortfall" + (self.suffix if row["indicator"] in self.growing else ""),
                    value=self._figure(row["value"]),
                    typical=self._typical(row),
                ),
            )
            for row in self.shortfalls
        ]
        return Part(self.say("held_back"), [] if entries else [self.say("nothing_holds")], entries)

    def _plan(self) -> Part:
        title, goal = self.say("raise"), self._leading(self.own, "next_grade")
        if steps := self._steps("target_together" + self.suffix):
            choices = [
                self.say("choice", output=row["indicator"], target=self._target(row, target))
                for row in self.asked
                if (target := self._leading(row, "target_alone")) is not None
            ]
            notes = [self.say("alone", choices="; ".join(choices[:LISTED]))] if choices and steps[1:] else []
            if self.record.like[self.id]:
                notes.append(self.say("within_reach"))
            return Part(
                title, [self.say("plan", grade=self.say(goal))], steps, notes=[*notes, *self._left_out()]
            )
        room = self._steps("within_reach")[:LISTED] if goal else []
        lead = [self.say("no_plan", grade=self.say(goal)) if goal else self.say("top")]
        return Part(title, lead + [self.say("room")] * bool(room), room, notes=[*self._left_out()])

    def _steps(self, column: str) -> list[Entry]:
        return [
            Entry(
                self._output(row["indicator"]),
                self.say("step", value=self._figure(row["value"]), target=self._target(row, row[column])),
            )
            for row in self.asked
            if self._is_better(row, row[column])
        ]

    def _left_out(self) -> Iterator[str]:
        inapplicable, values = self.own["inapplicable"] or [], self.record.values[self.id]
        reasons = {
            why: [row["indicator"] for row in self.outputs if row["exemption"] == why] for why in EXEMPTIONS
        }
        reasons["inapplicable"] = inapplicable
        reasons["empty"] = [
            name for name in self.record.weights if values[name] is None and name not in inapplicable
        ]
        return (self.say(why, outputs=", ".join(names)) for why, names in reasons.items() if names)

    def _beside(self) -> Part:
        rows = [
            [
                self._output(row["indicator"]),
                self._figure(row["value"]),
                self._figure(None) if row["exemption"] else self._typical(row),
                self._figure(row["within_reach"]),
            ]
            for row in self.outputs
        ]
        notes = [self.say("beside_note"), *([self.say("resized")] if self.suffix else [])]
        return Part(
            self.say("beside"), table=[self.say("beside_header").split("|"), *rows], notes=[" ".join(notes)]
        )

    def _models(self) -> Iterator[Part]:
        def score(institution: Row) -> float:
            return self._leading(institution, "score") or 0

        like = [self.record.institutions[row["like_id"]] for row in self.record.like[self.id]]
        entries = []
        for other in sorted(like, key=score, reverse=True)[:LISTED]:
            identity = other["institution_id"]
            if score(other) > score(self.own):
                figures = {self.record.study["size_indicator"]: other["size"]}
                for row in self.shortfalls or self.asked[:LISTED]:
                    figures[row["indicator"]] = self.record.values[identity][row["indicator"]]
                said = [
                    f"{name}: {self._figure(value)}" for name, value in figures.items() if value is not None
                ]
                detail = " · ".join([self.say(self._leading(other, "grade")), *said])
                entries.append(Entry(self._label(identity), detail, identity))
        if entries:
            yield Part(self.say("learn"), [self.say("learn_lead")], entries)

    def _efficiency(self) -> Iterator[Part]:
        theta = self.own["efficiency"]
        if not theta:
            return
        lead = [self.say("efficient")]
        if theta < 1:
            at_scale = _percent(self.own["variable_returns_efficiency"])
            lead = [self.say("inefficient", share=_percent(theta), at_scale=at_scale)]
            if len(self.growing) < len(self.record.weights):
                lead.append(self.say("favours_small"))
        entries = [
            Entry(self._label(peer), self.say("weight", weight=self._figure(row["weight"], digits=2)), peer)
            for row in self.record.peers[self.id][:MIXED]
            if (peer := row["peer_id"]) != self.id
        ]
        savings = [
            f"{row['indicator']} {self._figure(row['slack'], digits=2)}"
            for row in self.record.slacks[self.id]
            if row["slack"] >= WORTH_SAVING * row["value"]
        ]
        notes = [self.say("slack", savings="; ".join(savings[:MIXED]))] if savings else []
        lead += [self.say("mix")] * bool(entries)
        yield Part(self.say("efficiency"), [" ".join(lead)], entries, notes=notes)

    def _leading(self, row: Row, column: str) -> Any:
        """The column's value for the grade that this page leads with."""
        return row[column + self.suffix]

    def _is_lower_better(self, output: str) -> bool:
        return self.record.weights[output]["is_lower_better"]

    def _is_better(self, row: Row, other: float | None) -> bool:
        if other is None or math.isclose(other, row["value"]):
            return False
        return (other < row["value"]) == self._is_lower_better(row["indicator"])

    def _label(self, institution_id: str) -> str:
        """Its name, or its id. A bare number is no heading."""
        unnamed = self.say("unnamed", id=institution_id) if institution_id.isdigit() else institution_id
        return self.record.institutions[institution_id]["name"] or unnamed

    def _output(self, name: str) -> str:
        return self.say("less_is_better", output=name) if self._is_lower_better(name) else name

    def _typical(self, row: Row) -> str:
        typical = self._leading(row, "typical")
        # Brought to another size, a count has decimals that mean nothing.
        is_count = row["indicator"] in self.growing and row["value"].is_integer()
        return self._figure(typical, digits=2 if is_count else None)

    def _falls_short(self, row: Row) -> bool:
        is_below = self._is_better(row, self._leading(row, "typical"))
        return is_below and self._typical(row) != self._figure(row["value"])

    def _target(self, row: Row, target: float) -> str:
        """Rounded so that what is printed is still enough."""
        return self._figure(
            target, rounding=math.floor if self._is_lower_better(row["indicator"]) else math.ceil
        )

    def _points(self, score: float) -> str:
        """Rounded down, so that a score just under a cut does not seem to be on it."""
        return f"{math.floor(score * 100 + 1e-9) / 100:.2f}".translate(self.marks)

    def _figure(
        self, value: float | None, digits: int | None = None, rounding: Callable[[float], int] = round
    ) -> str:
        """To so many significant `digits`. By default as it was written if that is short, else to four."""
        if value is None:
            return "–"
        places = 4
        if value and (digits or round(value, places) != value):
            places = max(0, (digits or 4) - 1 - math.floor(math.log10(abs(value))))
            value = rounding(value * 10**places) / 10**places
        text = f"{value + 0.0:,.{places}f}"
        return (text.rstrip("0").rstrip(".") if places else text).translate(self.marks)


def _percent(share: float | None) -> str:
    """Never 100% for less than all."""
    return "–" if share is None else f"{min(max(round(100 * share), 1), 99 if share < 1 else 100)}%"
