"""An assessment's answers as the machine takes them."""

from collections.abc import Sequence
from statistics import mode

import numpy as np

from tasks.exams.measurement.abilities import read_theta
from warehouse.responses.assessment import Assessment
from warehouse.responses.blocks import NOT_PRESENTED, Block
from warehouse.store.outputs import Output

# A sample of a test with thousands of items is cut to about this many cells.
MAX_CELLS = 30_000_000
HELD_OUT_ONE_IN = 5


def in_regular_booklets(assessment: Assessment) -> np.ndarray:
    """(items,). Not so for other sittings' items, or those that only adapted booklets hold."""
    items = assessment.items
    is_regular = (items.sitting == 0) & (assessment.kind == "enem")
    for area in np.unique(items.area[is_regular]):
        theirs = is_regular & (items.area == area)
        is_regular[theirs] = items.colour[theirs] == mode(items.colour[theirs])
    return is_regular


def marked_answers(
    assessment: Assessment, block: Block, theta: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The block's `correct`, less the sheets that say nothing of ability, and which (students, areas) do not.

    Those are blank sheets, and a mock exam's that got no `theta` since they are of another colour.
    """
    correct, is_aside = block.correct, block.blank
    if assessment.kind == "mock" and theta is not None:
        is_aside = is_aside | (block.sat & np.isnan(theta))
    for area in np.flatnonzero(is_aside.any(axis=0)).tolist():
        correct[is_aside[:, area], block.columns(assessment.items, area)] = NOT_PRESENTED
    return correct, is_aside


def draw_sample(
    assessment: Assessment, size: int, scores: Sequence[Output]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Answers (students, items), to the regular sitting if there is one; the items; and who is held out.

    A hash of the id decides who is, so nobody changes sides when students are added.
    """
    is_regular = in_regular_booklets(assessment)
    block = assessment.sample(min(size, MAX_CELLS // (int(is_regular.sum()) or len(is_regular))))
    theta = None
    if assessment.kind == "mock":
        theta = np.fmax.reduce(
            [read_theta(each, len(assessment.areas))(block.student_key) for each in scores]
        )
    correct, _ = marked_answers(assessment, block, theta)
    columns = (correct >= 0).any(axis=0)
    if (columns & is_regular[block.items]).any():
        columns &= is_regular[block.items]
    rows = (correct[:, columns] >= 0).any(axis=1)
    return correct[np.ix_(rows, columns)], block.items[columns], block.draw[rows] % HELD_OUT_ONE_IN == 0
