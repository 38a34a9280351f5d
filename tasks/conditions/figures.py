"""A text model's held-out figures by slice, as gates and as the tables of its card."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tasks.registry.candidate import Gate
from tasks.registry.card import table
from warehouse.store.manifest import Source

if TYPE_CHECKING:
    from models.estimates import Estimate

Row = dict[str, Any]
"""As in marts.condition_metrics: a metric's value and interval in one part of a breakdown."""


def figure_rows(breakdown: str, part: str, texts: int, estimates: dict[str, "Estimate"]) -> list[Row]:
    where = {"breakdown": breakdown, "part": part, "texts": texts}
    return [
        where | {"metric": metric, "value": value, "low": low, "high": high}
        for metric, (value, low, high) in estimates.items()
    ]


def slice_gates(figures: list[Row], metric: str, recall: float, sources: Sequence[Source]) -> list[Gate]:
    """A slice fails when its test texts rule the promise out. A handful of them seldom can."""
    return [
        Gate(f"the high end of recall by {row['breakdown']}, {_name(row, sources)}", row["high"], recall)
        for row in figures
        if row["metric"] == metric and row["breakdown"] in ("source", "length", "language")
    ]


def figure_tables(figures: list[Row], sources: Sequence[Source]) -> list[str]:
    """One for each breakdown."""
    tables = []
    for breakdown in dict.fromkeys(row["breakdown"] for row in figures):
        rows = [row for row in figures if row["breakdown"] == breakdown]
        metrics = list(dict.fromkeys(row["metric"] for row in rows))
        cells = {(r["part"], r["metric"]): "{value:.3f} ({low:.3f} to {high:.3f})".format(**r) for r in rows}
        lines = (
            (_name(row, sources), row["texts"], *(cells.get((part, metric), "") for metric in metrics))
            for part, row in {row["part"]: row for row in rows}.items()
        )
        tables.append(table((breakdown, "texts", *metrics), lines))
    return tables


def _name(row: Row, sources: Sequence[Source]) -> str:
    return next((source.name for source in sources if source.source_id == row["part"]), row["part"])
