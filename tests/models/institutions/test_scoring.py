import numpy as np
import pytest
from scipy.stats import rankdata

from models.institutions import scoring
from models.institutions.improvement import improvements
from models.institutions.scoring import MinMax, Ranks

nan = np.nan


def no_groups(outputs):
    return np.full(len(outputs), -1)


def graded(outputs, groups, normalisation, weights):
    return scoring.grade(scoring.score(scoring.normalise(outputs, groups, normalisation), weights))


def test_ranks_spread_skewed_programmes_where_min_max_calls_them_poor(shared_data):
    path = shared_data / "institutions/capes_2010.csv"
    table = np.genfromtxt(path, delimiter=",", names=True, encoding="utf-8")
    outputs = np.column_stack(
        [table[name] for name in ("Dissertacoes", "Teses", "A1", "A2", "B1", "Conferencias", "Livros")]
    )
    by_rank, by_range = (
        graded(outputs, no_groups(outputs), way, np.full(7, 1 / 7)) for way in (Ranks, MinMax)
    )
    assert np.bincount(by_rank).tolist() == [103, 511, 479, 117]
    assert np.bincount(by_range)[0] == 1170


def test_a_score_on_a_cut_takes_the_higher_grade():
    levels = np.repeat([[0.0], [0.25], [0.5], [0.75], [1], [nan]], 7, axis=1)
    assert scoring.grade(scoring.score(levels, np.full(7, 1 / 7))).tolist() == [0, 1, 2, 3, 3, -1]


def test_an_empty_output_hands_its_weight_to_the_others():
    levels = np.array([[0.8, 0.4, nan], [nan, 1, 1]])
    assert scoring.score(levels, np.array([0.6, 0.2, 0.2])) == pytest.approx([0.7, nan], nan_ok=True)


def test_groups_rank_apart_but_a_tiny_one_meets_the_whole_study():
    outputs = np.array([[1.0, 2, 2, 4, 5, 10, 20, 30, 40, 50, 0]]).T
    groups = np.array([0] * 5 + [1] * 5 + [2])
    levels = scoring.normalise(outputs, groups, Ranks)[:, 0]
    assert levels == pytest.approx([*rankdata(outputs[:5, 0]) / 5, 0.2, 0.4, 0.6, 0.8, 1, 1 / 11])
    assert scoring.places(levels, groups).tolist() == [5, 3, 3, 2, 1, 5, 4, 3, 2, 1, 11]


def test_a_grade_is_unstable_only_where_outputs_disagree_near_a_cut():
    levels = np.array([[0.6, 0.6], [0.2, 0.85], [nan, nan]])
    shifted = np.array([[0.4, 0.6], [0.5, 0.5], [0.6, 0.4], [0.5, 0.5]])
    share = scoring.stability(levels, np.array([0.5, 0.5]), shifted)[0]
    assert share == pytest.approx([1, 0.75, nan], nan_ok=True)


def test_an_output_that_does_not_apply_is_no_gap():
    levels, weights = np.array([[nan, 1, 0.4], [nan, nan, 0.4]]), np.array([[0, 0.3, 0.1]] * 2)
    assert scoring.score(levels, weights) == pytest.approx([0.85, nan], nan_ok=True)


@pytest.mark.parametrize("normalisation", [Ranks, MinMax])
def test_targets_reach_the_next_grade_when_the_study_is_scored_again(normalisation):
    random = np.random.default_rng(0)
    outputs = np.column_stack([random.poisson(2, 50), random.lognormal(size=50), -random.random(50)])
    outputs[::7, 2] = nan
    groups, weights = np.array([0] * 24 + [1] * 23 + [2, 2, -1]), np.array([0.5, 0.3, 0.2])
    grades = graded(outputs, groups, normalisation, weights)
    measures = scoring.measures(outputs, groups, normalisation)
    advice = improvements(outputs, measures, weights, np.full(outputs.shape, 1e9))

    def grade_with(row, columns, values):
        changed = outputs.copy()
        changed[row, columns] = values
        return graded(changed, groups, normalisation, weights)[row]

    assert np.isnan(advice.target_together[grades == 3]).all()
    for row in np.flatnonzero(grades < 3):
        assert grade_with(row, slice(None), advice.target_together[row]) > grades[row]
        for column in np.flatnonzero(np.isfinite(outputs[row])):
            peers = outputs[groups == groups[row] if row < 47 else slice(None), column]
            target = advice.target_alone[row, column]
            if np.isnan(target):
                assert grade_with(row, column, np.nanmax(peers)) == grades[row]
            else:
                step = 1 if column == 0 else 1e-6  # A count's target is a whole number.
                less = peers[peers < target].max() if normalisation is Ranks else target - step
                assert grade_with(row, column, target) > grades[row] == grade_with(row, column, less)
