"""Screen students' texts with the champion, and put those that need review in the queue."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tasks.conditions.training import REFERENCE, WATCHED
from tasks.registry.candidate import Champion
from tasks.runtime.context import StepContext
from tasks.runtime.run import DatasetRun, as_task
from tasks.runtime.step import step
from warehouse.schema.conditions import NO_MODEL, NOTICE, OPEN_FLAGS, PREDICTIONS, STUDENT_TEXTS
from warehouse.store.ledger import Ledger
from warehouse.store.manifest import Source
from warehouse.store.outputs import Output
from warehouse.store.queue import FLAG_COLUMNS, Flag, edition, live_queue, raise_flags

PARTS_A_TASK = 4
IDS = ["roster", "student_id", "text_id", "text_key"]


@dataclass(frozen=True)
class QueueEdition:
    edition: list[int]
    ledger: Ledger = field(compare=False)


def screen_files(dataset: DatasetRun, texts: dict[Source, Output], champion: Champion | None) -> list[Output]:
    """A text is screened again only when the champion changes."""
    calls = [
        (new, first, champion)
        for new in texts.values()
        for first in range(0, len(new.files(STUDENT_TEXTS)), PARTS_A_TASK)
    ]
    screened = screen_texts.map(dataset, calls)
    if champion is None:
        step = "Put a labelled corpus in inbox/texts/labelled/."
        dataset.say(
            f"No text model is champion, so NO text was screened, and all go to review. {step}", loud=True
        )
        return screened
    batches = {
        source: [output for output, call in zip(screened, calls, strict=True) if call[0] == new]
        for source, new in texts.items()
        if new.files(STUDENT_TEXTS)
    }
    latest = next(reversed(batches), None)
    for source, outputs in batches.items():
        is_fresh = not dataset.published or outputs[0] not in dataset.published.outputs
        for warning in watch_texts(dataset, outputs, champion).result if is_fresh or source == latest else ():
            dataset.say(f"{source.name}: {warning}", loud=True)
    return screened


@step
def screen_texts(context: StepContext, texts: Output, first: int, champion: Champion | None) -> None:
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
        context.write(PREDICTIONS, columns)


@step
def watch_texts(context: StepContext, screened: list[Output], champion: Champion) -> list[str]:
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
    return warnings


def queue_for_review(dataset: DatasetRun, screened: Sequence[Output]) -> Output:
    """Flags are raised at once, even if the dataset then fails. Returns the release's copy of the queue."""
    run, ledger = dataset.run, dataset.run.workspace.private_ledger
    queued = {event["output"] for event in ledger.events("queued")}
    if waiting := [output for output in screened if output.path.name not in queued]:
        dataset.require_flow()
        as_task("raise_flags", _raise_flags)(dataset, waiting)
    new = run.new_flags
    dataset.say(f"{new:,} new flags{' wait in `trilha review list`' if new else ''}. {NOTICE}", loud=new > 0)
    return copy_queue(dataset, QueueEdition(edition(ledger), ledger))


def _raise_flags(dataset: DatasetRun, screened: Sequence[Output]) -> None:
    def flagged() -> Iterator[dict[str, Any]]:
        for output in screened:
            rows = output.read(PREDICTIONS, [*FLAG_COLUMNS, "needs_review"]).filter(pc.field("needs_review"))
            yield from rows.select(FLAG_COLUMNS).to_pylist()

    ledger = dataset.run.workspace.private_ledger
    dataset.run.new_flags += raise_flags(ledger, flagged())
    ledger.extend("queued", [{"output": output.path.name} for output in screened])


@step
def copy_queue(context: StepContext, queue: QueueEdition) -> None:
    """For counsellors whose account can read restricted.duckdb and not the ledger."""
    flags = live_queue(queue.ledger).flags()
    context.write(OPEN_FLAGS, {name: [flag[at] for flag in flags] for at, name in enumerate(Flag._fields)})
