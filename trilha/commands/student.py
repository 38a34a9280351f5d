"""`trilha student`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from trilha.study_plan.phrases import ENGLISH, PORTUGUESE
from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, say
from warehouse.errors import InputError


class Language(StrEnum):
    ENGLISH = "en"
    PORTUGUESE = "pt"
    BRAZILIAN = "pt-BR"


def student(
    student_id: str,
    file: Annotated[Path | None, typer.Argument(help="With --html: where to save the page.")] = None,
    html: Annotated[
        bool, typer.Option("--html", help="A printable page, to FILE or standard output.")
    ] = False,
    language: Annotated[
        Language, typer.Option("--language", "--lang", case_sensitive=False)
    ] = Language.ENGLISH,
    roster: Annotated[str | None, typer.Option(help="Needed when several rosters have this id.")] = None,
    assessment: Annotated[str | None, typer.Option(help="By default, the student's latest.")] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """One student's scores, the misses that cost most, and what to practise next."""
    from trilha.study_plan.layout import page, print_plan
    from trilha.study_plan.reading import read_record
    from trilha.study_plan.wording import Wording
    from warehouse.database import read_only

    if file and not html:
        raise InputError(
            str(file), "a file is written only with --html.", "Add --html, or give one id alone."
        )
    with read_only(open_workspace(workspace).database()) as connection:
        record = read_record(connection, student_id, roster, assessment)
    plan = Wording(record, ENGLISH if language == Language.ENGLISH else PORTUGUESE).plan()
    if not html:
        print_plan(plan)
    elif not file:
        typer.echo(page(plan).encode())
    else:
        _save(file, page(plan))
        say(f"Saved {file}.")


def _save(file: Path, text: str) -> None:
    """Readable by its owner alone, like the workspace that it came from."""
    try:
        with open(
            file, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)
        ) as stream:
            stream.write(text)
    except OSError as error:
        raise InputError(
            str(file), f"{error.strerror}.", "Name a file in a folder that you can write to."
        ) from None
