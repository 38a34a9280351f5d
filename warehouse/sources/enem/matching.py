"""Which booklet of the item file a sheet answers: by its code, else its key, else its official score."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from warehouse.schema.exams.sheets import SHEET_OPTIONS
from warehouse.sources.enem.booklets import Form, Paper, Papers, sheet_key
from warehouse.sources.enem.item_file import ANNULLED, Printed
from warehouse.sources.enem.layout import NEVER_SCORABLE

# With more differences than this, the two keys belong to different orders of the items.
MAX_KEY_DIFFERENCES = 8
# One sheet can get its official score from a wrong booklet by chance.
MIN_REPRODUCED = 3
# A year has about 200 codes. Far more forms than that are noise, and scoring each would take hours.
MAX_SCORED_FORMS = 500
SCORE_TOLERANCE = 0.11
_ORDINARY_COLOURS = ("Azul", "Amarela", "Branca", "Rosa", "Cinza", "Verde")

Scorer = Callable[[str, np.ndarray, np.ndarray], np.ndarray]
"""INEP's rule: an area, right answers (sheets, 45) and curves (45, 3), NaN for none -> scores (sheets,)."""

Sampler = Callable[[Form], tuple[np.ndarray, np.ndarray]]
"""Some of a form's sheets that have an official score: options (sheets, 45) and scores (sheets,)."""


def match_forms(
    papers: Papers, forms: Counter[Form], sample: Sampler, score: Scorer
) -> dict[Form, Paper | str]:
    """The paper that each form answers, or why it cannot be scored."""
    matcher = _Matcher(papers, sample, score, {form for form, _ in forms.most_common(MAX_SCORED_FORMS)})
    return {form: matcher.match(form) for form in forms}


@dataclass(frozen=True)
class _Matcher:
    papers: Papers
    sample: Sampler
    score: Scorer
    common: set[Form]

    def match(self, form: Form) -> Paper | str:
        area, code, language = form.area, form.code, form.language
        known, key = self.papers.rows, sheet_key(form)
        named = next((each for each in ((area, code, language), (area, code, -1)) if each in known), None)
        if named:
            paper = Paper._make(named)
            if paper in self.papers.faults:
                return self.papers.faults[paper]
            if key is None or _differences(key, known[paper]) <= MAX_KEY_DIFFERENCES:
                return paper
        elif code in NEVER_SCORABLE:
            return f"INEP published no items for booklet {code}"
        elif language < 0 and any(each.area == area and each.language >= 0 for each in known):
            return f"the {area} booklet needs a language, and TP_LINGUA is empty"

        if found := self._by_evidence(form, key):
            return found
        if named:
            return f"TX_GABARITO_{area} is not the key that the item file gives booklet {code}"
        unknown = (
            f"no item file describes booklet {code} of {area}"
            if isinstance(code, int)
            else f"CO_PROVA_{area} is not a number"
        )
        if key:
            return f"{unknown}, and no booklet in the item file has the key in TX_GABARITO_{area}"
        return f"{unknown}, and the row has no key in TX_GABARITO_{area} to find the booklet by"

    def _by_evidence(self, form: Form, key: str | None) -> Paper | None:
        sound = self.papers.sound
        possible = [each for each in sound if each.area == form.area and each.language in (form.language, -1)]
        if key:
            gaps = {each: _differences(key, sound[each]) for each in possible}
            nearest = min([*gaps.values(), MAX_KEY_DIFFERENCES])
            possible = [each for each in possible if gaps[each] == nearest]
        # An enlarged copy is the ordinary booklet again. An adapted one may swap items and keep the key.
        possible.sort(key=lambda each: (sound[each][0].colour not in _ORDINARY_COLOURS, each.code))
        distinct: dict[tuple, Paper] = {}
        for each in possible:
            distinct.setdefault(tuple((row.item_id, row.key, row.curve) for row in sound[each]), each)
        rivals = list(distinct.values())
        if form not in self.common or len(rivals) <= bool(key):
            return rivals[0] if key and rivals else None

        chosen, official = self.sample(form)
        reproduced = [self._reproduced(each, chosen, official) for each in rivals]
        is_shown = max(reproduced) >= max(MIN_REPRODUCED, len(official) / 2)
        return rivals[np.argmax(reproduced)] if key or is_shown else None

    def _reproduced(self, paper: Paper, chosen: np.ndarray, official: np.ndarray) -> int:
        if not len(official):
            return 0
        rows = self.papers.sound[paper]
        correct = chosen == [SHEET_OPTIONS.index(row.key) if row.key != ANNULLED else -1 for row in rows]
        curves = np.array([row.curve if row.curve and not row.is_abandoned else [np.nan] * 3 for row in rows])
        return int((np.abs(self.score(paper.area, correct, curves) - official) < SCORE_TOLERANCE).sum())


def _differences(key: str, rows: Sequence[Printed]) -> int:
    return sum(
        mark != row.key
        for mark, row in zip(key, rows, strict=True)
        if mark in "ABCDE" and row.key != ANNULLED
    )
