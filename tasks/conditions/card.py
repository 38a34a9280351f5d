"""The model card, and the curves and tables that go with it to MLflow. They hold no text of the corpus."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from models.conditions.slices import slice_recall
from models.conditions.training import Candidate
from tasks.conditions.figures import Row, figure_tables
from tasks.conditions.served import Evaluation
from tasks.conditions.settings import ConditionSettings
from tasks.registry.card import escape, table
from warehouse.schema.conditions import NOTICE
from warehouse.store.manifest import Source

CARD = """\
# Text screening model ({kind})

**{notice}**

## Purpose

It orders students' texts for a counsellor, who reads them and decides. It flags a text when the probability
of {risk_labels} reaches {threshold} or is the highest. It gives no label to a text that is empty or in words
that it does not know, and sends that to review. Where the concern model has read a text, this one neither
labels nor flags it unless it is the corpus's kind of writing.

## Uses ruled out

- Diagnosing, treating, or telling anyone that they have a condition.
- Any decision on grades, discipline, admission or employment.
- Taking the lack of a flag to mean that a person is safe, or relying on it in an emergency: it runs nightly.
- Reading texts that students do not know will be screened.

## Data

{files}

Distinct texts: {sizes}. Near duplicates and one author's texts are in one split. The labels are those of
the corpus's makers, not diagnoses.

## Choice

The lowest log-loss on validation texts, among the models with enough held-out risk texts to set a threshold.

{candidates}

## Results

On test texts, which had no part in the choice, the calibration or the threshold. Brackets hold 95% intervals.
Label figures take every text's top label; flag figures count abstentions as flags.

{results}

## Limits

- The threshold gives {recall:.0%} recall with 95% confidence, from {threshold_texts:,} held-out texts. Where
  they have enough texts, each language gets as much, and each length and source file {slice_recall:.0%}.
  That guarantee covers only texts like the corpus: the same kind of writer and way of labelling.
- The probabilities assume the corpus's shares of labels. Where risk is rarer, they overstate it.
- Abstention catches another language, schoolwork and most everyday notes, which it knows from invented,
  model-written examples. It does not catch fiction, quotation or irony in the corpus's own manner.
- Nothing here was measured by age, sex or race.
"""


def model_card(
    chosen: Candidate,
    candidates: Sequence[Candidate],
    evaluation: Evaluation,
    figures: list[Row],
    sizes: dict[str, int],
    sources: Sequence[Source],
    settings: ConditionSettings,
) -> str:
    results = figure_tables(figures, sources)
    labels = chosen.screener.labels
    confusion = ([label, *counts] for label, counts in zip(labels, evaluation.counts, strict=True))
    results.append(table(["label, by predicted label", *labels], confusion))
    return CARD.format(
        kind=chosen.screener.kind,
        notice=NOTICE,
        risk_labels=" or ".join(map(escape, chosen.screener.risk_labels)),
        threshold=", ".join(f"{v:.3g} in {k}" for k, v in chosen.screener.thresholds.items())
        or f"{chosen.screener.threshold:.3g}",
        files=table(("file", "rows", "SHA-256"), ((s.name, s.loaded.rows_read, s.checksum) for s in sources)),
        sizes=", ".join(f"{size:,} {split}" for split, size in sizes.items()),
        candidates=table(
            ("model", "log-loss", "macro-F1", "held-out risk texts"),
            (
                (c.screener.kind, f"{c.log_loss:.3f}", f"{c.macro_f1:.3f}", c.threshold_texts)
                for c in candidates
            ),
        ),
        results="\n\n".join(results),
        recall=settings.risk_recall,
        slice_recall=slice_recall(settings.risk_recall),
        threshold_texts=chosen.threshold_texts,
    )


def write_evidence(
    folder: Path, kind: str, evaluation: Evaluation, figures: list[Row], curves: Sequence[dict[str, float]]
) -> None:
    """A model's per-label report and confusion matrix, and its learning curves if it has any."""
    pd.DataFrame(figures).to_csv(folder / f"{kind}_report.csv", index=False)
    pd.DataFrame(evaluation.confusion()).to_csv(folder / f"{kind}_confusion.csv", index=False)
    if not curves:
        return
    epochs = pd.DataFrame(curves, index=pd.RangeIndex(1, len(curves) + 1, name="epoch"))
    epochs.to_csv(folder / f"{kind}_curves.csv")
    figure = Figure(figsize=(14, 4.5), layout="constrained")
    *panels, matrix = figure.subplots(1, 3)
    for panel, name in zip(panels, ("accuracy", "loss"), strict=True):
        panel.plot(epochs[[name, f"validation_{name}"]], marker="o", label=["train", "validation"])
        panel.set(title=name.title(), xlabel="epoch", xticks=epochs.index)
        panel.legend()
    counts, labels = evaluation.counts, evaluation.screener.labels
    matrix.imshow(counts, cmap="Blues", vmax=2 * counts.max())
    matrix.set(title="Test texts", xlabel="predicted label", ylabel="label")
    matrix.set_xticks(range(len(labels)), labels, rotation=45, ha="right", parse_math=False)
    matrix.set_yticks(range(len(labels)), labels, parse_math=False)
    for (row, column), count in np.ndenumerate(counts):
        matrix.text(column, row, str(count), ha="center", va="center")
    figure.savefig(folder / f"{kind}.png", dpi=80)
