"""A TOML file as a pydantic model, with errors that say which key is wrong and why."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from warehouse.errors import InputError
from warehouse.sources.files import limits
from warehouse.sources.files.source import FileBytes, decode

Model = TypeVar("Model", bound=BaseModel)


def parse_toml(path: Path, shown_name: str) -> dict[str, Any]:
    source, content = FileBytes(path, shown_name), b""
    for block in source.utf8_blocks(limits.SETTINGS_BYTES):
        content += block
        if len(content) > limits.SETTINGS_BYTES:
            cause = f"it is larger than {limits.size(limits.SETTINGS_BYTES)}."
            raise InputError(shown_name, cause, "Check that it is the right file.")
    text = re.sub(r"\r+\n?", "\n", unicodedata.normalize("NFC", decode(content))).replace("\xa0", " ")
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = 'Write each setting as name = value, with text in straight "quotes" and a decimal point.'
        raise InputError(shown_name, f"it is not valid TOML: {error}.", hint) from None


def read_toml(path: Path, shown_name: str, model: type[Model]) -> Model:
    try:
        return model.model_validate(parse_toml(path, shown_name))
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is the news.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(shown_name, *_explain(faults[0], model)) from None


def _explain(fault: Mapping[str, Any], model: type[BaseModel]) -> tuple[str, str]:
    """The cause and the next step."""
    name = ".".join(part for part in fault["loc"] if isinstance(part, str) and "[" not in part)
    if fault["type"] == "extra_forbidden":
        known = list(_keys(model))
        near = _nearest(name.lower(), known)
        section = name.rpartition(".")[0]
        beside = [key.rpartition(".")[2] for key in known if key.rpartition(".")[0] == section]
        hint = (
            f"Did you mean {near}?" if near else f"Remove it. The keys here are {', '.join(beside or known)}."
        )
        return f"{name} is not a known key.", hint
    if fault["type"] == "missing":
        return f"{name} is missing.", f"Add a line that sets {name}."
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    message = message[:1].lower() + message[1:] if message[1:2].islower() else message
    return f"{name}: {message}." if name else f"{message}.", "Correct it and run again."


def _nearest(name: str, known: list[str]) -> str | None:
    """A near spelling in the same section, else the same key in another."""
    section, _, last = name.rpartition(".")
    beside = {key.rpartition(".")[2]: key for key in known if key.rpartition(".")[0] == section}
    anywhere = {key.rpartition(".")[2]: key for key in known}
    for keys, cutoff in ((beside, 0.8), (anywhere, 0.8), (beside, 0.6)):
        if near := difflib.get_close_matches(last, keys, n=1, cutoff=cutoff):
            return keys[near[0]]
    return None


def _keys(kind: Any, prefix: str = "") -> Iterator[str]:
    """The dotted name of every key in a model and in the models inside it."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield prefix + (field.alias or name)
            yield from _keys(field.annotation, f"{prefix}{field.alias or name}.")
    for inner in get_args(kind):
        yield from _keys(inner, prefix)
