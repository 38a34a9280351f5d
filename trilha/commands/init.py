"""`trilha init`."""

import json
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, say

if TYPE_CHECKING:
    from pydantic import BaseModel


def init(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Make the inbox folders and a commented trilha.toml."""
    from flows.pipelines import inbox_folders
    from flows.settings import Settings

    place = open_workspace(workspace)
    place.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in inbox_folders():
        (place.inbox / folder).mkdir(parents=True, exist_ok=True)
    if not place.settings_file.exists():
        lines = ["# Every setting is optional. To change one, remove the # before it.", *template(Settings())]
        place.settings_file.write_text("\n".join(lines) + "\n", encoding="utf-8")
    say(f"Put files under {place.inbox} and type `trilha run`. Settings are in {place.settings_file}.")


def template(section: "BaseModel", path: str = "") -> Iterator[str]:
    """Each setting's description and default, as commented TOML."""
    from pydantic import BaseModel

    fields, defaults = type(section).model_fields, dict(section)
    inner = {name: value for name, value in section if isinstance(value, BaseModel)}
    for name in [name for name in fields if name not in inner]:
        yield from (f"## {line}" for line in textwrap.wrap(fields[name].description or "", 100))
        default = "..." if defaults[name] is None else json.dumps(defaults[name], ensure_ascii=False)
        yield f"# {name} = {default}"
    for name, value in inner.items():
        yield from ("", f"[{path}{name}]")
        yield from template(value, f"{path}{name}.")
