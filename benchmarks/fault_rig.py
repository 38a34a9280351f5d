"""Run nights in forked processes that can be killed or starved of disk, and compare what they publish."""

import ctypes
import itertools
import json
import multiprocessing
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from warehouse.database import read_only
from warehouse.errors import InputError
from warehouse.schema import catalog
from warehouse.sources import inbox
from warehouse.store.workspace import Workspace

PRELOADED = ["flows.nightly", "expectations.engine", "tasks.registry.client", "torch._dynamo", "sklearn"]
CLONE_NEWNS = 0x20000
SHEETS = 2400
ODD_NAME = "9º B's <em>test & [more] $x"

Tables = dict[str, tuple]


@dataclass(frozen=True)
class Trap:
    """Springs at the run's `move`-th new folder or rename, or else just before it renames onto `name`."""

    action: str = "none"
    move: int = 0
    name: str = ""
    delay: float = 0


NO_TRAP = Trap()


@dataclass(frozen=True)
class Fault:
    name: str
    ending: str
    """How the run must end: refused, killed, or harmless (with the tables of an undisturbed run)."""
    message: str = ""
    prepare: Callable[["Nights", Path, ExitStack], object] = lambda nights, root, held: None
    trap: Trap = NO_TRAP


@dataclass
class Outcome:
    failures: list[str] = field(default_factory=list)
    moves: int = 0
    was_killed: bool = False


def run(root: Path, trap: Trap = NO_TRAP) -> Outcome:
    """One night, in a process of its own."""
    context, report = multiprocessing.get_context("forkserver"), root.with_suffix(".json")
    context.set_forkserver_preload(PRELOADED)
    report.unlink(missing_ok=True)
    process = context.Process(target=_night, args=(root, trap, report))
    process.start()
    process.join()
    if process.exitcode == -signal.SIGKILL:
        return Outcome(was_killed=True)
    return Outcome(**json.loads(report.read_text()))


def _night(root: Path, trap: Trap, report: Path) -> None:
    from flows.nightly import run_night

    inbox.SETTLE_SECONDS = 0
    outcome, lock = Outcome(), threading.Lock()
    with _small_disk(root) if trap.action == "fill" else ExitStack():

        def watch(event: str, arguments: tuple) -> None:
            if event in ("os.rename", "os.mkdir") and str(arguments[0]).startswith(str(root)):
                with lock:
                    outcome.moves += 1
                    is_due = outcome.moves == trap.move or Path(str(arguments[1])).name == trap.name
                if is_due and trap.action == "fill":
                    _fill(root)
                elif is_due and trap.delay:
                    threading.Timer(trap.delay, signal.raise_signal, [signal.SIGKILL]).start()
                elif is_due:
                    signal.raise_signal(signal.SIGKILL)

        sys.addaudithook(watch)
        try:
            outcome.failures = run_night(Workspace(root)).failures
        except InputError as refusal:
            outcome.failures = [str(refusal)]
        finally:
            trap = NO_TRAP
    report.write_text(json.dumps(vars(outcome)))


