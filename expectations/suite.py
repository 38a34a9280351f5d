"""Suites as plain data, so that a night with nothing to check does not import Great Expectations."""

from dataclasses import dataclass

from warehouse.schema import catalog
from warehouse.schema.tables import Table, dotted_names

PROGRAM_FAULT = "This should not happen with any input. Report it as a fault in Trilha."


@dataclass(frozen=True)
class Check:
    """One expectation on a column of the suite's SELECT. With no other rule, the column must be true.

    Empty values pass, unless `is_required`. NaN is within no bounds.
    """

    column: str
    claim: str
    next_step: str = PROGRAM_FAULT
    between: tuple[float | None, float | None] | None = None
    allowed: tuple[str, ...] | None = None
    is_required: bool = False
    unique_with: tuple[str, ...] | None = None
    """No two rows share the column and these others."""


@dataclass(frozen=True)
class Suite:
    """Checks on one SELECT over declared tables."""

    name: str
    select: str
    checks: tuple[Check, ...]

    @property
    def is_private(self) -> bool:
        """Whether a value could be one person's, and so must stay out of the results."""
        tables = catalog.needed_by(dotted_names(self.select))
        columns = {column.name for table in tables for column in table.columns}
        return any(table.restricted for table in tables) or bool(columns & {"student_id", "student_key"})


def declared_suite(table: Table) -> Suite:
    """What a table's declaration promises."""
    checks = []
    if table.key:
        checks.append(
            Check(table.key[0], f"no two rows share {', '.join(table.key)}", unique_with=table.key[1:])
        )
    for column in table.columns:
        name = column.name
        if not column.optional:
            checks.append(Check(name, f"{name} is never empty", is_required=True))
        if column.between:
            low, high = ("any" if bound is None else f"{bound:g}" for bound in column.between)
            checks.append(Check(name, f"{name} runs from {low} to {high}", between=column.between))
        if column.allowed:
            checks.append(Check(name, f"{name} is a known value", allowed=column.allowed))
    return Suite(table.name, f"FROM {table.name}", tuple(checks))
