"""The counsellor's queue, in the private ledger. Only a person closes a flag: no file, model or rollback."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from warehouse.ledger import Event, Ledger

FLAG_COLUMNS = (
    "roster",
    "student_id",
    "text_id",
    "text_key",
    "risk",
    "predicted_label",
    "abstain_reason",
    "model_version",
)


@dataclass(frozen=True)
class Case:
    """One student's open flags, the most urgent first."""

    roster: str
    student_id: str
    flags: list[Event]

    @property
    def risk(self) -> float | None:
        """None when the model abstained on all of them."""
        return self.flags[0]["risk"]

    @property
    def since(self) -> str:
        return min(flag["at"] for flag in self.flags)


def raise_flags(ledger: Ledger, texts: Iterable[dict[str, Any]]) -> int:
    """Flag these predictions, and return how many are new.

    A text is flagged once, or twice if a model finds risk in it after one that abstained.
    """
    was_risk = {event["text_key"]: event["risk"] is not None for event in ledger.events("flag")}
    raised = 0

    def new() -> Iterable[dict[str, Any]]:
        nonlocal raised
        for text in texts:
            if text["text_key"] not in was_risk or (
                text["risk"] is not None and not was_risk[text["text_key"]]
            ):
                raised += 1
                yield text

    ledger.extend("flag", new())
    return raised


def open_cases(ledger: Ledger) -> list[Case]:
    """By falling risk; then those with abstentions only, the longest waiting first."""
    waiting: dict[str, Event] = {}
    for event in ledger.events("flag", "review"):
        if event["kind"] == "flag":
            waiting[event["text_key"]] = event
        elif waiting.get(event["text_key"], {}).get("event_id") == event["flag_id"]:
            del waiting[event["text_key"]]
    by_student = defaultdict(list)
    for flag in sorted(waiting.values(), key=lambda flag: (-(flag["risk"] or -1), flag["event_id"])):
        by_student[flag["roster"], flag["student_id"]].append(flag)
    return [Case(roster, student_id, flags) for (roster, student_id), flags in by_student.items()]


def close_flags(ledger: Ledger, flags: Sequence[Event], by: str, note: str | None) -> None:
    kept = ("roster", "student_id", "text_id", "text_key")
    reviews = (
        {name: flag[name] for name in kept} | {"flag_id": flag["event_id"], "by": by, "note": note}
        for flag in flags
    )
    ledger.extend("review", reviews)


def waiting_line(ledger: Ledger) -> str | None:
    """What waits for review, in counts."""
    cases = open_cases(ledger)
    at_risk = sum(case.risk is not None for case in cases)
    counts = f"{at_risk:,} students flagged for risk, and {len(cases) - at_risk:,} whose texts got no label"
    return f"Waiting in `trilha review list`: {counts}." if cases else None
