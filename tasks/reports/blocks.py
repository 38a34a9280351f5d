"""What a page is made of. `templates/blocks.html` draws each block, and escapes all its text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import duckdb

from tasks.runtime.fingerprint import fingerprint
from warehouse.store.manifest import DatasetState


def page_name(dataset: str, kind: str = "dataset") -> str:
    plain = re.sub(r"[^a-z0-9-]", "_", dataset.lower())[:80]
    return f"{kind}-{plain}.html" if plain == dataset else f"{kind}-{plain}-{fingerprint(dataset)[:6]}.html"


@dataclass(frozen=True)
class Subject:
    """One dataset, in the release that is being made."""

    dataset: str
    state: DatasetState
    connection: duckdb.DuckDBPyConnection

    @property
    def folder(self) -> str:
        """Where the pages that its pipeline's `subpages` gives lie, from its own page."""
        return page_name(self.dataset).removesuffix(".html")

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        """A query of warehouse.duckdb. A report never opens restricted.duckdb."""
        return self.connection.execute(sql, parameters).fetchall()


@dataclass(frozen=True)
class Section:
    title: str
    lead: str
    blocks: Sequence[object]


@dataclass(frozen=True)
class Link:
    text: str
    target: str


@dataclass(frozen=True)
class Badge:
    text: str
    tone: str
    """good, bad, warn or quiet."""


@dataclass(frozen=True)
class Notice:
    text: str
    tone: str = "bad"


@dataclass(frozen=True)
class Figures:
    """A row of headline numbers, each with its label."""

    figures: Sequence[tuple[str, object]]


@dataclass(frozen=True)
class DataTable:
    """A table of texts, numbers, links and badges. With `folded`, it opens on a click on those words."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    folded: str | None = None
    scrolls: bool = False
    """Whether it keeps to the height of the screen."""

    @property
    def is_numeric(self) -> list[bool]:
        return [
            any(isinstance(row[place], int | float) and not isinstance(row[place], bool) for row in self.rows)
            for place in range(len(self.header))
        ]


@dataclass(frozen=True)
class Bars:
    """Labelled horizontal bars, from zero."""

    title: str
    values: Sequence[tuple[str, float]]

    def share(self, value: float | None) -> float:
        return abs(value or 0) / (max(abs(other or 0) for _, other in self.values) or 1)


@dataclass(frozen=True)
class Matrix:
    """Counts, each shaded by its share of its row."""

    title: str
    row_labels: Sequence[str]
    column_labels: Sequence[str]
    counts: Sequence[Sequence[int]]
