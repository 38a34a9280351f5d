"""`trilha rollback`, `drop`, `restore` and `forget`."""

from pathlib import Path
from typing import Annotated

import typer

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, say
from warehouse.errors import InputError

Dataset = Annotated[str, typer.Argument(help="As `trilha status` names it.")]


def rollback(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Go back to the previous release. The files that came since stay out until `trilha restore`."""
    from flows.settings import read_settings
    from tasks.housekeeping import roll_back
    from tasks.registry.client import Registry

    place = open_workspace(workspace)
    with place.writing():
        settings = read_settings(place)
        target, changed = roll_back(place, Registry(place, settings.registry), settings.releases)
    say(f"Rolled back to the data of release {target.release_id}. Changed: {', '.join(changed)}.")
    say("Later runs keep it so, and load any newer file. `trilha restore DATASET` undoes this.")


def drop(dataset: Dataset, workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Remove a dataset from the release, and keep it out of later ones."""
    from flows.settings import read_settings
    from tasks import housekeeping
    from tasks.registry.client import Registry

    place = open_workspace(workspace)
    with place.writing():
        settings = read_settings(place)
        housekeeping.drop(place, dataset, Registry(place, settings.registry), settings.releases)
    say(f"Dropped {dataset}. `trilha restore {dataset}` lets it be loaded afresh from the inbox.")


def restore(dataset: Dataset, workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Lift a drop or a rollback from a dataset."""
    from tasks import housekeeping

    place = open_workspace(workspace)
    with place.writing():
        housekeeping.restore(place, dataset)
    say(f"The next run will load {dataset} again.")


def forget(
    student_id: str,
    roster: Annotated[str | None, typer.Option(help="Needed when several rosters have this id.")] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Erase a person from the store and every kept release, for good."""
    from flows.settings import read_settings
    from tasks import housekeeping
    from warehouse.store.erasure import holders
    from warehouse.store.manifest import source_names

    place = open_workspace(workspace)
    with place.writing():
        found = holders(place, student_id)
        choices = sorted(found)
        if roster is None and len(choices) > 1:
            cause = f"{len(choices)} rosters have this id: {', '.join(choices)}."
            raise InputError(student_id, cause, "Choose one with --roster. Nothing was erased.")
        if roster is None and not choices:
            step = (
                "Check the id. To keep out a person who has not been loaded, name their roster with --roster."
            )
            raise InputError(student_id, "the store holds no student with this id.", step)
        roster = roster or choices[0]
        if choices and roster not in choices:
            cause = f"roster {roster} has no such student; the id is in {', '.join(choices)}."
            raise InputError(student_id, cause, "Check the roster. Nothing was erased.")
        files = [n for n in source_names(place, found.get(roster, set())) if _is_in_inbox(place.root / n)]
        housekeeping.forget(place, roster, student_id, read_settings(place).releases)
    say(f"Erased {student_id} of roster {roster}. Later runs keep this person out.")
    if files:
        say("These inbox files held the person when they were loaded. Edit or delete them:")
        for name in files:
            say(f"  {name}")


def _is_in_inbox(name: Path) -> bool:
    """A zip's member is there as long as the zip is."""
    return any(path.is_file() for path in (name, *name.parents))
