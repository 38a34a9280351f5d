"""A student's record as plain sentences, which the terminal and the page both lay out."""

from dataclasses import dataclass, field

from trilha.study_plan.reading import Record
from warehouse.database import Row

ENEM_AREAS = ("CN", "CH", "LC", "MT")
Z_95 = 1.96


@dataclass(frozen=True)
class Score:
    area: str
    value: str
    remark: str
    span: tuple[float, float, float] | None = None  # low, score and high, in points


@dataclass(frozen=True)
class Entry:
    heading: str
    subject: str = ""
    detail: str = ""


@dataclass(frozen=True)
class PlanSection:
    name: str
    title: str
    lead: str
    entries: list[Entry] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)


@dataclass(frozen=True)
class StudyPlan:
    language: str
    title: str
    subtitle: str
    sections: list[PlanSection]
    notes: list[str]


class Wording:
    def __init__(self, record: Record, phrases: dict[str, str]) -> None:
        self.record, self.phrases = record, phrases

    def plan(self) -> StudyPlan:
        record, say = self.record, self.say
        listed = record.recommendations
        sections = [
            PlanSection(
                "scores",
                say("scores"),
                say("scores_lead"),
                scores=[self._score(row) for row in record.scores],
            ),
            self._section("progress", [self._practised(row) for row in record.progress]),
            self._section("review", [self._review(row) for row in listed if row["kind"] == "review"]),
            self._section(
                "skills", [Entry(self._subject(row), say("missed", **row)) for row in record.weak_skills]
            ),
        ]
        sections = [section for section in sections if section.entries or section.scores]
        notes = [] if sections else [say("absent")]
        if record.model and (listed or any(row["score_se"] for row in record.scores)):
            practice = [self._practice(row) for row in listed if row["kind"] == "practice"]
            lead = say("practice_lead", tenths=_tenths(record.model["target_success"]))
            sections.append(
                PlanSection("practice", say("practice"), lead if practice else say("no_practice"), practice)
            )
            applies = {
                "place_note": any(row["place"] for row in listed),
                "curve_note": any(row["item_assessment_id"] != record.assessment_id for row in listed),
                "thin_note": record.model["kind"] != "boltzmann",
            }
            notes += [say(note) for note, is_so in applies.items() if is_so]
            notes.append(say("made_by", version=record.model["model_version"]))
        others = (
            [say("others", names=", ".join(record.other_assessments))] if record.other_assessments else []
        )
        subtitle = " · ".join([record.assessment_id, *others])
        return StudyPlan(say("tag"), say("title", student=record.student_id), subtitle, sections, notes)

    def say(self, phrase: str, /, **values: object) -> str:
        return self.phrases[phrase].format(**values)

    def _section(self, name: str, entries: list[Entry]) -> PlanSection:
        return PlanSection(name, self.say(name), self.say(f"{name}_lead"), entries)

    def _area(self, row: Row) -> str:
        return self.say(row["area"]) if row["area"] in (*ENEM_AREAS, "general") else row["area"]

    def _subject(self, row: Row) -> str:
        area, skill = [] if row["area"] == "general" else [self._area(row)], row["skill"]
        return ", ".join(
            area + ([self.say("skill", skill=skill) if skill.isdigit() else skill] if skill else [])
        )

    def _where(self, row: Row) -> str:
        if row["place"] is None:
            return self.say("item", item=row["item_id"])
        colour = (row["colour"] or "").lower()
        return self.say("located", **row | {"colour": self.phrases.get(colour, colour)})

    def _score(self, row: Row) -> Score:
        area, score, status = self._area(row), row["score"], row["status"]
        if status in ("blank", "wrong colour"):
            return Score(area, "–", self.say(status))
        if score is None:
            official = row["official_score"]
            return Score(
                area, self._points(official), self.say("no_score" if official is None else "withheld")
            )
        low, high = score - Z_95 * row["score_se"], score + Z_95 * row["score_se"]
        return Score(
            area, self._points(score), self.say("range", low=round(low), high=round(high)), (low, score, high)
        )

    def _points(self, score: float | None) -> str:
        return "–" if score is None else f"{score:.1f}".replace(".", self.say("decimal"))

    def _practised(self, row: Row) -> Entry:
        said = [self.say("practised", right=row["right_answers"], answers=row["answers"])]
        if row["ability"] is not None and row["exam_ability"] is not None:
            now, before = (
                round(row["slope"] * row[name] + row["intercept"]) for name in ("ability", "exam_ability")
            )
            said.append(self.say("level", now=now, before=before))
        return Entry(self._area(row), "; ".join(said))

    def _review(self, row: Row) -> Entry:
        return Entry(
            self._where(row), self._subject(row), self.say("peers", tenths=_tenths(row["expected_success"]))
        )

    def _practice(self, row: Row) -> Entry:
        if row["because_item_id"] is None:
            reason = self.say("no_miss")
        else:
            place = row["because_place"]
            missed = self.say("missed_place", place=place) if place else row["because_item_id"]
            is_same = row["skill"] is not None and row["skill"] == row["because_skill"]
            reason = self.say("same_skill" if is_same else "same_area", missed=missed)
        said = [reason, self.say("chance", tenths=_tenths(row["expected_success"]))]
        target = self.record.model["target_success"] if self.record.model else row["expected_success"]
        if abs(row["expected_success"] - target) > 0.1:
            said.append(self.say("harder" if row["expected_success"] < target else "easier"))
        return Entry(self._where(row), self._subject(row), " ".join(said))


def _tenths(chance: float) -> int:
    """Never 0 or 10: nothing here is certain."""
    return min(max(round(10 * chance), 1), 9)
