"""The text model as MLflow serves it, and its figures on a corpus's test texts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from models.conditions.metrics import confusion, of_label, overall
from models.conditions.screener import Screener, Screening
from models.conditions.slices import slices
from models.estimates import Estimate
from tasks.conditions.figures import Row, figure_rows
from tasks.registry.pyfunc import output_holding
from warehouse.schema.conditions import LABELLED_TEXTS, NOTICE
from warehouse.sources.texts import label_key
from warehouse.store.outputs import Output


class ServedScreener:
    def __init__(self, folder: Path) -> None:
        self.screener = Screener.load(folder)

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """From a column `text`."""
        labels, found = self.screener.labels, self.screener.screen(frame["text"].fillna("").tolist())
        answer = pa.table(prediction_columns(found, labels)).drop_columns("probabilities").to_pandas()
        each = np.where((found.abstain_reason == "")[:, None], found.probabilities, np.nan)
        answer[[f"probability_{label}" for label in labels]] = each
        if self.screener.genre:
            answer["is_other_writing"] = found.is_other_writing
        return answer.assign(notice=NOTICE).set_axis(frame.index)

    def evaluate(self, outputs: Sequence[Output]) -> dict[str, Estimate]:
        corpus = output_holding(outputs, LABELLED_TEXTS.name)
        return headline(Evaluation(self.screener, corpus).figures(("all", "label")))


def prediction_columns(found: Screening, labels: list[str]) -> dict[str, pa.Array]:
    """Where the model abstains, it gives no label and no number."""
    count, abstains = len(found.risk), found.abstain_reason != ""
    names = pa.array(labels)
    return {
        "predicted_label": names.take(pa.array(found.probabilities.argmax(1), mask=abstains)),
        "probability": pa.array(found.probabilities.max(1), mask=abstains),
        "probabilities": pa.MapArray.from_arrays(
            np.append(0, np.cumsum(~abstains) * len(labels)).astype(np.int32),
            names.take(np.tile(np.arange(len(labels)), count - abstains.sum())),
            found.probabilities[~abstains].ravel(),
            mask=pa.array(abstains),
        ),
        "risk": pa.array(found.risk, mask=abstains),
        "needs_review": pa.array(found.needs_review),
        "abstain_reason": pa.array(found.abstain_reason, pa.string(), mask=~abstains),
        "word_count": pa.array(found.word_count),
        "familiarity": pa.array(found.familiarity),
    }


class Evaluation:
    """A screener on the corpus's test texts. Those with a label that it does not have are left out."""

    def __init__(self, screener: Screener, corpus: Output) -> None:
        place = {label_key(label): at for at, label in enumerate(screener.labels)}
        test = corpus.read(LABELLED_TEXTS).filter(pc.field("split") == "test").to_pylist()
        self.screener, self.rows = screener, [row for row in test if label_key(row["label"]) in place]
        self.truth = np.array([place[label_key(row["label"])] for row in self.rows], int)
        self.screening = screener.screen([row["text"] for row in self.rows])
        self.counts = confusion(self.truth, self.screening.probabilities.argmax(1), len(screener.labels))

    def figures(
        self, breakdowns: Sequence[str] = ("all", "label", "source", "length", "language")
    ) -> list[Row]:
        """Rows of marts.condition_metrics."""
        groups = np.array([row["family_id"] for row in self.rows])
        parts = {("all", "all"): np.ones(len(groups), bool)}
        parts |= {("label", label): self.truth == at for at, label in enumerate(self.screener.labels)}
        parts |= slices([row["text"] for row in self.rows], [row["source_ids"] for row in self.rows])
        rows = []
        for (breakdown, part), inside in parts.items():
            if breakdown not in breakdowns or not inside.any():
                continue
            if breakdown == "label":
                estimates = of_label(self.screening, self.truth, self.screener.labels.index(part))
            else:
                some = Screening(*(column[inside] for column in self.screening))
                estimates = overall(some, self.truth[inside], groups[inside], self.screener.is_risk)
            rows += figure_rows(breakdown, part, int(inside.sum()), estimates)
        return rows

    def confusion(self) -> list[Row]:
        """Rows of marts.condition_confusion."""
        labels = self.screener.labels
        return [
            {"label": labels[true], "predicted_label": labels[named], "texts": int(count)}
            for (true, named), count in np.ndenumerate(self.counts)
        ]


def headline(figures: list[Row]) -> dict[str, Estimate]:
    """The overall figures and each label's, under names that MLflow accepts."""
    estimates = {}
    for row in figures:
        if row["breakdown"] in ("all", "label"):
            label = f".{_plain(row['part'])}" if row["breakdown"] == "label" else ""
            estimates[row["metric"] + label] = row["value"], row["low"], row["high"]
    return estimates


def _plain(label: str) -> str:
    return "".join(c if c.isalnum() or c in "_-" else f"_{ord(c):x}" for c in label_key(label))
