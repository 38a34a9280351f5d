"""What a school has learned from missed texts: phrases that flag, and texts that every model must flag.

They may be pupils' words, so they are kept in the private ledger alone.
"""

from typing import NamedTuple

from warehouse.store.casework import Student
from warehouse.store.ledger import Ledger

PHRASE, MUST_FLAG = "phrase", "must-flag"


class Safeguard(NamedTuple):
    number: int
    kind: str
    words: str
    concern: str | None
    by: str
    at: str
    roster: str | None
    """Of the student whose sentence it is."""


def safeguards(ledger: Ledger, *kinds: str) -> list[Safeguard]:
    """Oldest first."""
    return [
        Safeguard(e["event_id"], e["kind"], e["words"], e["concern"], e["by"], e["at"], e.get("roster"))
        for e in ledger.events(*kinds or (PHRASE, MUST_FLAG))
    ]


def add_safeguard(
    ledger: Ledger, kind: str, words: str, by: str, concern: str | None = None, writer: Student | None = None
) -> None:
    """`forget` takes a sentence away with its `writer`."""
    roster = writer and writer.roster
    if (words, concern, roster) not in {(s.words, s.concern, s.roster) for s in safeguards(ledger, kind)}:
        ledger.append(kind, words=words, concern=concern, by=by, **writer._asdict() if writer else {})


def withdraw_safeguard(ledger: Ledger, number: int, by: str) -> None:
    """Its words go; who withdrew it stays."""
    ledger.append("safeguard_withdrawn", number=number, by=by)
    ledger.delete([number])
