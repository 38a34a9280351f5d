"""`trilha student`."""

from typing import Annotated

import typer

from trilha.pages import FileArgument, HtmlOption, Language, LanguageOption, deliver, require_html_for
from trilha.study_plan.phrases import ENGLISH, PORTUGUESE
from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace


def student(
    student_id: str,
    file: FileArgument = None,
    html: HtmlOption = False,
    language: LanguageOption = Language.ENGLISH,
    roster: Annotated[str | None, typer.Option(help="Needed when several rosters have this id.")] = None,
    assessment: Annotated[str | None, typer.Option(help="By default, the student's latest.")] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """One student's scores, the misses that cost most, and what to practise next."""
    from trilha.study_plan.layout import page, print_plan
    from trilha.study_plan.reading import read_record
    from trilha.study_plan.wording import Wording
    from warehouse.database import read_only

    require_html_for(file, html)
    with read_only(open_workspace(workspace).database()) as connection:
        record = read_record(connection, student_id, roster, assessment)
    plan = Wording(record, ENGLISH if language == Language.ENGLISH else PORTUGUESE).plan()
    if html:
        deliver(page(plan), file)
    else:
        print_plan(plan)
