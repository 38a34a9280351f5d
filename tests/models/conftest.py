import numpy as np
import pytest
from scipy.special import expit

from models.boltzmann.fitting import choose_traits, fit_machine


@pytest.fixture(scope="session")
def two_areas():
    """Answers of 3,000 students to 15 reading and 15 maths items, with their true traits and slopes."""
    rng = np.random.default_rng(0)
    area = np.arange(30) // 15
    slopes = np.eye(2)[area] * rng.uniform(0.8, 1.8, (30, 1))
    traits = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 3000)
    chance = expit(traits @ slopes.T + rng.uniform(-1.5, 1.5, 30))
    return (rng.random(chance.shape) < chance).astype(np.int8), area, traits, slopes


@pytest.fixture(scope="session")
def selection(two_areas):
    return choose_traits(two_areas[0], 6)


@pytest.fixture(scope="session")
def small(two_areas):
    """A two-trait machine on so few items that every sheet can be listed."""
    correct = two_areas[0][:, 11:19]
    return fit_machine(correct, fit_machine(correct).machine).machine
