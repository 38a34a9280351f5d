"""Random sequences of an operator's actions, some of them killed, on a real workspace and on the reference.

The files are read by the real loaders. Their rows go straight to a release, with no model between.
"""

import shutil
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pyarrow.parquet as pq
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from flows.nightly import run_night
from flows.pipelines import Pipeline
from flows.settings import Settings
from tasks.conditions.students import load_texts_file
from tasks.exams.load_school import ROWS, load_school_file, roster_of, with_role
from tasks.runtime import undo
from tasks.runtime.ingest import load
from tasks.runtime.step import step
from tasks.runtime.subflow import subflow
from tasks.runtime.validate import Validated, stage
from tests.marks import use_pipelines
from tests.tasks.runtime.reference import ROSTERS, TEXTS, File, Reference
from warehouse.database import read_only
from warehouse.errors import InputError
from warehouse.schema import catalog
from warehouse.schema.conditions import STUDENT_ROWS
from warehouse.schema.tables import Column, Table
from warehouse.store.manifest import latest_manifest
from warehouse.store.workspace import Workspace

SEEN = Table(
    "core.seen", "", tuple(Column(n, "VARCHAR", "") for n in ("dataset", "roster", "student_id", "edition"))
)
CLASSES = {"small": "ABC", "grown": "ABCD", "other": "EFG"}  # the same ids in every roster
TESTS, DATASETS = st.sampled_from(sorted(ROSTERS)), st.sampled_from([*sorted(ROSTERS), TEXTS])
NAMES, PICK = st.sampled_from(["x.csv", "y.csv"]), st.integers(0, 11)
KILL = st.none() | st.sampled_from([step / 20 for step in (*range(19, 0, -2), *range(0, 20, 2))])
"""How far through a command it is killed."""
TYPICAL_MOVES = {"run": 160, "rollback": 40, "drop": 40, "forget": 90, "restore": 0}


@step
def list_rows(context, sources, roster):
    rows = []
    for source in sources:
        if context.dataset == TEXTS:
            found = source.output.read(STUDENT_ROWS).to_pylist()
            rows += [row | {"edition": row["text"].split()[-1]} for row in found]
        else:
            found = pq.read_table(source.output.path / ROWS).to_pylist()
            rows += [row | {"roster": roster, "edition": source.loaded.shape.titles[0][1:]} for row in found]
    context.write(SEEN, [row | {"dataset": context.dataset} for row in rows])


@subflow
def load_rows(dataset):
    if dataset.name == TEXTS:
        sources = load(dataset, load_texts_file, accumulates=True)
    elif not (sources := with_role(load(dataset, load_school_file, roster=roster_of), "responses")):
        raise InputError(dataset.name, "there is no responses file.", "Add one.")
    stage(dataset, Validated((list_rows(dataset, sources, dataset.roster),)))


def rows(run):
    load_rows.map(run.open(run.subfolders("assessments"), among=TEXTS.__ne__))
    load_rows.map(run.open({TEXTS: run.inbox("texts/students")}, is_private=True, among=TEXTS.__eq__))


def install(monkeypatch):
    use_pipelines(monkeypatch, [], rows=Pipeline(f"{__name__}:rows", "", ("assessments", "texts/students")))
    kept = [
        t for t in catalog.DECLARED.values() if t.name.startswith(("meta", "storage")) and not t.restricted
    ]
    monkeypatch.setattr(catalog, "DECLARED", {table.name: table for table in (*kept, SEEN)})
    monkeypatch.setattr("warehouse.sources.inbox.SETTLE_SECONDS", 0)


class Crash:
    """A killed process leaves its files as they are at that instant, so a copy stands for a kill."""

    watching = None

    def __init__(self, root, moves):
        self.root, self.copy, self.left = root, root.with_name("killed"), moves

    @classmethod
    def notice(cls, event, arguments):
        crash = cls.watching
        if crash and event in ("os.rename", "os.remove", "os.mkdir", "os.symlink", "sqlite3.connect"):
            crash.left -= 1
            if crash.left < 0:
                cls.watching = None
                shutil.copytree(crash.root, crash.copy, symlinks=True)


