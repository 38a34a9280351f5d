"""From the inbox to the store, so that no file is lost or counted twice."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import pyarrow as pa
from prefect.runtime import task_run

from tasks.runtime.fingerprint import code_fingerprint
from tasks.runtime.run import RETRY_DELAYS, DatasetRun, Run, as_task
from tasks.runtime.step import Step
from warehouse.errors import InputError, TransientError, explain
from warehouse.sources.inbox import InboxFile, list_inbox
from warehouse.store import release
from warehouse.store.ledger import Event
from warehouse.store.manifest import LoadedFile, Source
from warehouse.store.outputs import Output
from warehouse.store.versions import choose_versions, require_no_loss, students_in
from warehouse.store.workspace import Workspace, write_json

Loaded = TypeVar("Loaded", bound=LoadedFile)
Members = Callable[[Source[Loaded], list[Source[Loaded]]], pa.Array]
"""The ids in one of a dataset's sources."""


def scan_inbox(run: Run, folders: Sequence[str]) -> None:
    """Find the night's files. `folders` are those that some pipeline reads."""
    run.files, errors = as_task("scan_inbox", _list_inbox)(run.workspace)
    step = f"Move it into one of: {', '.join(folders)}."
    read = tuple(f"inbox/{folder}/" for folder in folders)
    errors += [
        InputError(f.name, "no pipeline reads this folder.", step)
        for f in run.files
        if not f.name.startswith(read)
    ]
    for error in errors:
        run.refuse(error)
    stored = {source.checksum for state in run.published.values() for source in state.sources}
    release.require_space(run.workspace, sum(f.signature[0] for f in run.files if f.checksum not in stored))


def _list_inbox(workspace: Workspace) -> tuple[list[InboxFile], list[InputError]]:
    files, errors = list_inbox(workspace)
    for error in errors:
        # At the last attempt, the night goes on with the files that can be read.
        if isinstance(error, TransientError) and task_run.run_count <= len(RETRY_DELAYS):
            raise error
    return files, errors


def recognise(run: Run, files: Sequence[InboxFile], look: Callable[[InboxFile], Any]) -> list[Any]:
    """What `look` finds in each file, as JSON, or the InputError that it meets. Findings are remembered."""
    cache = run.workspace.store / "recognised.json"
    known = json.loads(cache.read_text()) if cache.exists() else {}

    def attempt(file: InboxFile) -> Any:
        try:
            file.require_settled()
            return json.loads(json.dumps(look(file)))
        except Exception as error:
            failure = explain(error, file.name)
        raise failure from None

    found = {}
    for file in files:
        key = f"{code_fingerprint(look)}:{file.name}:{file.checksum}"
        if key in known:
            found[key] = known[key]
        else:
            state = as_task("recognise_file", attempt)(file, return_state=True)
            found[key] = state.result(raise_on_failure=False)
    if (sound := {key: each for key, each in found.items() if not isinstance(each, Exception)}) != known:
        write_json(cache, sound)
    return list(found.values())


