"""A few seeded sequences. `python -m benchmarks.sequences` runs hundreds."""

from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.tasks.runtime import sequences


def test_random_sequences_agree_with_the_reference(prefect_server, monkeypatch):
    sequences.install(monkeypatch)
    quick = settings(
        max_examples=4,
        stateful_step_count=25,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(sequences.Sequences, settings=quick)
