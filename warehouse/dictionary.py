"""The data dictionary, from the declarations: `python -m warehouse.dictionary > docs/dictionary.md`."""

from collections.abc import Iterator

from warehouse.schema import catalog
from warehouse.schema.tables import Column, Table
from warehouse.store.workspace import database_name

INTRODUCTION = """\
# Data dictionary

Every table and view of a release. The files hold the same text as comments: see `duckdb_tables()`,
`duckdb_views()` and `duckdb_columns()`. Query `core`, `marts` and `meta`. The `storage` schema is the compact
form behind their views, and may change between versions.

This page is made by `python -m warehouse.dictionary > docs/dictionary.md`.
"""


def dictionary() -> str:
    lines = [INTRODUCTION]
    for restricted in (False, True):
        tables = [t for t in catalog.published() if t.restricted == restricted and t.schema != "storage"]
        tables.sort(key=lambda table: table.name)
        lines += [f"## {database_name(restricted)}", "", "| Table | Holds |", "|---|---|"]
        lines += [f"| [`{t.name}`](#{t.name.replace('.', '')}) | {_cell(t.meaning)} |" for t in tables]
        lines += [line for table in tables for line in _entry(table)]
        lines.append("")
    return "\n".join(lines)


def _entry(table: Table) -> Iterator[str]:
    key = f" Key: {', '.join(f'`{name}`' for name in table.key)}." if table.key else ""
    yield from ("", f"### {table.name}", "", f"{table.meaning}{key}{' A view.' if table.view else ''}", "")
    yield from ("| Column | Type | Meaning | Values |", "|---|---|---|---|")
    for column in table.columns:
        yield f"| `{column.name}` | {column.type} | {_cell(column.meaning)} | {_values(column)} |"


def _values(column: Column) -> str:
    rules = [", ".join(f"`{value}`" for value in column.allowed)] if column.allowed else []
    match column.between:
        case (None, high):
            rules.append(f"up to {high:g}")
        case (low, None):
            rules.append(f"{low:g} or more")
        case (low, high):
            rules.append(f"{low:g} to {high:g}")
    return "; ".join([*rules, *(["may be NULL"] if column.optional else [])])


def _cell(text: str) -> str:
    return text.replace("|", r"\|").replace("<", "&lt;")


if __name__ == "__main__":
    print(dictionary(), end="")
