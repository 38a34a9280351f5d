"""The labelled corpus: one row for each distinct text, on a side of the split that it keeps for good."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from tasks.runtime.context import StepContext
from tasks.runtime.run import DatasetRun
from tasks.runtime.step import step
from warehouse.errors import InputError
from warehouse.schema.conditions import LABELLED_ROWS, LABELLED_TEXTS
from warehouse.sources.inbox import InboxFile
from warehouse.sources.texts import label_key, labelled_rows, open_texts
from warehouse.store.manifest import LoadedFile, Source
from warehouse.store.outputs import Output

MIN_TEXTS, MAX_LABELS, MAX_TEXTS = 10, 50, 500_000
REPEATED, CONFLICTING, RARE = (
    "repeats another text",
    "the same text has another label elsewhere",
    f"its label has fewer than {MIN_TEXTS} texts",
)
Row = dict[str, Any]


@dataclass(frozen=True)
class History:
    """Not part of a fingerprint: a step that has run has made the history that it would see again."""

    splits: dict[str, str] = field(compare=False)
    last_corpus: list[Output] = field(compare=False)
    """Its texts still claim their near duplicates, so a corrected text stays where the original was."""


@step
def load_labelled_file(context: StepContext, file: InboxFile) -> LoadedFile:
    table = open_texts(file)
    rows = labelled_rows(table)
    account = table.account(loaded=len(rows))
    context.write(LABELLED_ROWS, rows)
    context.quarantine(account.quarantine)
    return LoadedFile(rows_read=account.read)


def split_corpus(dataset: DatasetRun, sources: list[Source]) -> Output:
    """Splits go in the ledger, which outlasts a drop or a rollback, as the models trained on them do."""
    ledger = dataset.run.workspace.private_ledger
    splits = {key: split for event in ledger.events("sides") for key, split in event["sides"].items()}
    last = [
        output
        for output in (dataset.published.outputs if dataset.published else ())
        if output.files(LABELLED_TEXTS)
    ]
    corpus = assemble_corpus(dataset, sources, History(splits, last))
    rows = corpus.read(LABELLED_TEXTS, ["text_id", "split"]).to_pylist()
    if new := {row["text_id"]: row["split"] for row in rows if row["text_id"] not in splits}:
        ledger.append("sides", sides=new)
    return corpus


@step
def assemble_corpus(context: StepContext, sources: list[Source], history: History) -> None:
    from models.conditions.split import assign_splits, wording_key

    if (size := sum(source.loaded.rows_read or 0 for source in sources)) > MAX_TEXTS:
        cause = f"the corpus has {size:,} rows, above the limit of {MAX_TEXTS:,}."
        raise InputError("inbox/texts/labelled", cause, "Use a sample of it.")
    copies: dict[str, list[Row]] = defaultdict(list)
    for source in sources:
        for row in source.output.read(LABELLED_ROWS).to_pylist():
            copies[wording_key(row["text"])].append(row | {"source": source})
    kept, names = _one_row_each(context, copies)

    texts = {
        row["text_id"]: row["text"]
        for last in history.last_corpus
        for row in last.read(LABELLED_TEXTS).to_pylist()
    }
    texts |= {key: row["text"] for key, row in kept.items()}
    authors = {key: {row["author"] for row in copies[key]} - {None} for key in kept}
    splits, groups = assign_splits(texts, authors, history.splits)
    rows = [
        kept[key]
        | {
            "text_id": key,
            "label": names[kept[key]["label"]],
            "split": splits[key],
            "family_id": groups[key],
        }
        | {"source_ids": sorted({row["source"].source_id for row in copies[key]})}
        for key in sorted(kept)
    ]
    context.write(LABELLED_TEXTS, rows)


def _one_row_each(
    context: StepContext, copies: dict[str, list[Row]]
) -> tuple[dict[str, Row], dict[str, str]]:
    """The row that stands for each text, and each label's spelling, however often rows repeat."""
    keys = {
        label: label_key(label)
        for label in sorted({row["label"] for rows in copies.values() for row in rows})
    }
    spelling = {key: label for label, key in reversed(keys.items())}
    labels = {text: {keys[row["label"]] for row in rows} for text, rows in copies.items()}
    sizes = Counter(next(iter(found)) for found in labels.values() if len(found) == 1)
    common = {key for key, size in sizes.items() if size >= MIN_TEXTS}
    if not 2 <= len(common) <= MAX_LABELS:
        raise InputError(
            "inbox/texts/labelled",
            f"{len(common)} labels have {MIN_TEXTS} distinct texts or more, "
            f"and a corpus needs 2 to {MAX_LABELS}.",
            "Check that the label column holds labels, or add texts.",
        )

    kept, set_aside = {}, defaultdict(list)
    for text, rows in copies.items():
        reason = CONFLICTING if len(labels[text]) > 1 else REPEATED if labels[text] <= common else RARE
        rows.sort(key=lambda row: (row["text"], row["student_id"] or ""))
        if reason == REPEATED:
            kept[text] = rows[0]
        for row in rows[reason == REPEATED :]:
            set_aside[row["source"]].append({"line": row["line"], "reason": reason})
    for source, lines in set_aside.items():
        context.quarantine(pa.Table.from_pylist(lines), source)
    if conflicts := sum(len(found) > 1 for found in labels.values()):
        context.say(
            f"{conflicts:,} texts have conflicting labels and are left out; meta.quarantine has their lines."
        )
    if rare := len(sizes) - len(common):
        context.say(
            f"{rare:,} labels have under {MIN_TEXTS} texts and are left out; see meta.quarantine.",
            loud=True,
        )
    return kept, {label: spelling[key] for label, key in keys.items()}


@step
def check_labels(
    context: StepContext,
    corpus: Output,
    names: dict[str, str],
    risk: tuple[str, ...],
    harmless: tuple[str, ...],
) -> None:
    """A file that labels its risk texts in its own way, as 1, would teach the models that they are safe."""
    labels = labels_by_source(corpus.read(LABELLED_TEXTS, ["label", "source_ids"]).to_pylist())
    for source_id, found in labels.items():
        own = found.difference(*(others for each, others in labels.items() if each != source_id))
        keys = {*map(label_key, own)}
        has_risk = {*map(label_key, found)} & {*map(label_key, risk)}
        if len(labels) > 1 and len(own) > 1 and not has_risk and keys - {*map(label_key, harmless)}:
            raise InputError(
                names[source_id],
                f"it has its own labels ({', '.join(sorted(own))}), and no risk label ({', '.join(risk)}).",
                "Which of them mean risk? Add those under [conditions] in trilha.toml, as in risk_labels = "
                f"{json.dumps([*risk, max(own)], ensure_ascii=False)}. "
                "If none does, list them all in harmless_labels.",
            )


def labels_by_source(rows: list[Row]) -> dict[str, set[str]]:
    labels = defaultdict(set)
    for row in rows:
        for source_id in row["source_ids"]:
            labels[source_id].add(row["label"])
    return labels
