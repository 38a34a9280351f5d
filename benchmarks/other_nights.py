"""Later nights and the quick commands, on the workspace that night.py left.

python benchmarks/other_nights.py FOLDER [--years 3]
"""

import argparse
import re
from pathlib import Path

from timing import trilha

from trilha.simulate.enem import simulate_enem
from trilha.simulate.school import write_class_test
from trilha.simulate.texts import labelled_texts, student_texts, write_rows
from warehouse.database import read_only
from warehouse.store.workspace import Workspace

QUERIES = Path(__file__).parents[1] / "docs" / "queries.md"


def night(workspace: Workspace, title: str) -> None:
    timing = trilha(workspace.root, "run")
    worked = sorted({dataset for dataset, _, _ in workspace.ledger.last("run_finished")["timings"]})
    print(f"{title:40}{timing}  work on: {', '.join(worked) or 'nothing'}", flush=True)


def small_nights(workspace: Workspace, seed: int) -> None:
    night(workspace, "nothing changed")
    texts = student_texts([f"{seed}-{number}" for number in range(1000)], seed)
    write_rows(workspace.inbox / f"texts/students/{seed}.csv", ("student_id", "text"), texts)
    night(workspace, "1,000 new texts")
    write_class_test(workspace.inbox / f"assessments/class-{seed}", students=30, seed=seed)
    night(workspace, "one class's test")


def quick_commands(workspace: Workspace) -> None:
    with read_only(workspace.database()) as connection:
        [(student,)] = connection.execute(
            "SELECT student_id FROM marts.student_traits WHERE assessment_id = 'enem-2018' LIMIT 1 OFFSET 500"
        ).fetchall()
    commands = {
        "--help": ["--help"],
        "status": ["status"],
        "student": ["student", student, "--roster", "enem-2018"],
    }
    for title, sql in re.findall(r"^#+ ([^\n]+)\n[^#]*?```sql\n(.*?)```", QUERIES.read_text(), re.M | re.S):
        commands[f"query: {title}"] = ["query", *(["--restricted"] if "restricted" in sql else []), "--", sql]
    for title, arguments in commands.items():
        print(f"{title[:39]:40}{trilha(workspace.root, *arguments)}", flush=True)


def main(folder: Path, years: int) -> None:
    workspace = Workspace(folder / "workspace")
    workspace.settings_file.write_text("[conditions]\nconcern_model = false\n")
    write_rows(workspace.inbox / "texts/labelled/simulated.csv", ("text", "label"), labelled_texts())
    night(workspace, "a labelled corpus")
    small_nights(workspace, seed=1)
    quick_commands(workspace)
    for year in range(2019, 2018 + years):
        if not (simulated := folder / str(year)).exists():
            simulate_enem(simulated, 5_513_733, year, seed=year)
        for file in simulated.iterdir():
            (workspace.inbox / "enem" / file.name).symlink_to(file.resolve())
        night(workspace, f"one more year, {year}")
    if years > 1:
        small_nights(workspace, seed=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--years", type=int, default=1)
    main(**vars(parser.parse_args()))
