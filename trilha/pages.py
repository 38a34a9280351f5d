"""What the commands that make one person's or one institution's page share."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from trilha.terminal import say
from warehouse.errors import InputError


class Language(StrEnum):
    ENGLISH = "en"
    PORTUGUESE = "pt"
    BRAZILIAN = "pt-BR"


FileArgument = Annotated[Path | None, typer.Argument(help="With --html: where to save the page.")]
HtmlOption = Annotated[bool, typer.Option("--html", help="A printable page, to FILE or standard output.")]
LanguageOption = Annotated[Language, typer.Option("--language", "--lang", case_sensitive=False)]


def require_html_for(file: Path | None, html: bool) -> None:
    if file and not html:
        raise InputError(
            str(file), "a file is written only with --html.", "Add --html, or give one id alone."
        )


def deliver(page: str, file: Path | None) -> None:
    """To standard output, or to a file that its owner alone can read, like the workspace."""
    if not file:
        typer.echo(page.encode())
        return
    try:
        with open(
            file, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)
        ) as stream:
            stream.write(page)
    except OSError as error:
        raise InputError(
            str(file), f"{error.strerror}.", "Name a file in a folder that you can write to."
        ) from None
    say(f"Saved {file}.")
