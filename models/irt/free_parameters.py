"""Which item parameters are free, shared or anchored, and their priors."""

from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import expit, logit

from models.irt.ascent import Chart, Linear
from models.irt.items import ItemParameters
from models.irt.scales import AbilityGrid

Model = Literal["1PL", "2PL", "3PL"]

# Normal priors on slope, intercept and logit of c: means, then standard deviations.
PRIOR_3PL = np.array([1.5, 0.0, -1.5]), np.array([4.0, 15.0, 1.0])
PRIOR_1PL_2PL = np.array([1.0, 0.0, 0.0]), np.array([0.5, 2.0, 1.0])
# The latter widens, up to tenfold, as an item's rarer outcome passes 10 answers or the item 200, so that
# thin data is shrunk and ample data gives the maximum-likelihood estimate.
THIN_OUTCOME, THIN_ITEM, WIDEST = 10, 200, 10
# With anchors: the population's standard deviation and mean on their scale.
PRIOR_POPULATION = np.array([1.0, 0.0]), np.array([0.3, 3.0])


class FreeParameters:
    """A linear map from the free numbers to (items, 3) slopes, intercepts and logits of c.

    Abilities are standard normal throughout. An anchor (A, B) on a population N(mean, spread²) then has
    slope A spread and intercept A (mean - B), so spread and mean are just the last two free numbers.
    """

    def __init__(self, model: Model, right: np.ndarray, wrong: np.ndarray, anchors: ItemParameters) -> None:
        """`right` and `wrong` count each item's answers. `anchors` is NaN for the items to estimate."""
        items = len(right)
        self.anchors, self.anchored = anchors, bool(anchors.known.any())
        fixed, free = np.flatnonzero(anchors.known), np.flatnonzero(~anchors.known)
        self.model, self.share = model, (right + wrong)[free] / max((right + wrong).max(), 1)
        mean, sd = PRIOR_3PL if model == "3PL" else PRIOR_1PL_2PL
        width = np.ones(len(free))
        if model != "3PL":
            width = np.maximum(np.minimum(right, wrong) / THIN_OUTCOME, (right + wrong) / THIN_ITEM)
            width = width[free].clip(1, WIDEST)
        floor = expit(mean[2]) if model == "3PL" else 0.0
        above_floor = ((right[free] + 1) / (right + wrong + 2)[free] - floor) / (1 - floor)
        # Averaging a logistic curve over a normal population flattens it by about this factor.
        intercept = logit(np.clip(above_floor, 0.02, 0.999)) * np.sqrt(1 + mean[0] ** 2 / 3)

        def own(kind: int) -> sparse.csc_array:
            return sparse.eye_array(3 * items, format="csc")[:, kind * items + free]

        # Each group of free numbers: its columns of the map, start, prior mean and prior deviation.
        groups = []
        if model != "1PL":
            groups.append((own(0), mean[0], mean[0], sd[0] * width))
        elif len(free):
            shared = sparse.csc_array(own(0).sum(axis=1)[:, None])
            groups.append((shared, mean[0], mean[0], sd[0] * np.median(width)))
        groups.append((own(1), intercept, mean[1], sd[1] * width))
        if model == "3PL":
            groups.append((own(2), mean[2], mean[2], sd[2]))
        self.offset = np.zeros((3, items))
        self.offset[2] = 0.0 if model == "3PL" else -np.inf
        if self.anchored:
            population = np.zeros((3, items, 2))
            population[0, fixed, 0] = population[1, fixed, 1] = anchors.a[fixed]
            self.offset[1:, fixed] = -anchors.a[fixed] * anchors.b[fixed], logit(anchors.c[fixed])
            groups.append(
                (sparse.csc_array(population.reshape(-1, 2)), PRIOR_POPULATION[0], *PRIOR_POPULATION)
            )
        self.map = sparse.hstack([group[0] for group in groups], format="csr")
        self.start, self.prior_mean, self.prior_sd = (
            np.concatenate([np.broadcast_to(group[part], group[0].shape[1]) for group in groups])
            for part in (1, 2, 3)
        )

    def items(self, point: np.ndarray) -> np.ndarray:
        """(free,) -> (items, 3)."""
        return (self.offset + (self.map @ point).reshape(3, -1)).T

    def log_prior(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Up to a constant, with its gradient."""
        z = (point - self.prior_mean) / self.prior_sd
        return -0.5 * float(z @ z), -z / self.prior_sd

    def inverse(self, information: sparse.csr_array) -> Linear:
        """From the items' information matrix, the inverse of the free numbers', priors included."""
        prior = sparse.diags_array(self.prior_sd**-2.0)
        return splu(sparse.csc_array(self.map.T @ information @ self.map + prior)).solve

    def chart(self, base: np.ndarray, students: int, grid: AbilityGrid) -> Chart:
        """Coordinates around `base` in which an item's curve, rather than its parameters, moves linearly.

        The likelihood of a hard 3PL item is a narrow, bent ridge, which a straight step in its
        parameters leaves at once. These coordinates straighten it, for a fifth of the passes.
        """
        if self.model != "3PL" or not len(self.share):
            return lambda offset: (base + offset, lambda gradient: gradient)
        own = np.arange(3 * len(self.share)).reshape(3, -1).T
        chance, tangent = _chance_and_tangent(base[own], grid.theta)
        weight = students * self.share[:, None] * np.exp(grid.log_prior) / (chance * (1 - chance) + 1e-9)
        measure = (tangent * weight[..., None]).mT
        prior = np.diag(PRIOR_3PL[1] ** -2.0)
        metric = measure @ tangent + prior

        def move(offset: np.ndarray) -> tuple[np.ndarray, Linear] | None:
            point, target = base + offset, np.matvec(metric, offset[own])
            for _ in range(12):
                new_chance, new_tangent = _chance_and_tangent(point[own], grid.theta)
                slope = measure @ new_tangent + prior
                miss = target - np.matvec(measure, new_chance - chance) - (point - base)[own] @ prior
                correction = np.linalg.solve(slope, miss[..., None])[..., 0]
                point[own] += np.clip(correction, -1, 1)
                if np.abs(correction).max() < 1e-3:  # so the next would be about 1e-6
                    break
            else:
                return None

            def pull(gradient: np.ndarray) -> np.ndarray:
                pulled = gradient.copy()
                pulled[own] = np.vecmat(gradient[own], np.linalg.solve(slope, metric))
                return pulled

            return point, pull

        return move

    def population(self, point: np.ndarray) -> tuple[float, float]:
        """Mean and standard deviation of ability on the reported scale."""
        return (float(point[-1]), float(point[-2])) if self.anchored else (0.0, 1.0)

    def report(self, point: np.ndarray) -> tuple[ItemParameters, sparse.csr_array]:
        """The curves on the reported scale, and the derivatives of a, b and c: (3 items, free)."""
        slope, intercept, guessing = self.items(point).T
        mean, spread = self.population(point)
        params = ItemParameters(slope / spread, mean - spread * intercept / slope, expit(guessing))
        diagonal = sparse.diags_array
        by_item = sparse.block_array([
            [diagonal(np.full_like(slope, 1 / spread)), None, None],
            [diagonal(spread * intercept / slope**2), diagonal(-spread / slope), None],
            [None, None, diagonal(params.c * (1 - params.c))],
        ])  # fmt: skip
        derivatives = by_item @ self.map
        if self.anchored:
            direct = np.zeros((3, len(slope), 2))
            direct[0, :, 0], direct[1, :, 0], direct[1, :, 1] = -slope / spread**2, -intercept / slope, 1
            padding = sparse.csr_array((3 * len(slope), len(point) - 2))
            derivatives = derivatives + sparse.hstack([padding, sparse.csr_array(direct.reshape(-1, 2))])
        return params, sparse.csr_array(derivatives)


def _chance_and_tangent(coefficients: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(items, 3) -> the curves, (items, points), and their derivatives, (items, points, 3)."""
    slope, intercept, guessing = coefficients.T[..., None]
    rising, floor = expit(slope * theta + intercept), expit(guessing)
    wrong = (1 - floor) * (1 - rising)
    return 1 - wrong, np.stack([wrong * rising * theta, wrong * rising, wrong * floor], axis=-1)
