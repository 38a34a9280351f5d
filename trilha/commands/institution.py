"""`trilha institution`."""

from typing import TYPE_CHECKING, Annotated

import typer

from trilha.pages import FileArgument, HtmlOption, Language, LanguageOption, deliver, require_html_for
from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, print_table, say

if TYPE_CHECKING:
    from tasks.reports.institution_page.wording import InstitutionPage


def institution(
    study: Annotated[str, typer.Argument(help="Its folder's name in inbox/institutions/.")],
    institution_id: Annotated[str, typer.Argument(metavar="ID", help="The institution's id, or its name.")],
    file: FileArgument = None,
    html: HtmlOption = False,
    language: LanguageOption = Language.ENGLISH,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """One institution's grade, what holds it back, what would raise it, and whom to learn from."""
    from tasks.reports.institution_page.layout import as_html
    from tasks.reports.institution_page.phrases import ENGLISH, PORTUGUESE
    from tasks.reports.institution_page.reading import find_institution, read_study
    from tasks.reports.institution_page.wording import Wording
    from warehouse.database import read_only

    require_html_for(file, html)
    with read_only(open_workspace(workspace).database()) as connection:
        found = find_institution(connection, study, institution_id)
        record = read_study(connection, study, only=found)
    page = Wording(record, found, ENGLISH if language == Language.ENGLISH else PORTUGUESE).page()
    if html:
        deliver(as_html(page), file)
    else:
        _print(page)


def _print(page: "InstitutionPage") -> None:
    say(page.title, "bold")
    say(page.subtitle)
    for part in page.parts:
        say(f"\n{part.title}", "bold")
        for text in (*part.lead, *(f"  - {entry.heading}: {entry.detail}" for entry in part.entries)):
            say(text)
        if part.table:
            print_table(part.table[0], part.table[1:])
        for note in part.notes:
            say(note, "dim")
    say(f"\n{page.footer}", "dim")
