"""Screen students' texts with the phrase list and whichever champions there are."""

import json
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tasks.conditions.must_flag import Phrases, school_list
from tasks.conditions.training import REFERENCE, WATCHED
from tasks.registry.candidate import Champion
from tasks.runtime.context import StepContext
from tasks.runtime.run import DatasetRun
from tasks.runtime.step import step
from warehouse.schema.conditions import (
    BY_CONCERN_MODEL,
    BY_CONDITION_MODEL,
    BY_NO_READER,
    BY_PHRASE,
    CLEAR,
    IMMINENT,
    NO_MODEL,
    POSSIBLE,
    PREDICTIONS,
    READINGS,
    STUDENT_TEXTS,
    UNREAD,
)
from warehouse.sources.texts import label_key
from warehouse.store.manifest import Source
from warehouse.store.outputs import Output

PARTS_A_TASK = 4
IDS = ["roster", "student_id", "text_id", "text_key"]
CLEAR_SCORE, CLEAR_RISK = 0.75, 0.5
READ = pa.schema(
    {
        "text_key": pa.string(),
        "concern": pa.string(),
        "passage": pa.string(),
        "concern_score": pa.float32(),
        "is_imminent": pa.bool_(),
        "is_calm": pa.bool_(),
    }
)
# In `found`, needs_review and risk are the condition model's, and concern is the concern model's.
VERDICTS = f"""
WITH ranked AS (
    SELECT *, CASE
        WHEN phrase_is_imminent THEN {{priority: {IMMINENT}, reader: '{BY_PHRASE}'}}
        WHEN is_imminent THEN ({IMMINENT}, '{BY_CONCERN_MODEL}')
        WHEN phrase_concern IS NOT NULL THEN ({CLEAR}, '{BY_PHRASE}')
        WHEN concern IS NOT NULL AND concern_score >= {CLEAR_SCORE} THEN ({CLEAR}, '{BY_CONCERN_MODEL}')
        WHEN needs_review AND risk >= {CLEAR_RISK} THEN ({CLEAR}, '{BY_CONDITION_MODEL}')
        WHEN concern IS NOT NULL THEN ({POSSIBLE}, '{BY_CONCERN_MODEL}')
        WHEN needs_review AND risk IS NOT NULL THEN ({POSSIBLE}, '{BY_CONDITION_MODEL}')
        WHEN needs_review THEN ({UNREAD}, '{BY_NO_READER}')
    END AS verdict
    FROM found
)
SELECT * REPLACE (
        verdict IS NOT NULL AS needs_review,
        if(verdict.reader = '{BY_PHRASE}', phrase_concern, concern) AS concern,
        if(verdict.reader = '{BY_PHRASE}', phrase_passage, passage) AS passage
    ),
    verdict.priority AS priority,
    verdict.reader AS flagged_by
FROM ranked
"""

Screened = dict[Source, list[Output]]
"""The predictions for each file's new texts."""


@dataclass(frozen=True)
class Reader:
    """The concern model that read some texts."""

    model_version: str
    risk_labels: list[str]


def screen_files(
    dataset: DatasetRun,
    texts: dict[Source, Output],
    screener: Champion | None,
    concerns: Champion | None,
    can_read: bool,
) -> Screened:
    """The concern model is the slow part, so it reads a text again only when its own champion changes."""
    shares = [
        (source, new, first)
        for source, new in texts.items()
        for first in range(0, len(new.files(STUDENT_TEXTS)), PARTS_A_TASK)
    ]
    # When it cannot read, what the model has already read still stands.
    readable = [
        (new, first, concerns)
        for _, new, first in shares
        if concerns and (can_read or read_concerns.has_run(dataset, new, first, concerns))
    ]
    readings: dict[tuple, Output[Reader]] = dict(
        zip(readable, read_concerns.map(dataset, readable), strict=True)
    )
    phrases = school_list(dataset.run.workspace.private_ledger).phrases
    calls = [
        (new, first, phrases, screener, readings.get((new, first, concerns))) for _, new, first in shares
    ]
    screened: Screened = {}
    for (source, *_), output in zip(shares, screen_texts.map(dataset, calls), strict=True):
        screened.setdefault(source, []).append(output)
    return screened


