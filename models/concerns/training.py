"""Train the concern model on the shipped examples and a sample of a corpus. No test text is given."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from models.concerns.encoder import SentenceEncoder
from models.concerns.examples import SCHOOLWORK, examples
from models.concerns.fitting import UNNAMED, Targets, fit_head
from models.concerns.head import FOLDS
from models.concerns.labels import CONCERNS
from models.concerns.model import ConcernModel, Passages
from models.conditions.calibration import promised_threshold, recall_threshold
from models.conditions.slices import slices

RECALL = 0.88
CORPUS_WEIGHT, SCHOOLWORK_WEIGHT = 3.0, 2.0  # of harmless texts: real ones differ most from the examples


class CorpusText(NamedTuple):
    text: str
    risk_label: str | None
    sources: Sequence[str]

    @property
    def is_risk(self) -> bool:
        return self.risk_label is not None


def train(
    corpus: Sequence[CorpusText], encoder: SentenceEncoder, checksum: str, risk_recall: float, seed: int
) -> ConcernModel:
    """Its threshold promises RECALL in each slice of the worrying texts, and `calm` the `risk_recall`."""
    shipped = examples("train")
    rows = [
        (
            label.concern is not None,
            label.is_imminent,
            CONCERNS.index(label.concern) if label.concern else UNNAMED,
            SCHOOLWORK_WEIGHT if genre == SCHOOLWORK else 1.0,
        )
        for _, label, _, genre in shipped
    ]
    rows += [(each.is_risk, False, UNNAMED, 1.0 if each.is_risk else CORPUS_WEIGHT) for each in corpus]
    texts = [each.text for each in shipped] + [each.text for each in corpus]
    targets = Targets._make([*map(np.array, zip(*rows, strict=True)), np.arange(len(texts)) % FOLDS])
    passages = Passages.of(texts)
    head, held_out = fit_head(texts, passages, encoder.embed(passages.words), targets, seed)
    scores = passages.highest(passages.scores(held_out))
    # A corpus counts by its files alone: its lengths and languages would drown the examples' own.
    parts = [np.pad(inside, (0, len(corpus))) for inside in slices(texts[: len(shipped)], []).values()]
    for source in {source for each in corpus for source in each.sources}:
        parts.append(np.pad([source in each.sources for each in corpus], (len(shipped), 0)))
    threshold = promised_threshold(scores, (inside & targets.is_worrying for inside in parts), RECALL)
    labels, of_corpus = np.array([each.risk_label or "" for each in corpus]), scores[len(shipped) :]
    calm = {
        label: min(threshold, recall_threshold(of_corpus[labels == label], risk_recall))
        for label in sorted({each.risk_label for each in corpus if each.risk_label})
    }
    return ConcernModel(head, threshold, calm, checksum)


@cache
def example_passages() -> list[str]:
    return sorted({*Passages.of([each.text for each in (*examples("train"), *examples("test"))]).words})