@contextmanager
def _small_disk(root: Path) -> Iterator[None]:
    """Move the workspace onto a tmpfs that only this process sees, and back."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNS):
        raise PermissionError("a mount namespace needs root")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    kept = root.rename(root.with_suffix(".kept"))
    root.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", root], check=True)
    shutil.copytree(kept, root, symlinks=True, dirs_exist_ok=True)
    shutil.rmtree(kept)
    yield
    (root / "ballast").unlink()
    shutil.copytree(root, kept, symlinks=True)
    subprocess.run(["umount", "--lazy", root], check=True)
    kept.rename(root)


def _fill(root: Path) -> None:
    with (root / "ballast").open("ab", buffering=0) as ballast, suppress(OSError):
        while True:
            ballast.write(bytes(1 << 20))


def tables(root: Path) -> Tables:
    """The count and a hash of the rows of each table in `core` and `marts`, less the internal student_key."""
    found = {}
    for restricted in (False, True):
        with read_only(Workspace(root).database(restricted)) as connection:
            for table in catalog.published():
                if table.restricted == restricted and table.schema in ("core", "marts"):
                    columns = ", ".join(f'"{c.name}"' for c in table.columns if c.name != "student_key")
                    sql = f"SELECT count(*), sum(hash({columns})) FROM {table.name}"
                    [found[table.name]] = connection.execute(sql).fetchall()
    if "What changed" not in (root / "current/reports/index.html").read_text():
        raise AssertionError("the release has no report")
    return found


def _fill_inbox(folder: Path) -> None:
    from trilha.simulate.institutions import write_study
    from trilha.simulate.school import pupil_ids, write_class_test
    from trilha.simulate.texts import simulate_texts

    write_class_test(folder / "assessments" / ODD_NAME)
    write_study(folder / "institutions/programmes", institutions=80)
    simulate_texts(folder, pupil_ids(60))


class Nights:
    """A small workspace after its first night, and what arrives for the second.

    Then the ENEM extract north.csv has grown and south.csv is new.
    """

    def __init__(self, folder: Path, other_pipelines_on: int | None = None) -> None:
        """`other_pipelines_on` is the night, 1 or 2, on which a school's test, a study and texts arrive."""
        from trilha.simulate.enem import simulate_enem

        self.folder, self.first, self._copies = folder, folder / "first", itertools.count()
        rows, _ = simulate_enem(self.first / "inbox/enem", SHEETS, other_years=[])
        self.header, *lines = rows.read_bytes().splitlines(keepends=True)
        self.north, self.south = lines[: SHEETS // 2], lines[SHEETS // 2 :]
        rows.unlink()
        self.write(self.first, "north.csv", self.north[:-200])
        if other_pipelines_on == 1:
            _fill_inbox(self.first / "inbox")
        _require(not (failures := run(self.first).failures), f"the first night failed: {failures}")
        self.old = tables(self.first)
        if other_pipelines_on == 2:
            _fill_inbox(self.first / "inbox")

    def write(self, root: Path, name: str, lines: list[bytes]) -> Path:
        path = root / "inbox/enem" / name
        path.write_bytes(b"".join([self.header, *lines]))
        return path

    def second(self) -> Path:
        """A copy of the workspace, at another path, with the second night's files in its inbox."""
        root = shutil.copytree(self.first, self.folder / f"copy-{next(self._copies)}", symlinks=True)
        self.deliver(root)
        return root

    def deliver(self, root: Path) -> None:
        for file in (root / "inbox/enem").iterdir():
            if not file.name.startswith("ITENS"):
                file.unlink()
        self.write(root, "north.csv", self.north)
        self.write(root, "south.csv", self.south)

    @cached_property
    def undisturbed(self) -> tuple[Path, Tables, int]:
        """The workspace after a good second night, its tables, and how many moves that night made."""
        root = self.second()
        outcome = run(root)
        _require(
            not outcome.failures and tables(root) != self.old, f"a good night failed: {outcome.failures}"
        )
        return root, tables(root), outcome.moves

    def survive(self, fault: Fault) -> str:
        """Raises AssertionError, or returns what the disturbed run said."""
        root, (_, new, _) = self.second(), self.undisturbed
        with ExitStack() as held:
            fault.prepare(self, root, held)
            outcome = run(root, fault.trap)
        ending = "killed" if outcome.was_killed else "refused" if outcome.failures else "harmless"
        _require(ending == fault.ending, f"it was {ending}, not {fault.ending}: {outcome.failures}")
        _require(fault.message in " ".join(outcome.failures), f"it said {outcome.failures}")
        # A kill, or a full disk, may come just after the switch.
        whole = [new] if ending == "harmless" else [self.old, new] if fault.trap != NO_TRAP else [self.old]
        found = tables(root)
        _require(found in whole, f"the release has other rows in {_differing(found, whole[-1])}")
        if ending != "harmless":
            self.deliver(root)
        Workspace(root).settings_file.unlink(missing_ok=True)
        _require(not (failures := run(root).failures), f"the next run failed: {failures}")
        differing = _differing(tables(root), new)
        _require(not differing, f"the next run gave other rows in {differing}")
        shutil.rmtree(root)
        return outcome.failures[0].splitlines()[0] if outcome.failures else ending


def _differing(found: Tables, expected: Tables) -> list[str]:
    return [name for name in expected if found[name] != expected[name]]


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)
