"""Random sequences of replace, rollback, restore, drop and forget, with kills, against the reference model.

python -m benchmarks.sequences [--count 500] [--steps 20] [--seed 0]
"""

import argparse
from collections import Counter

from flows.prefect_api import use_prefect_api


def main(count: int, steps: int, seed: int) -> None:
    use_prefect_api()
    import hypothesis
    import pytest
    from hypothesis.stateful import run_state_machine_as_test

    from tests.tasks.runtime import sequences

    tally: Counter[str] = Counter()

    class Counted(sequences.Sequences):
        def teardown(self) -> None:
            tally.update(self.tally, sequences=1)
            if not tally["sequences"] % 25:
                print(dict(tally), flush=True)
            super().teardown()

    settings = hypothesis.settings(
        max_examples=count,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    sequences.install(pytest.MonkeyPatch())
    run_state_machine_as_test(hypothesis.seed(seed)(Counted), settings=settings)
    print(f"All agree with the reference: {dict(tally)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--count", 500), ("--steps", 20), ("--seed", 0)):
        parser.add_argument(name, type=int, default=default)
    main(**vars(parser.parse_args()))