def warn_of_texts(dataset: DatasetRun, screened: Screened, screener: Champion | None) -> None:
    """Of the latest file, and of any that was screened tonight."""
    if not screener:
        dataset.say("No condition model is champion, so no text has a label. A corpus would train one.")
    latest = next(reversed(screened), None)
    for source, outputs in screened.items():
        if source == latest or not dataset.published or outputs[0] not in dataset.published.outputs:
            for warning in watch_texts(dataset, outputs, screener).result:
                dataset.say(f"{source.name}: {warning}", loud=True)


@step
def read_concerns(context: StepContext, texts: Output, first: int, champion: Champion) -> Reader:
    from tasks.conditions.concern_served import ServedConcernModel

    model = ServedConcernModel(champion.folder)
    for file in texts.files(STUDENT_TEXTS)[first : first + PARTS_A_TASK]:
        rows = pq.ParquetFile(file).read([*IDS, "text"])
        context.write(READINGS, {name: rows[name] for name in IDS} | model.columns(rows["text"].to_pylist()))
    return Reader(champion.model_version, model.model.risk_labels)


@step
def screen_texts(
    context: StepContext,
    texts: Output,
    first: int,
    phrases: Phrases,
    champion: Champion | None,
    readings: Output[Reader] | None,
) -> None:
    from models.concerns.passages import sentence_at
    from models.concerns.phrases import PhraseList
    from models.conditions.screener import Screener
    from tasks.conditions.served import prediction_columns

    screener, phrase_list = champion and Screener.load(champion.folder), PhraseList(phrases.own)
    read = readings.read(READINGS, READ.names) if readings else READ.empty_table()
    keys, reader = read["text_key"].combine_chunks(), readings.result if readings else None
    versions = {"model_version": champion, "concern_model_version": reader}
    for file in texts.files(STUDENT_TEXTS)[first : first + PARTS_A_TASK]:
        rows = pq.ParquetFile(file).read([*IDS, "text"])
        words, columns = rows["text"].to_pylist(), {name: rows[name] for name in IDS}
        # By key and not by place: an erasure may have been through one file and not yet the other.
        theirs = read.take(pc.index_in(rows["text_key"], keys))
        columns |= {name: theirs[name] for name in READ.names if name != "text_key"}
        is_read = pc.is_valid(columns["concern_score"]).to_numpy()
        if screener:
            # The concern model overrules a flag only for risk labels that it has learned too.
            knows = bool(reader and {*map(label_key, screener.risk_labels)} <= {*reader.risk_labels})
            is_calm = columns["is_calm"].fill_null(False).to_numpy() & knows
            columns |= prediction_columns(screener.screen(words).beside(is_read, is_calm), screener.labels)
        else:
            columns |= {"needs_review": pa.array(~is_read), "abstain_reason": pa.repeat(NO_MODEL, len(rows))}
            columns["risk"] = pa.nulls(len(rows), pa.float32())
        matches = phrase_list.find(words)
        for name, model in versions.items():
            columns[name] = pa.repeat(pa.scalar(model and model.model_version, pa.string()), len(rows))
        columns |= {
            "phrase_concern": pa.array([m and m.label.concern for m in matches], pa.string()),
            "phrase_is_imminent": pa.array([m and m.label.is_imminent for m in matches], pa.bool_()),
            "phrase_passage": pa.array(
                [m and sentence_at(t, m.span) for t, m in zip(words, matches, strict=True)], pa.string()
            ),
        }
        context.connection.register("found", pa.table(columns))
        context.write(PREDICTIONS, context.connection.sql(VERDICTS))


@step
def watch_texts(context: StepContext, screened: list[Output], champion: Champion | None) -> list[str]:
    """Warnings about one file's new texts."""
    from models.conditions.drift import has_drifted

    rows = pa.concat_tables(o.read(PREDICTIONS, [*WATCHED, "priority", "concern_score"]) for o in screened)
    warnings = []
    if (unread := len(rows.filter(pc.field("priority") == UNREAD)) / max(1, len(rows))) > 0.5:
        warnings.append(
            f"MOST TEXTS WERE NOT SCREENED: no model could read {unread:.0%} of them, which go to review. "
            "Unless the concern model was out, they are in neither Portuguese nor English: add a corpus."
        )
    if not champion:
        return warnings
    reference = json.loads((champion.folder / REFERENCE).read_text())
    # The concern model's texts do not rest on the corpus's promise.
    rows = rows.filter(pc.field("concern_score").is_null())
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
