"""Screen students' texts with the champion, and put those that need review in the queue."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tasks.build import Scope
from tasks.conditions.training import REFERENCE, WATCHED
from tasks.registry.register import Champion
from tasks.steps import Work, step
from warehouse.schema.conditions import NO_MODEL, NOTICE, OPEN_FLAGS, PREDICTIONS, STUDENT_TEXTS
from warehouse.store.ledger import Ledger
from warehouse.store.manifest import Source
from warehouse.store.outputs import Facts, Output
from warehouse.store.queue import FLAG_COLUMNS, Flag, edition, live_queue, raise_flags

PARTS_A_TASK = 4
IDS = ["roster", "student_id", "text_id", "text_key"]


@dataclass(frozen=True)
class QueueEdition:
    edition: list[int]
    ledger: Ledger = field(compare=False)


def screen_files(scope: Scope, texts: dict[Source, Output], champion: Champion | None) -> list[Output]:
    """A text is screened again only when the champion changes."""
    calls = [
        (new, first, champion)
        for new in texts.values()
        for first in range(0, new.facts["parts"], PARTS_A_TASK)
    ]
    screened = screen_texts.map(scope, calls)
    if champion is None:
        step = "Put a labelled corpus in inbox/texts/labelled/."
        scope.say(
            f"No text model is champion, so NO text was screened, and all go to review. {step}", loud=True
        )
        return screened
    batches = {
        source: [output for output, call in zip(screened, calls, strict=True) if call[0] == new]
        for source, new in texts.items()
        if new.facts["parts"]
    }
    latest = next(reversed(batches), None)
    for source, outputs in batches.items():
        is_fresh = not scope.before or outputs[0] not in scope.before.outputs
        for warning in (
            watch_texts(scope, outputs, champion).facts["warnings"] if is_fresh or source == latest else ()
        ):
            scope.say(f"{source.name}: {warning}", loud=True)
    return screened


@step(version=1)
def screen_texts(work: Work, texts: Output, first: int, champion: Champion | None) -> None:
    from models.conditions.screener import Screener
    from tasks.conditions.served import prediction_columns

    screener = Screener.load(champion.folder) if champion else None
    for file in texts.files(STUDENT_TEXTS)[first : first + PARTS_A_TASK]:
        rows = pq.ParquetFile(file).read([*IDS, "text"])
        columns = {name: rows[name] for name in IDS}
        if champion and screener:
            columns |= prediction_columns(screener.screen(rows["text"].to_pylist()), screener.labels)
            columns["model_version"] = pa.repeat(champion.model_version, len(rows))
        else:
            columns |= {
                "needs_review": pa.repeat(True, len(rows)),
                "abstain_reason": pa.repeat(NO_MODEL, len(rows)),
            }
        work.write(PREDICTIONS, columns)


@step(version=1)
def watch_texts(work: Work, screened: list[Output], champion: Champion) -> Facts:
    """Warnings about one file's new texts."""
    from models.conditions.drift import has_drifted

    rows = pa.concat_tables(output.read(PREDICTIONS, list(WATCHED)) for output in screened)
    reference, warnings = json.loads((champion.folder / REFERENCE).read_text()), []
    if (abstained := rows["risk"].null_count / max(1, len(rows))) > 0.5:
        warnings.append(
            f"MOST TEXTS WERE NOT SCREENED: the model abstained on {abstained:.0%}, as empty or unlike its "
            "corpus. They all go to review. If they are in another language, train on a corpus in it."
        )
    # Students are expected to be at less risk than a corpus that was gathered for its risk texts.
    drifted = [
        word
        for name, word in WATCHED.items()
        if has_drifted(
            rows[name].drop_null().to_numpy(), reference["profiles"][name], reference["texts"], name == "risk"
        )
    ]
    if drifted:
        warnings.append(
            f"DRIFT: the texts differ from the corpus in {', '.join(drifted)}, so the promised recall "
            "may not hold. Add labelled texts like these to the corpus."
        )
    return {"warnings": warnings}


def queue_for_review(scope: Scope, screened: Sequence[Output]) -> None:
    ledger = scope.build.workspace.private_ledger
    queued = {event["output"] for event in ledger.events("queued")}
    waiting = [output for output in screened if output.path.name not in queued]

    def flagged() -> Iterator[dict[str, Any]]:
        for output in waiting:
            rows = output.read(PREDICTIONS, [*FLAG_COLUMNS, "needs_review"]).filter(pc.field("needs_review"))
            yield from rows.select(FLAG_COLUMNS).to_pylist()

    new = raise_flags(ledger, flagged()) if waiting else 0
    ledger.extend("queued", [{"output": output.path.name} for output in waiting])
    scope.build.counts["new_flags"] = new
    scope.say(f"{new:,} new flags{' wait in `trilha review list`' if new else ''}. {NOTICE}", loud=new > 0)
    # These rows were checked as predictions.
    scope.publish(copy_queue(scope, QueueEdition(edition(ledger), ledger)))


@step(version=1)
def copy_queue(work: Work, queue: QueueEdition) -> None:
    """For counsellors whose account can read restricted.duckdb and not the ledger."""
    flags = live_queue(queue.ledger).flags()
    work.write(OPEN_FLAGS, {name: [flag[at] for flag in flags] for at, name in enumerate(Flag._fields)})
