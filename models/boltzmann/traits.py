"""Naming the traits. The data fix only the space that they span, so the axes are a convention:

- an area's axis is the direction of its items' summed slopes, and is a trait named after the area;
- areas that the machine cannot tell apart share one trait, such as `CH+LC`;
- traits beyond those are at right angles to every area, strongest first: `other 1`, `other 2`;
- the overall trait lies along the sum of the areas' axes.

None of it depends on the frame in which the fit happened to end.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Axes whose matrix has a singular value below this are mixtures of one another.
DISTINCT = 0.1


@dataclass(frozen=True)
class Axes:
    """Unit vectors in the machine's frame, so each trait has mean 0 and spread 1 in the population."""

    names: tuple[str, ...]
    named: np.ndarray  # (traits, traits), a row for each name
    areas: np.ndarray  # (areas, traits)
    overall: np.ndarray  # (traits,)

    @property
    def correlations(self) -> np.ndarray:
        """(traits, traits), free of measurement error."""
        return self.named @ self.named.T

    @property
    def abilities(self) -> np.ndarray:
        """(areas, traits): where neighbours are sought, halfway between each area and the overall trait.

        On the area's own axis, weak students who guessed well in a hard area would pass for able in it.
        """
        return _unit(self.areas + self.overall)

    def loadings(self, slopes: np.ndarray) -> np.ndarray:
        """Slopes (items, traits) on the named traits, which give the same logits."""
        return slopes @ np.linalg.inv(self.named)


def name_traits(slopes: np.ndarray, area: np.ndarray, area_names: Sequence[str]) -> Axes:
    """`slopes` is (items, traits) and `area` (items,) indexes `area_names`."""
    traits = slopes.shape[1]
    totals = np.zeros((len(area_names), traits))
    np.add.at(totals, area, slopes)
    measured = np.flatnonzero(np.linalg.norm(totals, axis=1) > 1e-6)
    if not len(measured):
        totals[:, 0], measured = 1, np.arange(len(totals))
    overall = _unit(_unit(totals[measured]).sum(axis=0) + 1e-3 * _unit(totals[measured[0]]))
    areas = np.tile(overall, (len(totals), 1))
    areas[measured] = _unit(totals[measured])

    groups = [[int(each)] for each in measured]
    while True:
        axes = _unit(np.array([areas[group].sum(axis=0) for group in groups]))
        if len(groups) == 1 or (len(groups) <= traits and np.linalg.svd(axes)[1][-1] >= DISTINCT):
            break
        closeness = np.where(np.triu(np.ones((len(axes), len(axes)), bool), 1), axes @ axes.T, -2)
        kept, merged = np.unravel_index(closeness.argmax(), closeness.shape)
        groups[kept] = sorted(groups[kept] + groups.pop(merged))
    if len(groups) == 1:
        axes = overall[None]

    rest = np.linalg.svd(axes)[2][len(axes) :]
    if len(rest):
        rest = np.linalg.eigh(rest @ slopes.T @ slopes @ rest.T)[1].T[::-1] @ rest
        rest *= np.where(((slopes @ rest.T) ** 3).sum(axis=0) < 0, -1, 1)[:, None]
    names = ["+".join(area_names[each] for each in group) for group in groups]
    names += [f"other {number + 1}" for number in range(len(rest))]
    return Axes(tuple(names), np.vstack([axes, rest]), areas, overall)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
