"""A column is declared once. DDL, comments, checks and the data dictionary all derive from it."""

import re
from dataclasses import dataclass


def literal(text: object) -> str:
    """Any value as an SQL string, so that it stays text."""
    return "'" + str(text).replace("'", "''") + "'"


def dotted_names(text: str) -> set[str]:
    """Whatever in it could be a table's name."""
    return set(re.findall(r"\b[a-z]+\.[a-z_]+\b", text))


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    meaning: str
    optional: bool = False
    between: tuple[float | None, float | None] | None = None
    allowed: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Table:
    """A table, or with `view` a SELECT over other declared tables."""

    name: str
    meaning: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    restricted: bool = False
    view: str | None = None
    is_published: bool = True
    """False for rows that only later steps read."""

    @property
    def schema(self) -> str:
        return self.name.partition(".")[0]

    def definition(self) -> str:
        if self.view:
            names = ", ".join(f'"{column.name}"' for column in self.columns)
            return f"CREATE VIEW {self.name} AS SELECT {names} FROM ({self.view})"
        columns = ", ".join(f'"{column.name}" {column.type}' for column in self.columns)
        return f"CREATE TABLE {self.name} ({columns})"

    def comments(self) -> list[str]:
        return [
            f"COMMENT ON {'VIEW' if self.view else 'TABLE'} {self.name} IS {literal(self.meaning)}",
            *(f'COMMENT ON COLUMN {self.name}."{c.name}" IS {literal(c.meaning)}' for c in self.columns),
        ]


MODEL_VERSION = Column(
    "model_version", "VARCHAR", "The registered model that made this row; see meta.models."
)
