"""Suites as plain data, so that a night with nothing to check does not import Great Expectations."""

from dataclasses import dataclass

from warehouse.schema.tables import Table

PROGRAM_FAULT = "This should not happen with any input. Report it as a fault in Trilha."


@dataclass(frozen=True)
class Check:
    """One expectation on a column of the suite's SELECT. With no bounds or set, the column must be true.

    Empty values pass. `mostly` is the share of the others that must.
    """

    column: str
    claim: str
    next_step: str = PROGRAM_FAULT
    between: tuple[float | None, float | None] | None = None
    allowed: tuple[str, ...] | None = None
    mostly: float = 1.0


@dataclass(frozen=True)
class Suite:
    """Checks on one SELECT over declared tables. Of private text it selects only ids, lengths and flags."""

    name: str
    select: str
    checks: tuple[Check, ...]


def declared_suite(table: Table) -> Suite:
    """What a table's declaration promises."""
    selected, checks = [], []
    if required := [f'"{column.name}" IS NOT NULL' for column in table.columns if not column.optional]:
        selected.append(f"{' AND '.join(required)} AS is_complete")
        checks.append(Check("is_complete", "required values are present"))
    if table.key:
        key = ", ".join(f'"{name}"' for name in table.key)
        selected.append(f"(SELECT count(*) = count(DISTINCT ({key})) FROM {table.name}) AS has_unique_key")
        checks.append(Check("has_unique_key", f"no two rows share {', '.join(table.key)}"))
    for column in table.columns:
        if column.between:
            low, high = ("any" if bound is None else f"{bound:g}" for bound in column.between)
            checks.append(
                Check(column.name, f"{column.name} runs from {low} to {high}", between=column.between)
            )
        elif column.allowed:
            checks.append(Check(column.name, f"{column.name} is a known value", allowed=column.allowed))
        else:
            continue
        selected.append(f'"{column.name}"')
    return Suite(table.name, f"SELECT {', '.join(selected) or 1} FROM {table.name}", tuple(checks))
