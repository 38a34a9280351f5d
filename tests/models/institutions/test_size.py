import numpy as np
import pytest
from scipy.stats import rankdata, spearmanr

from models.institutions import likeness, scoring, size
from models.institutions.improvement import improvements
from models.institutions.indicators import is_count
from models.institutions.scoring import MinMax, Ranks
from trilha.simulate.institutions import simulate_size_and_merit

nan = np.nan


def simulated(institutions, seed=0, power=1):
    staff, merit, *outputs = simulate_size_and_merit(institutions, seed, power).values()
    return staff, merit, np.column_stack(outputs)


def measures(outputs, staff, groups=None, normalisation=Ranks):
    groups = np.full(len(staff), -1) if groups is None else groups
    grows = np.array([size.growth(output, staff) > 0 for output in outputs.T])
    return size.measures_for_size(outputs, groups, normalisation, staff, grows)


@pytest.mark.parametrize("institutions", [47, 1000])
@pytest.mark.parametrize("power", [0.7, 1, 1.3])
def test_the_score_for_size_follows_merit_where_the_papers_follows_size(institutions, power):
    for seed in range(3):
        staff, merit, outputs = simulated(institutions, seed, power)
        fair = scoring.measure(outputs, measures(outputs, staff)).mean(axis=1)
        papers = scoring.normalise(outputs, np.full(institutions, -1), Ranks).mean(axis=1)
        assert spearmanr(fair, merit)[0] >= 0.85
        assert abs(spearmanr(fair, staff)[0]) < 0.25 < size.MOSTLY_SIZE < spearmanr(papers, staff)[0]


def test_levels_equal_the_formula():
    """Up to 20 institutions, each is a band of its own and all are neighbours."""
    staff, _, outputs = simulated(20)
    papers, expected = outputs[:, 0], []
    for row in range(20):
        slope = np.polyfit(np.log(np.delete(staff, row)), np.log(np.delete(papers, row)), 1)[0]
        expected.append(rankdata(papers / staff ** round(slope, 3))[row] / 20)
    assert scoring.measure(outputs, measures(outputs, staff))[:, 0] == pytest.approx(expected)


def test_row_order_changes_nothing_and_outputs_in_proportion_tie():
    staff, _, outputs = simulated(200)
    staff = staff // 100 + 1
    outputs[:, 1] = 0.3 * staff
    levels = scoring.measure(outputs, measures(outputs, staff))
    assert (scoring.measure(outputs[::-1], measures(outputs[::-1], staff[::-1]))[::-1] == levels).all()
    assert levels[:, 1] == pytest.approx(0.5, abs=0.02)


def test_many_zeros_among_the_small_do_not_make_size_pay():
    staff, merit, _ = simulated(600)
    patents = np.random.default_rng(0).poisson(staff * merit / 500)[:, None] * 1.0
    assert abs(spearmanr(scoring.measure(patents, measures(patents, staff))[:, 0], staff)[0]) < 0.1


def test_a_rate_does_not_grow_with_size_even_where_the_two_go_together():
    staff, _, outputs = simulated(300)
    mean_mark = 500 + 20 * np.log(staff) + np.random.default_rng(0).normal(0, 10, 300)
    mistyped = np.where(staff == staff.min(), 1e9, outputs[:, 0])
    assert spearmanr(mean_mark, staff)[0] > 0.7
    assert [size.growth(each, staff) > 0 for each in (mean_mark, np.zeros(300), mistyped)] == [
        False,
        False,
        True,
    ]
    poverty = np.linspace(1, 95, 300)
    assert size.most_followed(poverty[:, None] / 3, poverty[:, None]) is None


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([12, 30.5, 344, nan, 0], True),
        ([1900, 2400, 344, 1980], True),
        ([0, 1, 1, 0], False),
        ([1, 2, 3, 4, 5, 6, 7] * 3, False),
        ([1218, 1968, 1990, 2005, 0, nan], False),
        ([-1.2, 3, 40], False),
        ([0.1, 0.5, 0.9], False),
    ],
)
def test_a_count_is_no_category_year_or_share(values, expected):
    assert is_count(np.array(values, dtype=float)) == expected


@pytest.mark.parametrize("normalisation", [Ranks, MinMax])
def test_a_plan_stays_within_reach_and_gives_the_promised_grade(normalisation):
    staff, _, outputs = simulated(70)
    outputs[:, 2] = -np.round(outputs[:, 2] / 100)  # a small count, where less is better
    outputs[::9, 1] = nan
    groups, weights = np.array([0] * 45 + [1] * 22 + [2, 2, -1]), np.array([0.5, 0.3, 0.2])

    def grades(outputs):
        levels = scoring.measure(outputs, measures(outputs, staff, groups, normalisation))
        return scoring.grade(scoring.score(levels, weights))

    like = likeness.like_institutions(np.empty((70, 0)), outputs, staff, groups)
    best = likeness.best_among(like, outputs, staff, np.ones(3, dtype=bool))
    plans = improvements(
        outputs, measures(outputs, staff, groups, normalisation), weights, best
    ).target_together
    before, planned = grades(outputs), np.flatnonzero(np.isfinite(plans[:, 0]))
    assert len(planned) > 35
    for row in planned:
        assert grades(np.where(np.arange(70)[:, None] == row, plans, outputs))[row] > before[row]
        others = like[row][like[row] >= 0]
        for per in (np.ones(70), staff):
            achieved = np.nanmax(outputs[[row, *others]] / per[[row, *others], None], axis=0)
            assert not (plans[row] / per[row] > achieved + 1e-9).any()
        assert np.array_equal(plans[row], plans[row].round(), equal_nan=True)


def test_like_institutions_are_of_ones_kind_and_nearest_in_size():
    staff = np.arange(1.0, 61)
    private, doctorate = staff % 2, np.where(staff % 4 < 2, nan, 1990)

    def like(theses):
        found = likeness.like_institutions(
            np.column_stack([private, doctorate]), theses[:, None], staff, np.full(60, -1)
        )[30]
        return sorted(found[found >= 0])

    assert all(np.isfinite(doctorate[like(np.isfinite(doctorate) * staff)]))
    # A gap that says nothing of the outputs is no kind.
    assert np.isnan(doctorate[like(staff)]).any()
    assert all(private[like(staff)] == private[30])


def test_a_larger_institution_counts_at_ones_own_size_and_one_of_unknown_size_not_at_all():
    like, staff = np.array([[1, 2], [0, 2], [0, 1]]), np.array([10, 40, nan])
    outputs = np.array([[5.0, 50], [60, 60], [900, 70]])
    best = likeness.best_among(like, outputs, staff, grows=np.array([True, False]))
    assert best.tolist() == [[15, 70], [5, 70], [60, 60]]
