"""`trilha demo`."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from trilha.commands.run import run_and_tell
from trilha.commands.student import student
from trilha.terminal import open_workspace, say
from warehouse.errors import InputError
from warehouse.store.workspace import Workspace

MARKER = "SIMULATED.txt"
YEAR = 2018
A_TYPICAL_STUDENT = """
SELECT student_id FROM marts.student_scores WHERE assessment_id = ? AND score > 0
GROUP BY student_id HAVING count(*) = 4 ORDER BY abs(avg(score) - 560), student_id LIMIT 1
"""
TO_TRY = (
    ["status"],
    ["query", "SELECT area, verdict, share_reproduced FROM marts.score_audit"],
    [
        "query",
        "SELECT kind, count(*), avg(expected_success) FROM marts.student_recommendations GROUP BY kind",
    ],
    [
        "query",
        "SELECT institution_id, grade, held_back_by FROM marts.institution_grades ORDER BY rank LIMIT 5",
    ],
    ["student", "001"],
    ["institution", "postgraduate-programmes", "simulated-00001"],
    ["review", "list"],
    ["models", "list"],
    ["counsellors", "add", "demo", "--roster", "school"],
    ["review", "serve"],
)


def demo(
    students: Annotated[
        int, typer.Option(min=100, max=10_000_000, help="ENEM candidates to invent.")
    ] = 20_000,
    workspace: Annotated[Path, typer.Option(help="A new folder, or an earlier demo's.")] = Path(
        "demo-workspace"
    ),
) -> None:
    """Simulate an inbox in a workspace of its own, run it, and show what to look at."""
    from warehouse.database import read_only

    place = open_workspace(workspace)
    _clear(place)
    say(f"Simulating an inbox in {workspace}. Every student, text and institution in it is invented.")
    _simulate(place.inbox, students)
    if not run_and_tell(place):
        raise typer.Exit(1)
    with read_only(place.database()) as connection:
        [(student_id,)] = connection.execute(A_TYPICAL_STUDENT, [f"enem-{YEAR}"]).fetchall()
    say("")
    student(student_id, workspace=workspace)
    say(f"\nOpen {workspace / 'current/reports/index.html'} in a browser, and try:\n", style="bold")
    say(f"  export TRILHA_WORKSPACE={shlex.quote(str(workspace))}")
    for arguments in TO_TRY:
        say(f"  {shlex.join([_program(), *arguments])}")


def _clear(place: Workspace) -> None:
    """Invented rows must never mix with real ones, and nothing but a demo's own files is deleted."""
    marker = place.root / MARKER
    if place.root.exists() and any(place.root.iterdir()):
        if not marker.exists() or _listing(place) != marker.read_text().splitlines()[1:]:
            cause = "this folder holds files that no demo made."
            raise InputError(str(place.root), cause, "Name a new folder with --workspace.")
        with place.writing():
            for folder in (place.releases, place.store):
                shutil.rmtree(folder, ignore_errors=True)
            for file in (place.current, place.root / "mlflow.db"):
                file.unlink(missing_ok=True)
        shutil.rmtree(place.inbox)
    place.inbox.mkdir(parents=True)


def _listing(place: Workspace) -> list[str]:
    files = sorted(file for file in place.inbox.rglob("*") if file.is_file())
    return [f"{file.relative_to(place.root)} {file.stat().st_size}" for file in files]


def _simulate(inbox: Path, students: int) -> None:
    from trilha.simulate.enem import simulate_enem
    from trilha.simulate.institutions import write_study
    from trilha.simulate.school import pupil_ids, write_class_test, write_mock_exam, write_practice
    from trilha.simulate.texts import simulate_diaries, simulate_texts

    simulate_enem(inbox / "enem", students, YEAR, other_years=[YEAR - 2, YEAR - 3])
    write_class_test(inbox / "assessments/maths-march")
    write_mock_exam(inbox / "assessments/mock-may", inbox / f"enem/ITENS_PROVA_{YEAR - 2}.csv", YEAR - 2)
    write_practice(inbox / "practice/april.csv", "maths-march")
    simulate_texts(inbox, pupil_ids(90), roster="school")
    simulate_diaries(inbox / "texts/students/school/diaries.csv", pupil_ids(90)[:20])
    write_study(inbox / "institutions/postgraduate-programmes")
    place = Workspace(inbox.parent)
    lines = ["`trilha demo` invented these files:", *_listing(place)]
    (place.root / MARKER).write_text("\n".join(lines) + "\n")


def _program() -> str:
    """As the user can type it from here."""
    program = Path(sys.argv[0]).absolute()
    if shutil.which("trilha") == str(program):
        return "trilha"
    return str(program.relative_to(Path.cwd()) if program.is_relative_to(Path.cwd()) else program)
