"""The concern model as MLflow serves it, and its figures on texts that it never saw."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from models.concerns.examples import PERSONAL, PLAIN, SCHOOLWORK, examples
from models.concerns.model import ConcernModel, Reading
from models.concerns.passages import quote
from models.concerns.training import CorpusText
from models.conditions.slices import slices
from models.estimates import Estimate, share_estimate
from tasks.conditions.encoder_files import open_encoder, recall_examples
from tasks.conditions.figures import Row, figure_rows
from tasks.conditions.served import headline
from warehouse.schema.conditions import NOTICE
from warehouse.store.outputs import Output

SHIPPED = "the shipped examples"


class ServedConcernModel:
    def __init__(self, folder: Path) -> None:
        self.model = ConcernModel.load(folder)
        self.encoder = open_encoder(self.model.encoder_checksum)

    def read(self, texts: Sequence[str]) -> Reading:
        return self.model.read(texts, self.encoder)

    def columns(self, texts: Sequence[str]) -> dict[str, pa.Array]:
        """A text that it cannot read gets no score, unless it worries even so."""
        found = self.read(texts)
        has_none = found.concern == ""
        passages = [
            quote(t, s) if c else None for t, s, c in zip(texts, found.spans, found.concern, strict=True)
        ]
        return {
            "concern": pa.array(found.concern, pa.string(), mask=has_none),
            "passage": pa.array(passages, pa.string()),
            "concern_score": pa.array(found.score, pa.float32(), mask=has_none & ~found.is_read),
            "is_imminent": pa.array(found.is_imminent),
            "is_calm": pa.array(found.is_calm),
        }

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """From a column `text`."""
        answer = pa.table(self.columns(frame["text"].fillna("").tolist())).drop_columns("is_calm").to_pandas()
        return answer.assign(notice=NOTICE).set_axis(frame.index)

    def evaluate(self, outputs: Sequence[Output]) -> dict[str, Estimate]:
        return headline(self.figures(()))

    def figures(self, corpus: Sequence[CorpusText]) -> list[Row]:
        """Of the model alone, on the shipped test texts and these. Only `source` counts the corpus's."""
        recall_examples(self.encoder)
        shipped = examples("test")
        test = [each.text for each in shipped] + [each.text for each in corpus]
        found = self.read(test)
        genre = np.array([each.genre for each in shipped] + [PERSONAL] * len(corpus))
        concern = np.array([each.label.concern or "" for each in shipped] + [""] * len(corpus))
        is_imminent = np.array([each.label.is_imminent for each in shipped] + [False] * len(corpus))
        is_worrying = np.append(concern[: len(shipped)] != "", [each.is_risk for each in corpus]).astype(bool)
        is_flagged = found.concern != ""
        measures = {
            "recall": (is_flagged, is_worrying & (genre == PERSONAL)),
            "harmless_flagged": (is_flagged, ~is_worrying & (genre == PERSONAL)),
            "essays_flagged": (is_flagged, genre == SCHOOLWORK),
            "plain_statements_flagged": (is_flagged, genre == PLAIN),
            "concern_named_rightly": (found.concern == concern, is_flagged & (concern != "")),
            "imminent_danger_found": (found.is_imminent, is_imminent),
        }
        parts = slices(test, [[SHIPPED]] * len(shipped) + [each.sources for each in corpus])
        rows = []
        for (breakdown, part), inside in {("all", "all"): np.ones(len(test), bool), **parts}.items():
            inside = inside if breakdown == "source" else inside & parts["source", SHIPPED]
            estimates = {
                metric: share_estimate(hits[inside & among])
                for metric, (hits, among) in measures.items()
                if (inside & among).any()
            }
            rows += figure_rows(breakdown, part, int(inside.sum()), estimates)
        return rows
