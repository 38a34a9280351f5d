"""The IRT model as MLflow serves it: it scores new students without refitting."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from models.estimates import Estimate, mean_estimate
from models.irt.baseline import baseline_log_likelihood, item_means
from models.irt.scales import agrees
from models.irt.scoring import estimate_abilities
from tasks.exams.measurement.model import IrtModel
from tasks.exams.measurement.scorer import AreaScorer
from tasks.registry.pyfunc import output_holding
from warehouse.responses.assessment import MANIFEST, Assessment
from warehouse.schema.exams.sheets import BLANK, LANGUAGES, SHEET_OPTIONS
from warehouse.store.outputs import Output

# Input columns that may be left out, each with an example. All but the first describe a whole sheet.
# The code is text because MLflow takes no integer column with an empty cell.
OPTIONAL = {"answer": "A", "booklet_code": "1", "language": LANGUAGES[0], "official_score": 500.0}


class ServedIrtModel:
    def __init__(self, folder: Path) -> None:
        self.model = IrtModel.load(folder)

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Rows of student_id, item_id and correct (0 or 1) -> a score and score_se per student and area."""
        areas = frame["item_id"].map({item_id: row["area"] for item_id, row in self.model.items.items()})
        if areas.isna().any():
            raise ValueError(f"{frame['item_id'][areas.isna()].nunique()} item ids are not in this model")
        if not frame["correct"].isin([0, 1]).all() or frame.duplicated(["student_id", "item_id"]).any():
            raise ValueError("give one row for a student and item, with correct as 0 or 1")
        frame = frame.reindex(columns=["student_id", "item_id", "correct", *OPTIONAL])
        scored = [self._score(str(area), answers) for area, answers in frame.groupby(areas)]
        return pd.concat(scored, ignore_index=True)

    def evaluate(self, outputs: Sequence[Output]) -> dict[str, Estimate]:
        """On the 2,000 lowest draws of each area, which a large assessment keeps out of its calibration."""
        assessment = Assessment(output_holding(outputs, MANIFEST).path)
        assessment = assessment.with_keys(self.model.keys(assessment))
        values: dict[str, list[float]] = defaultdict(list)
        for index, area in enumerate(assessment.areas):
            block = assessment.sample(2000, area=area)
            block, scale = block.rows(~block.blank[:, index]), self.model.scales[area]
            correct, params = block.correct, self.model.params(assessment.items.item_id[block.items])
            abilities, official = estimate_abilities(correct, params, scale.grid), block.official[:, index]
            baseline = baseline_log_likelihood(correct, item_means(correct), params.known)
            answers = (correct[:, params.known] >= 0).sum(axis=1).clip(1)
            is_reproduced = agrees(scale.scale.score(abilities.theta), official)
            values["log_loss"].extend(-abilities.log_likelihood / answers)
            values["item_mean_log_loss"].extend(-baseline / answers)
            values["share_reproduced"].extend(is_reproduced[official > 0])
        return {name: mean_estimate(np.array(each)) for name, each in values.items() if each}

    def example(self) -> pd.DataFrame:
        """Two invented students. The second's empty cells make those columns optional in the signature."""
        items = list(self.model.items)[:5]
        plain = pd.DataFrame({"item_id": items, "correct": np.arange(len(items)) % 2})
        booklet = self.model.booklets[0] if self.model.booklets else {}
        given = OPTIONAL | {name: str(booklet[name]) for name in OPTIONAL if booklet.get(name)}
        both = [plain.assign(student_id="described", **given), plain.assign(student_id="example")]
        return pd.concat(both, ignore_index=True)

    def _score(self, area: str, answers: pd.DataFrame) -> pd.DataFrame:
        # In the assessment's order, so that sums round as they do for the tables.
        known = pd.Index(list(self.model.items))
        ids = known[known.isin(answers["item_id"])]
        row, students = pd.factorize(answers["student_id"])
        column = ids.get_indexer(answers["item_id"])
        correct, chosen = np.full((2, len(students), len(ids)), -1, np.int8)
        correct[row, column] = answers["correct"]
        chosen[row, column] = pd.Index(SHEET_OPTIONS).get_indexer(answers["answer"])
        blank = np.bincount(row, answers["answer"].ne(BLANK).to_numpy(bool, na_value=True)) == 0

        sheets = answers.groupby(row)[["booklet_code", "language", "official_score"]].first()
        booklets = [(b["booklet_code"], b["language"]) for b in self.model.booklets if b["area"] == area]
        place = {(str(code), language): index for index, (code, language) in enumerate(booklets)}
        named = zip(sheets["booklet_code"], sheets["language"], strict=True)
        booklet = np.array([place.get(each, place.get((each[0], None), -1)) for each in named])
        if booklets and (sheets["booklet_code"].notna() & (booklet < 0)).any():
            raise ValueError(f"a booklet_code is not one of {area}'s, or needs a language: {LANGUAGES}")
        official = sheets["official_score"].to_numpy(float, na_value=np.nan)
        scorer = AreaScorer(self.model, area, ids.to_numpy(), booklets)
        scores = scorer.score(np.arange(len(ids)), correct, chosen, booklet, official, blank)
        score, se = np.where(scores.is_unscored, np.nan, scores.tenths), scores.se_tenths.astype(float)
        return pd.DataFrame({"student_id": students, "area": area, "score": score / 10, "score_se": se / 10})
