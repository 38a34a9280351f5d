"""Every table that a module of this package declares."""

import pkgutil
from collections.abc import Iterable
from graphlib import TopologicalSorter
from importlib import import_module

from warehouse import schema
from warehouse.schema.tables import Table, dotted_names

_MODULES = [
    module.name
    for module in pkgutil.walk_packages(schema.__path__, f"{schema.__name__}.")
    if module.name != __name__
]
DECLARED = {
    value.name: value
    for module in _MODULES
    for value in vars(import_module(module)).values()
    if isinstance(value, Table)
}


def needed_by(names: Iterable[str]) -> list[Table]:
    """The declared tables among these names and all that they read, each view after its tables."""
    reads: dict[str, list[str]] = {}
    waiting = sorted(DECLARED.keys() & names)
    while waiting:
        if (name := waiting.pop()) not in reads:
            reads[name] = sorted(DECLARED.keys() & dotted_names(DECLARED[name].view or ""))
            waiting += reads[name]
    return [DECLARED[name] for name in TopologicalSorter(reads).static_order()]


def published() -> list[Table]:
    return [table for table in needed_by(DECLARED) if table.is_published]


def tables_called(names: set[str]) -> list[Table]:
    if missing := names - DECLARED.keys():
        raise LookupError(f"{', '.join(sorted(missing))} must be declared in a module of warehouse/schema/")
    return [DECLARED[name] for name in sorted(names) if DECLARED[name].is_published]
