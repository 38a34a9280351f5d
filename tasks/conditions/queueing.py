"""Put the texts that need review in the queue, and copy the queue into the release."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow.compute as pc

from tasks.conditions.screening import Screened, screen_files
from tasks.runtime.context import StepContext
from tasks.runtime.run import DatasetRun, as_task
from tasks.runtime.step import step
from warehouse.errors import InputError
from warehouse.schema.conditions import (
    BY_FOLLOW_UP,
    BY_PHRASE,
    NOTICE,
    OPEN_FLAGS,
    POSSIBLE,
    PREDICTIONS,
    REVIEWS,
    UNREAD,
)
from warehouse.store.casework import Student, followed_up, reviews
from warehouse.store.counsellors import rosters_with_logins
from warehouse.store.ledger import Ledger
from warehouse.store.manifest import Source
from warehouse.store.outputs import Output
from warehouse.store.queue import FLAG_COLUMNS, Flag, edition, live_queue, raise_flags

KEPT = [*FLAG_COLUMNS, "concern_score", "model_version", "concern_model_version"]


@dataclass(frozen=True)
class QueueEdition:
    edition: list[int]
    ledger: Ledger = field(compare=False)


def queue_for_review(dataset: DatasetRun, screened: Screened) -> Output:
    """Flags are raised at once, even if the dataset then fails. Returns the release's copy of the queue."""
    run, ledger = dataset.run, dataset.run.workspace.private_ledger
    queued = {event["output"] for event in ledger.events("queued")}
    waiting = {
        s: due
        for s, outputs in screened.items()
        if (due := [o for o in outputs if o.path.name not in queued])
    }
    if waiting:
        dataset.require_flow()
        as_task("raise_flags", _raise_flags)(dataset, waiting)
    new = run.new_flags
    dataset.say(f"{new:,} new flags{' wait in `trilha review list`' if new else ''}. {NOTICE}", loud=new > 0)
    if (watched := rosters_with_logins(ledger)) and (unseen := live_queue(ledger).rosters() - watched):
        told = f"NO COUNSELLOR CAN SEE the open flags of these rosters: {', '.join(sorted(unseen))}."
        dataset.say(f"{told} Give one a login with `trilha counsellors add`.", loud=True)
    return copy_queue(dataset, QueueEdition(edition(ledger), ledger))


@contextmanager
def phrases_on_failure(dataset: DatasetRun, texts: dict[Source, Output]) -> Iterator[None]:
    """Whatever goes wrong inside, as when the registry is down, the phrase list still raises its flags."""
    try:
        yield
    except Exception:
        dataset.require_flow()
        with suppress(InputError):
            outputs = [
                o for outputs in screen_files(dataset, texts, None, None, False).values() for o in outputs
            ]
            flags = _rows(outputs, pc.field("flagged_by") == BY_PHRASE)
            dataset.run.new_flags += (new := raise_flags(dataset.run.workspace.private_ledger, flags))
            dataset.say(
                f"Only the phrase list has read tonight's texts. It raised {new:,} new flags.", loud=True
            )
        raise


def _raise_flags(dataset: DatasetRun, screened: Screened) -> None:
    ledger, stored = dataset.run.workspace.private_ledger, {source.identity for source in dataset.stored}
    followed = followed_up(ledger, dataset.run.settings.review.follow_up_days)
    flags = []
    for source, outputs in screened.items():
        is_new = source.identity not in stored
        for row in _rows(outputs, pc.field("priority").is_valid() | bool(is_new and followed)):
            if (
                is_new
                and row["priority"] in (None, UNREAD)
                and Student(row["roster"], row["student_id"]).folded in followed
            ):
                row |= {"priority": POSSIBLE, "flagged_by": BY_FOLLOW_UP}
            flags += [row] if row["priority"] else []
    # Flags of one night wait equally long, so the clearest get the first numbers.
    flags.sort(key=lambda row: -max(row["concern_score"] or 0, row["risk"] or 0))
    dataset.run.new_flags += raise_flags(ledger, flags)
    ledger.extend("queued", [{"output": o.path.name} for outputs in screened.values() for o in outputs])


def _rows(outputs: Sequence[Output], chosen: pc.Expression) -> Iterator[dict[str, Any]]:
    for output in outputs:
        yield from output.read(PREDICTIONS, KEPT).filter(chosen).to_pylist()


@step
def copy_queue(context: StepContext, queue: QueueEdition) -> None:
    """For counsellors whose account can read restricted.duckdb and not the ledger."""
    flags = live_queue(queue.ledger).flags()
    context.write(OPEN_FLAGS, {name: [flag[at] for flag in flags] for at, name in enumerate(Flag._fields)})
    context.write(REVIEWS, reviews(queue.ledger))
