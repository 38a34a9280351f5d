"""The sample of one area, split into sittings: different populations, with different items."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from warehouse.responses.assessment import Assessment
from warehouse.responses.blocks import Block

# However rare a booklet is, the sample takes this many of its sheets: enough to repair it alone.
PER_BOOKLET = 1200
# A sitting with this many students in the plain sample does without those extra ones, who would skew it.
ENOUGH = 5000


@dataclass(frozen=True)
class Sitting:
    area: int
    number: int
    everyone: Block  # in the order of the draws, without blank sheets, over the items that they saw
    fair: Block  # those of them who stand for the population


def sample_sittings(
    assessment: Assessment, area: int, size: int, *, chosen: bool, leave_out: Sequence[int] = ()
) -> Iterator[Sitting]:
    """`leave_out` holds student keys."""
    if not assessment.students:
        return
    extra = PER_BOOKLET if assessment.booklets and assessment.students > size else 0
    block = assessment.sample(size, area=assessment.areas[area], chosen=chosen, per_booklet=extra)
    usable = ~block.blank[:, area] & ~np.isin(block.student_key, leave_out)
    sitting = sitting_of(assessment, block.booklet[:, area])
    for number in np.unique(sitting[usable]):
        rows = np.flatnonzero(usable & (sitting == number))
        everyone = _over_items_seen(block.rows(rows))
        plain = int((rows < size).sum())
        yield Sitting(
            area, int(number), everyone, everyone.rows(slice(plain)) if plain >= ENOUGH else everyone
        )


def sitting_of(assessment: Assessment, booklet: np.ndarray) -> np.ndarray:
    """0 where there are no booklets."""
    return np.array([*(max(each.sitting, 0) for each in assessment.booklets), 0])[booklet]


def _over_items_seen(block: Block) -> Block:
    cells = block.correct if block.chosen is None else np.maximum(block.correct, block.chosen)
    seen = cells.max(axis=0) >= 0
    chosen = None if block.chosen is None else block.chosen.compress(seen, axis=1)
    return replace(
        block, items=block.items[seen], correct=block.correct.compress(seen, axis=1), chosen=chosen
    )
