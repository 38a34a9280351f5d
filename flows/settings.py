"""Every setting of `trilha.toml`."""

from typing import Any

from pydantic import create_model

from flows.pipelines import PIPELINES
from tasks.settings import SharedSettings
from warehouse.errors import InputError
from warehouse.sources.files.toml import parse_toml, read_toml
from warehouse.store.workspace import Workspace

_SECTIONS: dict[str, Any] = {
    name: (section, section())
    for pipeline in PIPELINES.values()
    for name, section in pipeline.settings.items()
}
Settings: type[SharedSettings] = create_model("Settings", __base__=SharedSettings, **_SECTIONS)


def read_settings(workspace: Workspace) -> SharedSettings:
    file = workspace.settings_file
    return read_toml(file, file.name, Settings) if file.exists() else Settings()


def unchecked_section(workspace: Workspace, name: str) -> dict[str, Any]:
    """For what must work although another setting is wrong, such as telling someone so."""
    try:
        section = parse_toml(workspace.settings_file, workspace.settings_file.name).get(name)
    except InputError:
        return {}
    return section if isinstance(section, dict) else {}
