"""Digests of all that can change a result: a step's arguments, its code and the tables that it names."""

import ast
import hashlib
import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from warehouse.schema import catalog
from warehouse.schema.tables import dotted_names
from warehouse.sources.inbox import InboxFile
from warehouse.store.manifest import Source
from warehouse.store.outputs import Output

ROOT = Path(__file__).parents[2]
PACKAGES = ("tasks", "expectations", "warehouse", "models")
# These decide when code runs, or lead to every table. Neither is part of one step's result.
MACHINERY = ("tasks.runtime.step", "tasks.runtime.run", "warehouse.schema.catalog", "warehouse.errors")

Name = tuple[str, str]
"""A module, and a dotted name as code in it would write it."""


def fingerprint(value: Any) -> str:
    """Of plain data, settings and outputs. A table that a string in it names counts too."""
    text = json.dumps(value, default=_content, sort_keys=True)
    tables = "".join(map(repr, catalog.needed_by(dotted_names(text))))
    return hashlib.sha256((text + tables).encode()).hexdigest()[:20]


@cache
def code_fingerprint(function: Callable[..., Any]) -> str:
    """Of a function and every definition of ours that it reaches by name, wherever that stands.

    A class counts whole. Comments, docstrings and layout do not count, nor do other packages' versions.
    """
    seen: set[Name] = set()
    reached: set[_Definition] = set()
    waiting = [(function.__module__, function.__name__)]
    while waiting:
        if (name := waiting.pop()) not in seen and name[0] not in MACHINERY:
            seen.add(name)
            module = _module(name[0])
            waiting += module.follow(name[1])
            for definition in module.define(name[1].partition(".")[0]):
                reached.add(definition)
                waiting += [(name[0], used) for used in definition.names]
    tables = {table for definition in reached for table in definition.tables}
    return fingerprint([sorted(definition.digest for definition in reached), sorted(tables)])


def _content(value: Any) -> Any:
    """What about an argument can change a result: never a path, nor a file's name."""
    if isinstance(value, Output):
        return value.path.name
    if isinstance(value, InboxFile | Source):
        return value.identity if isinstance(value, InboxFile) else value.output
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
    raise TypeError(f"a step cannot take a {type(value).__name__}")


@dataclass(frozen=True)
class _Definition:
    """One statement at the top of a module."""

    digest: str
    names: frozenset[str]
    tables: frozenset[str]

    @classmethod
    def of(cls, statement: ast.stmt) -> "_Definition":
        names, tables = set(), set()
        for node in ast.walk(statement):
            match node:
                case ast.Name(id=name):
                    names.add(name)
                case ast.Attribute(value=ast.Name(id=name), attr=attribute):
                    names.add(f"{name}.{attribute}")
                case ast.Constant(value=str(text)):
                    tables |= dotted_names(text) & catalog.DECLARED.keys()
            # A quoted annotation names a class, too.
            hint = getattr(node, "annotation", None) or getattr(node, "returns", None)
            names |= set(re.findall(r"\w+", ast.unparse(hint)) if hint else ())
        digest = hashlib.sha256(ast.dump(statement).encode()).hexdigest()
        return cls(digest, frozenset(names), frozenset(tables))


class _Module:
    def __init__(self, file: Path) -> None:
        tree = ast.parse(file.read_bytes())
        self.imports: dict[str, set[Name]] = defaultdict(set)
        self.statements: dict[str, list[ast.stmt]] = defaultdict(list)
        self.define = cache(lambda name: [*map(_Definition.of, self.statements.get(name, ()))])
        for node in ast.walk(tree):
            match node:
                case ast.Module() | ast.FunctionDef() | ast.ClassDef():
                    node.body = [line for line in node.body if not _is_docstring(line)]
                case ast.ImportFrom(module=str(origin)) if origin.startswith(PACKAGES):
                    for alias in node.names:
                        self.imports[alias.asname or alias.name].add((origin, alias.name))
                case ast.ImportFrom() | ast.Import():
                    for alias in node.names:
                        alone = copy(node)
                        alone.names = [alias]
                        self.statements[(alias.asname or alias.name).partition(".")[0]].append(alone)
        for statement in tree.body:
            for name in _bound_by(statement):
                self.statements[name].append(statement)

    def follow(self, dotted: str) -> Iterator[Name]:
        """Where an imported name comes from. Of an imported module, only the attribute that is used."""
        name, _, attribute = dotted.partition(".")
        for origin, original in self.imports.get(name, ()):
            if not _file(f"{origin}.{original}").exists():
                yield origin, original
            elif attribute:
                yield f"{origin}.{original}", attribute


@cache
def _module(name: str) -> _Module:
    return _Module(_file(name) if name.startswith(PACKAGES) else Path(sys.modules[name].__file__ or ""))


def _file(module: str) -> Path:
    path = ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _bound_by(statement: ast.stmt) -> set[str]:
    """The names that a statement defines or may alter, as in `A, B = ...` and `A.update(...)`."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Assign(targets=targets):
            parts: list[ast.AST] = [*targets]
        case ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            parts = [target]
        case _:
            parts = [statement]
    return {node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name)}


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
