import numpy as np
import pytest
from scipy.stats import entropy as shannon
from sklearn.metrics import mutual_info_score

from models.institutions import entropy, selection


def near(table, delta):
    """(rows, rows), straight from the definition."""
    return np.array([[not (np.abs(a - b) > delta).any() for b in table] for a in table])


def slow_entropy(table, delta):
    return -np.log2(near(table, delta).mean(axis=1)).mean()


def with_copies(rows, noise, seed):
    random = np.random.default_rng(seed)
    source = np.array([*range(9), *range(9), 0])
    table = random.normal(size=(rows, 9))[:, source]
    table[:, 9:] += random.normal(0, noise, (rows, 10))
    return np.exp(table), source, random.integers(4, size=rows)


def test_entropy_and_information_equal_brute_force():
    table = np.random.default_rng(0).random((70, 4))
    table[::9, 1] = np.nan
    relations = [entropy.neighbourhoods(column, 0.3) for column in table.T]
    without = [slow_entropy(np.delete(table, column, axis=1), 0.3) for column in range(4)]
    assert entropy.entropy(entropy.sizes_without_each(relations)) == pytest.approx(without, abs=1e-12)

    a, b, both = (near(table[:, columns], 0.3).sum(axis=1) for columns in ([0, 1], [2], [0, 1, 2]))
    information = entropy.mutual_information(relations[0] & relations[1], relations[2])
    assert information == pytest.approx(-np.log2(a * b / (70 * both)).mean(), abs=1e-12)


def test_on_discrete_data_they_are_shannons():
    first, extra = np.random.default_rng(0).integers(3, size=(2, 200))
    relations = [entropy.neighbourhoods(column, 0.01) for column in (first, first + extra)]
    assert entropy.entropy(entropy.sizes(relations[0])) == pytest.approx(shannon(np.bincount(first), base=2))
    expected = mutual_info_score(first, first + extra) / np.log(2)
    assert entropy.mutual_information(*relations) == pytest.approx(expected)


def test_the_published_curve_equals_brute_force():
    table = np.random.default_rng(1).random((60, 5))
    found = selection.select(table, np.arange(60) % 4)
    ranks = table.argsort(axis=0).argsort(axis=0) / 60
    expected = [slow_entropy(ranks[:, found.order[step:]], found.delta) for step in range(5)]
    assert found.entropy == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("rows", [100, 300, 1210])
@pytest.mark.parametrize("noise", [0, 0.05, 0.3])
def test_keeps_one_of_each_of_nine(rows, noise):
    for seed in range(3):
        table, source, grades = with_copies(rows, noise, seed)
        assert sorted(source[selection.select(table, grades).is_kept]) == list(range(9))


def test_keeps_one_of_each_despite_scattered_empty_cells_and_thinning():
    table, source, grades = with_copies(3000, 0.1, seed=0)
    table[np.random.default_rng(0).random(table.shape) < 0.03] = np.nan
    assert sorted(source[selection.select(table, grades).is_kept]) == list(range(9))


@pytest.mark.parametrize("width", [1, 2, 12])
def test_independent_inputs_all_stay(width):
    table = np.random.default_rng(0).normal(size=(300, width))
    assert selection.select(table, np.arange(300) % 4).is_kept.all()


def test_a_constant_goes_and_the_copy_nearer_the_grade_stays():
    truth, other, noise = np.random.default_rng(0).normal(size=(3, 500))
    table = np.column_stack([np.ones(500), truth + 0.25 * noise, truth, other])
    found = selection.select(table, np.digitize(truth, [-0.7, 0, 0.7]))
    assert found.is_kept.tolist() == [False, False, True, True]


@pytest.mark.parametrize(("share", "link"), [(0.5, 0), (0.08, 0), (0.3, 1), (0.5, 2)])
def test_a_yes_no_input_that_decides_the_grade_stays_however_rare_or_tied_to_another(share, link):
    random = np.random.default_rng(0)
    private = random.random(400) < share
    table = np.column_stack([private, link * private + random.normal(0, 0.5, 400)])
    assert selection.select(table, np.digitize(3 * private + random.normal(size=400), [0, 1.5, 3])).is_kept[0]


def test_an_unrelated_yes_no_input_is_as_novel_as_any_other():
    random = np.random.default_rng(0)
    table = np.column_stack([random.random(400) < 0.3, random.normal(size=400)])
    found = selection.select(table, np.digitize(table[:, 1], [-1, 0, 1]))
    assert (found.order[0], found.novelty[0]) == (0, pytest.approx(1, abs=0.1))
