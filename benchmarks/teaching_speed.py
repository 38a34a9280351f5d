"""Time teaching's steps again, apart from the rest of the night, on a workspace that holds a year.

python benchmarks/teaching_speed.py WORKSPACE        # the one that night.py leaves, for a whole year
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from timing import trilha

import tasks.exams.teaching.served  # noqa: F401  A night has imported torch by the time that it teaches.
from tasks.exams.measurement.abilities import score_shards
from tasks.exams.measurement.diagnose import Diagnosis
from tasks.exams.measurement.measured import Measured
from tasks.exams.teaching.item_bank import Digested
from tasks.exams.teaching.recommend import recommend_shard
from tasks.exams.teaching.settings import TeachingSettings
from tasks.exams.teaching.train import MACHINE, train_boltzmann
from tasks.registry.candidate import Champion
from tasks.runtime.context import StepContext
from tasks.runtime.step import Step
from warehouse.database import read_only
from warehouse.store.manifest import kept_manifests
from warehouse.store.workspace import Workspace


def report(name: str, calls: list[Callable[[], object]]) -> None:
    wall, processor = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda call: call(), calls))
    print(f"{name:34}{time.perf_counter() - wall:6.1f} s, {time.process_time() - processor:.1f} CPU s")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--assessment", default="enem-2018")
    options = parser.parse_args()
    workspace, settings = Workspace(options.workspace.resolve()), TeachingSettings()
    state = kept_manifests(workspace)[0].datasets[options.assessment]
    made = {output.step: output for output in state.used}
    year, bank = made["assemble_enem_year"], Digested("", made["build_item_bank"])
    champion = Champion("timed", made["package_recommender"])
    measured = Measured(year, champion, made["diagnose_items"].typed(Diagnosis), score_shards(state.outputs))

    def run(step: Step, *arguments: object) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            step.function(StepContext(Path(scratch, "timed-0"), "timed", 0), *arguments)

    print(f"{year.result['students']:,} students")
    sizes = settings.sample_size, settings.most_traits, settings.neighbours
    report("Fit, with the choice of traits", [partial(run, train_boltzmann, measured, MACHINE, *sizes)])
    shards = [
        (year, at, measured.keys, each, champion, bank, None) for at, each in enumerate(measured.scores)
    ]
    report("Traits and lists", [partial(run, recommend_shard, *shard) for shard in shards])
    with read_only(workspace.database()) as connection:
        [(student,)] = connection.execute("SELECT student_id FROM marts.student_traits LIMIT 1").fetchall()
    print(f"{'trilha student':34}{trilha(workspace.root, 'student', student).seconds:6.2f} s")


if __name__ == "__main__":
    main()
