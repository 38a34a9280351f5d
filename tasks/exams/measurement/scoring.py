"""Score one shard from the champion, and count what the audit and skill mastery need."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from models.irt.groups import skill_totals
from models.irt.scoring import agrees, estimate_abilities
from models.score_audit.residuals import ScoringKey
from tasks.exams.measurement.audit import as_letters, language_of, scoring_key
from tasks.exams.measurement.served import MeasurementModel
from tasks.exams.measurement.sittings import sitting_of
from warehouse.exams.assessment import Assessment, Shard
from warehouse.exams.diagnostic_tables import MASTERY_GROUPS
from warehouse.exams.measurement_tables import STATUSES
from warehouse.exams.parts import Block

STATUS = {name: np.int8(code) for code, name in enumerate(STATUSES)}


@dataclass(frozen=True)
class Scored:
    """One block of one area."""

    scores: pa.Table  # rows of storage.scores
    audit: np.ndarray  # (booklets, 3): sheets with an official score, those reproduced, those withheld
    mastery: pa.Table  # students, answers and right answers by sitting, group and skill


class AreaScorer:
    def __init__(self, assessment: Assessment, model: MeasurementModel, area: int) -> None:
        self.assessment, self.area = assessment.with_keys(model.keys(assessment)), area
        ids, name = assessment.items.item_id, assessment.areas[area]
        self.scale, self.params, self.statuses = model.scales[name], model.params(ids), model.statuses(ids)
        audited = {
            (row["booklet_code"], row["language"]): row for row in model.booklets if row["area"] == name
        }
        rows = [audited.get((each.code, language_of(each)), {}) for each in assessment.booklets]
        self.is_unsound = np.array([*(not row.get("is_sound", True) for row in rows), False])
        # The booklets that have curves or keys of their own.
        self.own_scoring = {}
        for index, row in enumerate(rows):
            if row.get("items"):
                items = [model.items[item_id] | row["items"].get(item_id, {}) for item_id in ids]
                self.own_scoring[index] = scoring_key(items)

    def score(self, shard: Shard, refused: dict[int, int]) -> Iterator[Scored]:
        """`refused` gives the status of students, by key, whose sheets of this area must not be scored."""
        name = self.assessment.areas[self.area]
        for block in self.assessment.blocks(shard, area=name, chosen=bool(self.own_scoring)):
            yield self._score(block, refused)

    def _score(self, block: Block, refused: dict[int, int]) -> Scored:
        booklet, official, blank = (
            each[:, self.area] for each in (block.booklet, block.official, block.blank)
        )
        correct, grid = block.correct, self.scale.grid
        abilities = estimate_abilities(correct, self.params[block.items], grid)
        theta, se, fit = abilities.theta, abilities.se, abilities.person_fit
        for index, scoring in self.own_scoring.items():
            if (rows := np.flatnonzero(booklet == index)).size and block.chosen is not None:
                correct[rows] = ScoringKey(scoring.params, scoring.key[block.items]).mark(
                    as_letters(block.chosen[rows])
                )
                own = estimate_abilities(correct[rows], scoring.params[block.items], grid)
                theta[rows], se[rows], fit[rows] = own.theta, own.se, own.person_fit
        score = self.scale.scale.score(theta)

        status = self._standing(block)
        from_inep = (status != STATUS["calibrated"]) & (status != STATUS["shrunken"])
        status[self.is_unsound[booklet] & from_inep] = STATUS["withheld"]
        has_official, is_reproduced = ~np.isnan(official), agrees(score, official)
        status[has_official & from_inep] = STATUS["withheld"]
        status[is_reproduced & from_inep] = STATUS["reproduced"]
        for code in set(refused.values()):
            status[np.isin(block.student_key, [key for key, each in refused.items() if each == code])] = code
        # A blank sheet gets a marker and not an ability: zero, or before 2014 the lowest score of the year.
        status[blank] = STATUS["blank"]
        is_unscored = (status == STATUS["withheld"]) | (status == STATUS["wrong colour"])
        score[is_unscored] = official[is_unscored]
        score[blank] = np.nan if self.assessment.kind == "own" else np.nan_to_num(official[blank])

        has_no_ability = is_unscored | blank
        tenths = np.rint(score * 10)
        scores = {
            "student_key": block.student_key,
            "area_index": np.full(len(block), self.area, np.int16),
            "status": status,
            "tenths": _integers(tenths, np.int32),
            "official_gap": _integers(np.rint(official * 10) - tenths, np.int32),
            "se_tenths": _integers(np.rint(se * (10 * self.scale.slope)).clip(1), np.int16, has_no_ability),
            "fit_tenths": _integers(np.rint(fit * 10).clip(-999, 999), np.int16, has_no_ability),
        }
        compared = has_official & ~blank
        counted = (compared, compared & is_reproduced, is_unscored)
        audit = [np.bincount(booklet[each] + 1, minlength=len(self.is_unsound))[1:] for each in counted]
        is_left_out = blank | (status == STATUS["wrong colour"])
        return Scored(pa.table(scores), np.column_stack(audit), self._mastery(block, is_left_out))

    def _standing(self, block: Block) -> np.ndarray:
        """(students,): that of the worst item presented to each."""
        statuses = self.statuses[block.items]
        status = np.full(len(block), statuses.min(), np.int8)
        for worse in np.unique(statuses)[1:]:
            status[block.correct[:, statuses == worse].max(axis=1) >= 0] = worse
        return status

    def _mastery(self, block: Block, is_left_out: np.ndarray) -> pa.Table:
        labels = self.assessment.groups
        codes = {name: block.groups[name] for name in MASTERY_GROUPS if name in labels}
        sitting = sitting_of(self.assessment, block.booklet[:, self.area])
        cell = sitting.astype(np.int64)
        for name, code in codes.items():
            cell = cell * (len(labels[name]) + 1) + code + 1
        cell[is_left_out] = -1
        encoded = pa.array(cell).dictionary_encode()
        group, cells = encoded.indices.to_numpy(), encoded.dictionary.to_numpy()
        member = np.empty(len(cells), np.intp)
        member[group] = np.arange(len(group))
        skills = pa.array(self.assessment.items.skill[block.items], pa.string()).dictionary_encode("encode")
        totals = skill_totals(block.correct, skills.indices.to_numpy(), group, len(cells))
        at, skill = np.nonzero((totals[0] > 0) & (cells >= 0)[:, None])
        groups = {name: pa.nulls(len(at), pa.string()) for name in MASTERY_GROUPS}
        for name, code in codes.items():
            groups[name] = pa.array([*labels[name], None], pa.string()).take(
                code[member[at]] % (len(labels[name]) + 1)
            )
        return pa.table(
            {
                "area": pa.repeat(self.assessment.areas[self.area], len(at)),
                "sitting": sitting[member[at]],
                "skill": skills.dictionary.take(skill),
                **groups,
                **dict(
                    zip(
                        ("students", "answers", "right_answers"),
                        totals[:, at, skill].astype(np.int64),
                        strict=True,
                    )
                ),
            }
        )


def _integers(values: np.ndarray, dtype: type, is_empty: np.ndarray | bool = False) -> pa.Array:
    is_empty = is_empty | np.isnan(values)
    return pa.array(np.where(is_empty, 0, values).astype(dtype), mask=is_empty)