def load(
    dataset: DatasetRun,
    reader: Step[Any, Loaded],
    *arguments: Any,
    accumulates: bool = False,
    roster: Callable[[list[Source[Loaded]]], str] | None = None,
    members: Members[Loaded] = lambda source, _: students_in(source),
) -> list[Source[Loaded]]:
    """The dataset's sources tonight: those stored, with the inbox's new files and versions.

    `reader(context, file, *arguments)` reads one file. A new version replaces the old, unless it lacks the
    old one's `members`. Where files `accumulate` it joins the old, and a bad one holds back no other.
    `roster` says whose students these are, where the rows have no `roster` or `assessment_id` to say so.
    """
    if dataset.obstacle:
        raise dataset.obstacle
    run = dataset.run
    arrivals = run.workspace.ledger.events("source", dataset=dataset.name)
    # Format 1's sources have no `since`.
    first_seen = {event["checksum"]: event["event_id"] for event in reversed(arrivals)}
    stored, withdrawn, returning = (
        [
            replace(s, output=s.output.typed(reader.result_type), since=s.since or first_seen[s.checksum])
            for s in sources
        ]
        for sources in (dataset.stored, dataset.exclusion.withdrawn, dataset.exclusion.returning)
    )
    if not stored:
        # A rollback took the whole dataset out. A corrected file still needs its items and its roster.
        returning += [source for source in withdrawn if source.loaded.is_description]
    kept_out = {source.identity for source in withdrawn} - {source.identity for source in returning}
    files = [file for file in dataset.files if file.identity not in kept_out]
    since = {source.identity: source.since for source in (*returning, *stored)}
    present = [
        Source(file.name, file.checksum, file.identity, output, since.get(file.identity, run.started))
        for file, output in _read(dataset, reader, files, arguments, accumulates)
    ]
    _record_arrivals(dataset, files, present, arrivals)

    versions = choose_versions(stored, returning, present)
    every = {source.identity: source for source in (*stored, *returning, *present)}
    sources = sorted(every.values() if accumulates else versions.kept, key=lambda source: source.identity)
    if kept_out and not stored and all(source.loaded.is_description for source in sources):
        step = f"Type `trilha restore {dataset.name}` to bring them back, or add corrected ones."
        raise InputError(dataset.name, "the files with its rows were rolled back.", step)
    if roster:
        dataset.roster = _name_roster(dataset, roster(sources))
    run.eraser.purge_dataset(dataset.folder, sources)
    dataset.used |= dict.fromkeys(source.output for source in sources)
    if not accumulates:
        for old, new in () if run.accept_shrink else versions.replaced:
            require_no_loss(old, new, members(old, sources), members(new, sources))
        for source in versions.outdated:
            dataset.say(
                f"The rolled-back {source.name} was not restored: a later version has taken its name."
            )
    dataset.sources = [*sources]
    return sources


def _read(
    dataset: DatasetRun,
    reader: Step[Any, Loaded],
    files: list[InboxFile],
    arguments: Sequence[Any],
    alone: bool,
) -> list[tuple[InboxFile, Output[Loaded]]]:
    """One file for each content: of copies, under the name that it was loaded by."""
    names = {(source.identity, source.name) for source in dataset.stored}
    distinct: dict[str, InboxFile] = {}
    for file in sorted(files, key=lambda file: ((file.identity, file.name) not in names, len(file.name))):
        distinct.setdefault(file.identity, file)
    used = dict(dataset.used)
    outcomes = reader.try_each(dataset, [(file, *arguments) for file in distinct.values()])
    # Until erased people are out of these rows, a failure must not leave them in the store.
    dataset.used = used
    read = []
    for file, outcome in zip(distinct.values(), outcomes, strict=True):
        if not isinstance(outcome, InputError):
            read.append((file, outcome))
        elif not alone:
            raise outcome
        else:
            where = outcome.where if outcome.where.startswith(file.name) else file.name
            cause = f"{outcome.cause}\nNothing in this file was loaded. The other files do not wait for it."
            dataset.refuse(InputError(where, cause, outcome.next_step))
    return read


def _record_arrivals(
    dataset: DatasetRun, files: list[InboxFile], read: Sequence[Source], known: list[Event]
) -> None:
    """Note each name of each file, copies and refused versions too: `forget` lists them."""
    outputs = {source.identity: source.output.path.name for source in read}
    noted = {(event["name"], event["output"]) for event in known}
    if new := [f for f in files if f.identity in outputs and (f.name, outputs[f.identity]) not in noted]:
        events = ({"name": f.name, "checksum": f.checksum, "output": outputs[f.identity]} for f in new)
        dataset.run.workspace.ledger.extend("source", [{"dataset": dataset.name, **each} for each in events])


def _name_roster(dataset: DatasetRun, roster: str) -> str:
    run = dataset.run
    # A published dataset's roster changes with its tables, in the manifest.
    if not dataset.published and run.eraser.rosters.get(dataset.name) != roster:
        run.workspace.ledger.append("roster", dataset=dataset.name, roster=roster)
    run.eraser.rosters[dataset.name] = roster
    return roster