sys.addaudithook(Crash.notice)


class Sequences(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.model, self.editions = Path(tempfile.mkdtemp()), Reference(), count()
        self.workspace, self.saved = Workspace(self.folder / "workspace"), []
        self.workspace.inbox.mkdir(parents=True)
        self.unsettled = None
        """After a kill: the rows that the release may still have, and what made one that is not current."""
        self.can_roll_back, self.tally = False, Counter()

    def teardown(self):
        shutil.rmtree(self.folder)

    @initialize(dataset=TESTS, name=NAMES)
    def two_nights(self, dataset, name):
        self.save_responses("a", "x.csv", "small", True)
        self.save_texts("north", name, "small")
        self.save_responses(dataset, name, "grown", True)

    @rule(dataset=TESTS, name=NAMES, pupils=st.sampled_from(sorted(CLASSES)), then_run=st.booleans())
    def save_responses(self, dataset, name, pupils, then_run):
        if "assessment.toml" not in self.model.inbox[dataset]:
            self.save_description(dataset, False)
        self._save(dataset, name, File(next(self.editions), frozenset(CLASSES[pupils])))
        if then_run:
            self.run(False, None)

    @rule(dataset=TESTS, is_broken=st.booleans())
    def save_description(self, dataset, is_broken):
        self._save(dataset, "assessment.toml", File(next(self.editions), is_broken=is_broken))

    @rule(roster=st.sampled_from(["north", "south"]), name=NAMES, pupils=st.sampled_from(sorted(CLASSES)))
    def save_texts(self, roster, name, pupils):
        self._save(TEXTS, f"{roster}/{name}", File(next(self.editions), frozenset(CLASSES[pupils])))

    @rule(pick=PICK, action=st.sampled_from(["remove", "move", "save again"]), name=NAMES)
    def tidy(self, pick, action, name):
        files = [
            (d, n, f) for d, named in sorted(self.model.inbox.items()) for n, f in named.items() if f.pupils
        ]
        if action == "save again":
            dataset, old, file = self.saved[pick % len(self.saved)]
            if file not in self.model.inbox[dataset].values():
                self._save(dataset, old, file)
        elif files:
            dataset, old, file = files[pick % len(files)]
            self._path(dataset, old).unlink()
            del self.model.inbox[dataset][old]
            if action == "move":
                self._save(dataset, f"done/{name}", file)

    @rule(accept_shrink=st.booleans(), kill=KILL)
    def run(self, accept_shrink, kill):
        before = len(self.model.earlier)
        with self._command("run", "run_finished", kill) as took_effect:
            night = run_night(self.workspace, accept_shrink=accept_shrink)
        if took_effect():
            assert {each.dataset for each in night.findings if each.fails_the_run} == self.model.run(
                accept_shrink
            )
            self.can_roll_back |= len(self.model.earlier) > before

    @precondition(lambda self: self.model.earlier)
    @rule(kill=KILL)
    def rollback(self, kill):
        is_repeat, refusal = self.unsettled and self.unsettled[1] == "rollback", None
        with self._command("rollback", "rollback", kill) as took_effect:
            try:
                undo.roll_back(self.workspace, Settings())
            except InputError as error:
                refusal = error
        if took_effect():
            assert not is_repeat
            self.model.rollback()
            self.can_roll_back = False
        elif kill is None and not is_repeat:
            # Releases are pruned, but never the one before a night that changed something.
            assert refusal
            assert not self.can_roll_back

    @precondition(lambda self: not self.model.dropped)
    @rule(dataset=DATASETS, kill=KILL)
    def drop(self, dataset, kill):
        with self._command("drop", "drop", kill) as took_effect, suppress(InputError):
            undo.drop(self.workspace, dataset, Settings())
        if took_effect():
            self.can_roll_back = False
            self.model.drop(dataset)
        else:
            assert kill is not None or dataset not in self.model.published

    @precondition(lambda self: self._held())
    @rule(pick=PICK, then_run=st.booleans())
    def restore(self, pick, then_run):
        dataset = self._held()[pick % len(self._held())]
        with self._command("restore", "restore", None):
            undo.restore(self.workspace, dataset, Settings())
        self.model.restore(dataset)
        if then_run:
            self.run(False, None)

    @rule(roster=st.sampled_from(["north", "south"]), pupil=st.sampled_from("ABDE"), kill=KILL)
    def forget(self, roster, pupil, kill):
        with self._command("forget", "erasure", kill) as took_effect, suppress(InputError):
            undo.forget(self.workspace, f"pupil-{pupil}", roster, Settings())
        if took_effect():
            self.model.forget(roster, pupil)
        else:
            assert kill is not None or (roster, pupil) not in {row[1:3] for row in self.model.rows()}

    @invariant()
    def the_release_has_the_references_rows(self):
        allowed = (self.model.rows(), *(self.unsettled or ())[:1])
        assert self.model.decided(self._rows()) in map(self.model.decided, allowed)

    @invariant()
    def no_kept_release_has_an_erased_pupil(self):
        for release in () if self.unsettled or not self.model.erased else self.workspace.releases.glob("2*"):
            if release.name in {event["release_id"] for event in self.workspace.ledger.events("release")}:
                assert not self.model.erased & {row[1:3] for row in self._rows(release)}

    @contextmanager
    def _command(self, name, event, kill):
        """Yields whether the command's event has reached the ledger, to be asked afterwards."""
        rows, known, crash = (
            self._rows(),
            len(self.workspace.ledger.events(event)),
            Crash(self.workspace.root, int((kill or 0) * TYPICAL_MOVES[name])),
        )
        Crash.watching = crash if kill is not None else None
        try:
            yield lambda: len(self.workspace.ledger.events(event)) > known
        finally:
            Crash.watching = None
        was, self.unsettled = self.unsettled, None
        self.tally[f"{name}, killed" if crash.copy.exists() else name] += 1
        if crash.copy.exists():
            shutil.rmtree(self.workspace.root)
            crash.copy.rename(self.workspace.root)
            is_switched = self.workspace.current.resolve().name == latest_manifest(self.workspace).release_id
            made_by = None if is_switched else latest_manifest(self.workspace).made_by
            # It may also have been killed while it finished the work of an earlier one.
            self.unsettled = (self._rows() if was else rows, made_by)

    def _held(self):
        return sorted({*self.model.dropped, *(name for name, files in self.model.withdrawn.items() if files)})

    def _rows(self, release=None):
        if not (release or self.workspace.current).exists():
            return []
        with read_only((release or self.workspace.current).resolve() / "warehouse.duckdb") as connection:
            found = connection.execute("FROM core.seen").fetchall()
        return sorted((dataset, roster, pupil[-1], int(edition)) for dataset, roster, pupil, edition in found)

    def _path(self, dataset, name):
        return (
            self.workspace.inbox / ("texts/students" if dataset == TEXTS else f"assessments/{dataset}") / name
        )

    def _save(self, dataset, name, file):
        lines = [
            f"# {file.edition}",
            f'{"rooster" if file.is_broken else "roster"} = "{ROSTERS.get(dataset)}"',
        ]
        if dataset == TEXTS:
            lines = [
                "student_id,text",
                *(f"pupil-{p},{p} wrote this in the diary {file.edition}" for p in sorted(file.pupils)),
            ]
        elif file.pupils:
            lines = [f"student_id,Q{file.edition}", *(f"pupil-{pupil},1" for pupil in sorted(file.pupils))]
        self._path(dataset, name).parent.mkdir(parents=True, exist_ok=True)
        self._path(dataset, name).write_text("\n".join(lines) + "\n")
        self.model.inbox[dataset][name] = file
        self.saved += [(dataset, name, file)] if file.pupils else []
