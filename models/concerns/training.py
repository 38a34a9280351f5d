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
from models.conditions.slices import slice_recall, slices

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
    """Its threshold promises RECALL in each slice of the worrying examples."""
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
    own, of_corpus = scores[: len(shipped)], scores[len(shipped) :]
    is_worrying, is_risk = np.split(targets.is_worrying, [len(shipped)])
    parts = (inside & is_worrying for inside in slices(texts[: len(shipped)], []).values())
    threshold, calm_below = promised_threshold(own, parts, RECALL), {}
    labels = np.array([each.risk_label or "" for each in corpus])
    risk_labels = sorted({*labels.tolist()} - {""})
    if corpus:
        # The condition model makes a corpus's full promise. Here it would lower every pupil's threshold.
        found = slices(texts[len(shipped) :], [each.sources for each in corpus])
        files = (inside & is_risk for (breakdown, _), inside in found.items() if breakdown == "source")
        threshold = min(threshold, promised_threshold(of_corpus, files, slice_recall(RECALL)))
        for (breakdown, language), inside in found.items():
            by_label = [of_corpus[inside & (labels == label)] for label in risk_labels]
            if breakdown == "language" and (inside & is_risk).any():
                lowest = min(recall_threshold(each, risk_recall) for each in by_label if len(each))
                calm_below[language] = min(threshold, lowest)
    return ConcernModel(head, threshold, risk_labels, calm_below, checksum)


@cache
def example_passages() -> list[str]:
    return sorted({*Passages.of([each.text for each in (*examples("train"), *examples("test"))]).words})
