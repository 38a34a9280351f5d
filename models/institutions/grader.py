"""Grades from inputs, by networks that never saw the row that they grade.

A grader holds one network for each cross-validation fold, each with its own scaling and selection, and a
last one trained on every row. A row that was trained on goes to the fold that held it out, and any other
row to the last network.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from models.institutions import network
from models.institutions.scaling import apply_scale, fit_scale
from models.institutions.selection import InputSelection, select

FOLDS = 5
SELECTION_TOLERANCE = 0.02  # The accuracy that selection may cost, before every input is used instead.


@dataclass(frozen=True)
class Grader:
    scales: np.ndarray  # (FOLDS + 1, inputs, 2, knots)
    hidden: np.ndarray  # (FOLDS + 1, units, 2 * inputs + groups + 1); zero for a dropped input
    output: np.ndarray  # (FOLDS + 1, grades, units + 1)
    row_keys: np.ndarray  # (distinct training rows,), sorted
    row_folds: np.ndarray

    def folds(self, inputs: np.ndarray) -> np.ndarray:
        """The network that grades each row: its fold, or FOLDS."""
        keys = _keys(inputs)
        at = self.row_keys.searchsorted(keys).clip(max=len(self.row_keys) - 1)
        return np.where(self.row_keys[at] == keys, self.row_folds[at], FOLDS)

    def probabilities(self, inputs: np.ndarray, is_member: np.ndarray) -> np.ndarray:
        """inputs (rows, inputs), is_member (rows, peer groups) -> (rows, grades)."""
        features = _features(inputs, is_member, self.scales)
        every = network.probabilities(features, [self.hidden, self.output])
        return every[self.folds(inputs), np.arange(len(inputs))]

    def save(self, path: Path) -> None:
        save_file({name: np.ascontiguousarray(array) for name, array in vars(self).items()}, path)

    @classmethod
    def load(cls, path: Path) -> "Grader":
        return cls(**load_file(path))


@dataclass(frozen=True)
class CrossValidation:
    grader: Grader
    selections: list[InputSelection]  # each fold's, then the one made on every row
    uses_selection: bool  # False if the grader takes every input, because selection cost accuracy
    is_right: dict[str, np.ndarray]  # for the network and each baseline, whether it got each held-out row
    confusion: np.ndarray  # (grade, predicted grade)


def cross_validate(
    inputs: np.ndarray, is_member: np.ndarray, grades: np.ndarray, seed: int = 0
) -> CrossValidation:
    """inputs (rows, inputs) with NaN where empty, is_member (rows, peer groups), grades (rows,) from 0."""
    keys = _keys(inputs)
    order = np.lexsort([*is_member.T, grades, keys])
    inputs, is_member, grades = inputs[order], is_member[order], grades[order]
    row_keys, first, copy_of = np.unique(keys[order], return_index=True, return_inverse=True)
    # Dealt out grade by grade; rows with the same inputs share a fold.
    dealt = np.lexsort([np.random.default_rng(seed).random(len(first)), grades[first]])
    row_folds = np.argsort(dealt) % FOLDS
    folds = row_folds[copy_of]
    is_training = folds != np.arange(FOLDS + 1)[:, None]

    scales = np.stack([fit_scale(inputs[rows]) for rows in is_training])
    selections = [select(inputs[rows], grades[rows]) for rows in is_training]
    every_input = _features(inputs, is_member, scales)
    is_kept = np.array([[*s.is_kept, *s.is_kept, *[True] * is_member.shape[1]] for s in selections])
    selected = every_input * is_kept[:, :, None]

    classes = int(grades.max()) + 1

    def fit(features: np.ndarray, widths: list[int]) -> tuple[list[np.ndarray], np.ndarray]:
        layers = network.train(features, grades, is_training[: len(features)], widths, seed)
        return layers, network.probabilities(features, layers)[folds, np.arange(len(folds))].argmax(axis=1)

    widths = [network.hidden_units(int(selections[-1].is_kept.sum()), classes), classes]
    on_selected = fit(selected, widths)
    on_all = on_selected if is_kept.all() else fit(every_input, widths)
    gain, _ = lead(on_selected[1] == grades, on_all[1] == grades)
    uses_selection = gain >= -SELECTION_TOLERANCE
    features, ((hidden, output), predicted) = (
        (selected, on_selected) if uses_selection else (every_input, on_all)
    )
    guesses = {
        "network": predicted,
        "majority": np.bincount(grades).argmax(),
        "linear": fit(features[:FOLDS], [classes])[1],
        "selected": on_selected[1],
        "unselected": on_all[1],
    }
    return CrossValidation(
        Grader(scales, hidden, output, row_keys, row_folds),
        selections,
        uses_selection,
        {name: (guess == grades)[np.argsort(order)] for name, guess in guesses.items()},
        np.bincount(grades * classes + predicted, minlength=classes**2).reshape(classes, classes),
    )


def lead(is_right: np.ndarray, other_is_right: np.ndarray) -> tuple[float, float]:
    """How far one accuracy is above another on the same rows, and the standard error of that."""
    difference = is_right.astype(float) - other_is_right
    return float(difference.mean()), float(difference.std() / np.sqrt(len(difference)))


def _features(inputs: np.ndarray, is_member: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """(networks, features, rows)."""
    return np.stack([np.vstack([apply_scale(inputs, scale).T, is_member.T]) for scale in scales])


def _keys(inputs: np.ndarray) -> np.ndarray:
    # Single precision, so that a row is still known after a trip through text.
    rows = np.ascontiguousarray(np.where(np.isnan(inputs), np.inf, inputs + 0.0), dtype=np.float32)
    return np.frombuffer(b"".join(hashlib.blake2b(row, digest_size=8).digest() for row in rows), np.int64)
