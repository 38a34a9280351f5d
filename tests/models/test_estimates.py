import numpy as np
import pytest
from scipy.stats import binomtest

from models.estimates import mean_estimate, share_estimate


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_a_share_has_the_exact_interval(hits):
    assert share_estimate(np.arange(20) < hits) == pytest.approx(
        (hits / 20, *binomtest(hits, 20).proportion_ci())
    )


def test_copies_within_a_cluster_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=50)
    assert mean_estimate(values.repeat(4), np.arange(50).repeat(4)) == pytest.approx(mean_estimate(values))
