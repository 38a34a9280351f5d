"""`trilha fetch-encoder`."""

from pathlib import Path
from typing import Annotated

import typer

from trilha.terminal import say
from warehouse.errors import InputError


def fetch_encoder(
    source: Annotated[
        Path | None,
        typer.Option("--from", help="A folder with the model's files, for a machine that is offline."),
    ] = None,
) -> None:
    """Download the concern model's sentence encoder (480 MB) into the installation, for all workspaces."""
    from tasks.conditions import encoder_files

    say(f"Fetching {encoder_files.NAME}, and reading the shipped examples with it. This takes a minute.")
    try:
        encoder_files.fetch(source)
    except OSError as error:
        step = "Use the account that installed Trilha, or name another folder in TRILHA_ENCODER."
        raise InputError(str(encoder_files.folder()), f"{error.strerror}.", step) from None
    say(f"The encoder is in {encoder_files.folder()}.")
