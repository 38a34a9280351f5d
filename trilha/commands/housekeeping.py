"""`trilha rollback`, `drop`, `restore` and `forget`."""

from pathlib import Path
from typing import Annotated

import typer

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, say

Dataset = Annotated[str, typer.Argument(help="As `trilha status` names it.")]


def rollback(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Go back to the previous release. The files that came since stay out until `trilha restore`."""
    from flows.settings import read_settings
    from tasks.runtime import undo

    place = open_workspace(workspace)
    changed = undo.roll_back(place, read_settings(place))
    say(f"Rolled back to the data of the release before. Changed: {', '.join(changed)}.")
    say("Later runs keep it so, and load any newer file. `trilha restore DATASET` undoes this.")


def drop(dataset: Dataset, workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Remove a dataset from the release, and keep it out of later ones."""
    from flows.settings import read_settings
    from tasks.runtime import undo

    place = open_workspace(workspace)
    undo.drop(place, dataset, read_settings(place))
    say(f"Dropped {dataset}. `trilha restore {dataset}` lets it be loaded afresh from the inbox.")


def restore(dataset: Dataset, workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Lift a drop or a rollback from a dataset."""
    from flows.settings import read_settings
    from tasks.runtime import undo

    place = open_workspace(workspace)
    undo.restore(place, dataset, read_settings(place))
    say(f"The next run will load {dataset} again.")


def forget(
    student_id: str,
    roster: Annotated[str | None, typer.Option(help="Needed when several rosters have this id.")] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Erase a person from the store and every kept release, for good."""
    from flows.settings import read_settings
    from tasks.runtime import undo

    place = open_workspace(workspace)
    rosters, names = undo.forget(place, student_id, roster, read_settings(place))
    say(f"Erased {student_id} of roster {' and '.join(sorted(rosters))}. Later runs keep this person out.")
    # A zip's member is there as long as the zip is.
    if files := [
        name for name in names if any((place.root / p).is_file() for p in (Path(name), *Path(name).parents))
    ]:
        say("These inbox files held the person when they were loaded. Edit or delete them:")
        for name in files:
            say(f"  {name}")
