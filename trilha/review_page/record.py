"""All that the page shows of one student."""

from dataclasses import dataclass, field

from warehouse.database import Row
from warehouse.store.casework import NO_TEXT, Student, history, holder
from warehouse.store.ledger import Event
from warehouse.store.queue import Flag, live_queue
from warehouse.store.student_texts import student_texts
from warehouse.store.workspace import Workspace

SHOWN_LETTERS, CONTEXT = 30_000, 2_000


@dataclass
class Entry:
    """A text, or a flag whose text is not to hand."""

    key: str
    text: Row | None = None
    flag: Flag | None = None
    """The one that is open."""
    events: list[Event] = field(default_factory=list)
    """Its flags and reviews, oldest first."""

    @property
    def passage(self) -> str | None:
        said = (each.get("passage") for each in (*reversed(self.events), self.text or {}))
        return next(filter(None, said), None)

    @property
    def has_no_text(self) -> bool:
        return not self.text and self.events[0]["text_id"] == NO_TEXT

    @property
    def parts(self) -> tuple[str, str, str]:
        """Before the worrying sentence, that sentence, and after it. Of a huge text, only what is near."""
        words, passage = self.text["text"] if self.text else self.passage or "", self.passage
        before, marked, after = words.partition(passage) if passage and passage in words else ("", "", words)
        if len(words) > SHOWN_LETTERS:
            return f"[…] {before[-CONTEXT:]}" if before else "", marked, f"{after[:SHOWN_LETTERS]} […]"
        return before, marked, after


@dataclass(frozen=True)
class Record:
    student: Student
    entries: list[Entry]
    """The newest first."""
    held: Event | None

    @property
    def waiting(self) -> list[Entry]:
        priorities = {entry.key: entry.flag.priority for entry in self.entries if entry.flag}
        return sorted((e for e in self.entries if e.flag), key=lambda entry: priorities[entry.key])

    @property
    def others(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.flag]


def read_record(workspace: Workspace, student: Student) -> Record:
    ledger = workspace.private_ledger
    flags = {flag.text_key: flag for flag in live_queue(ledger).flags(**student._asdict())}
    texts = student_texts(workspace, student.student_id, student.roster, flags)
    entries = {key: Entry(key, text, flags.get(key)) for key, text in texts.items()}
    for event in history(ledger, student, "flag", "review"):
        key = event["text_key"]
        entries.setdefault(key, Entry(key, flag=flags.get(key))).events.append(event)
    return Record(student, list(entries.values()), holder(ledger, student))
