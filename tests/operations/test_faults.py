"""A few points of benchmarks/fault_sweep.py. Each runs in a copy, so also in a workspace that moved."""

import pytest

from benchmarks.fault_sweep import full_disks, kills


@pytest.mark.parametrize("point", [0, 1], ids=["halfway", "just before the switch"])
def test_a_killed_run_does_no_harm(nights, point):
    nights.survive(kills(nights.undisturbed[2], count=1)[point])


def test_a_disk_that_fills_while_publishing_does_no_harm(nights, can_unshare):
    if not can_unshare:
        pytest.skip("a mount namespace needs root")
    nights.survive(full_disks(nights.undisturbed[2])[-1])
