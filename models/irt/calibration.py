"""1PL, 2PL and 3PL calibration by marginal likelihood, with standard errors."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from models.irt.ascent import Ascent, Chart, Linear, ascend
from models.irt.free_parameters import FreeParameters, Model
from models.irt.items import ItemParameters
from models.irt.likelihood import MAX_COUPLED_ITEMS, information, information_if_known, value_and_gradient
from models.irt.posterior import ResponseMatrix
from models.irt.scales import AbilityGrid
from models.irt.sparse_responses import SparseResponses

REACH = 5.5  # of the grid, in standard deviations
# A large sample is approached through random subsets, each this many times the last.
FIRST_SUBSET, SUBSET_GROWTH = 4_000, 8
# The information matrix is estimated on at most this many students, and scaled up.
INFORMATION_STUDENTS = 65_536
# Up to this many students, errors come from the observed information and not the cross-product.
FEW_STUDENTS = 10_000
SPARSE = 0.2  # the share of cells answered, below which a large bank is walked answer by answer


@dataclass(frozen=True)
class Calibration:
    model: Model
    students: int
    params: ItemParameters  # NaN for an item that nobody answered
    errors: ItemParameters  # standard errors; NaN for what was not estimated
    mean: float  # of ability in this population: 0 and 1 unless anchors set the scale
    spread: float
    log_likelihood: float
    converged: bool
    remaining_gain: float  # log-likelihood that another Newton step would add
    steps: int  # on all the students

    def grid(self, correct: np.ndarray) -> AbilityGrid:
        return AbilityGrid.normal(points_for(correct), REACH, self.mean, self.spread)


def points_for(correct: np.ndarray) -> int:
    """Enough for steps no wider than the students' posteriors, which narrow as tests lengthen."""
    return 96 if correct.shape[1] > 60 and (correct >= 0).sum(axis=1).max(initial=0) > 60 else 48


def calibrate(
    correct: np.ndarray,
    model: Model = "3PL",
    *,
    anchors: ItemParameters | None = None,
    max_steps: int = 300,
    seed: int = 0,
) -> Calibration:
    """`correct` is int8 (students, items): 1 right, 0 wrong, -1 not presented.

    Items with a curve in `anchors` keep it and set the scale. The seed only picks the warm-up subsets.
    """
    students, items = correct.shape
    answers, grid = ResponseMatrix(correct), AbilityGrid.normal(points_for(correct), REACH)
    rng = np.random.default_rng(seed)
    order = rng.choice(students, min(students, max(students // SUBSET_GROWTH, INFORMATION_STUDENTS)), False)
    right, wrong = answers.totals()
    anchors = ItemParameters.unknown(items) if anchors is None else anchors.where(right + wrong > 0)
    free = FreeParameters(model, right, wrong, anchors)

    is_sparse = items > MAX_COUPLED_ITEMS and (right + wrong).sum() < SPARSE * correct.size

    def sampled_information(
        point: np.ndarray, size: int, used: int, observed: bool = False
    ) -> sparse.csr_array:
        used = min(size, used, INFORMATION_STUDENTS)
        some = answers if used == students else ResponseMatrix(correct[order[:used]])
        return information(some, free.items(point), grid, observed=observed) * (size / used)

    def climb(some: ResponseMatrix | SparseResponses, point: np.ndarray, tolerance: float) -> Ascent:
        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = value_and_gradient(some, free.items(point), grid)
            prior, prior_gradient = free.log_prior(point)
            return value + prior, free.map.T @ gradient.T.ravel() + prior_gradient

        def survey(point: np.ndarray) -> tuple[Linear, Chart]:
            if isinstance(some, SparseResponses):
                matrix = information_if_known(some, free.items(point), grid)
            else:
                matrix = sampled_information(point, some.students, max(FEW_STUDENTS, some.students // 4))
            return free.inverse(matrix), free.chart(point, some.students, grid)

        noise = 1e-5 * some.students * max(1, (right + wrong).sum() / students / 50)
        return ascend(objective, survey, point, tolerance=tolerance, noise=noise, max_steps=max_steps)

    point = free.start
    sizes = [students // SUBSET_GROWTH**power for power in range(4, 0, -1)]
    for size in (size for size in sizes if size >= FIRST_SUBSET and not is_sparse):
        point = climb(ResponseMatrix(correct[order[:size]]), point, tolerance=1.0).point
    # A gain of g left means that no parameter is over sqrt(2 g) standard errors from the optimum.
    tolerance = max(min(4e-7 * items**2, 0.2), 2e-8 * students)
    top = climb(SparseResponses(correct) if is_sparse else answers, point, tolerance)

    params, derivatives = free.report(top.point)
    matrix = sampled_information(top.point, students, students, observed=students <= FEW_STUDENTS)
    variances = _variances(free.inverse(matrix), derivatives)
    errors = ItemParameters(*np.sqrt(np.where(variances > 0, variances, np.nan)).reshape(3, items))
    answered = right + wrong > 0
    return Calibration(
        model,
        students,
        params.where(answered),
        errors.where(answered & ~anchors.known),
        *free.population(top.point),
        log_likelihood=top.value - free.log_prior(top.point)[0],
        converged=top.remaining < tolerance,
        remaining_gain=top.remaining,
        steps=top.steps,
    )


def _variances(solve: Linear, derivatives: sparse.csr_array) -> np.ndarray:
    """The delta method, a few hundred quantities at a time so that a large bank fits in memory."""
    chunks = (derivatives[start : start + 512].toarray().T for start in range(0, derivatives.shape[0], 512))
    return np.concatenate([(chunk * solve(chunk)).sum(axis=0) for chunk in chunks])
