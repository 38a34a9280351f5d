"""Charts laid out for `templates/blocks.html` to draw as SVG.

A plotting library takes longer to import than a whole report may take to write.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

LEFT, RIGHT, TOP, BOTTOM = 52, 428, 10, 226
"""The plot's edges, in a picture of 440 by 270."""


@dataclass(frozen=True)
class Series:
    name: str
    xs: Sequence[float]
    ys: Sequence[float]
    kind: str = "line"
    """line, points, bars (evenly spaced), guide (dashed), or thread (one of many faint lines)."""

    @cached_property
    def points(self) -> list[tuple[float, float]]:
        pairs = zip(self.xs, self.ys, strict=True)
        return [(x, y) for x, y in pairs if x is not None and y is not None and math.isfinite(x + y)]

    @cached_property
    def half_width(self) -> float:
        xs = sorted({x for x, _ in self.points})
        gaps = (after - before for before, after in pairwise(xs))
        return min(gaps, default=1) / 2 if self.kind == "bars" else 0


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        """Where a value falls in the picture."""
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The place and label of each of up to seven round values."""
        least = (self.high - self.low) / 6
        unit = 10 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        counts = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return [(self(count * step), _label(count * step)) for count in counts]


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None

    @cached_property
    def x(self) -> Axis:
        values = (x + side * s.half_width for s in self.series for x, _ in s.points for side in (-1, 1))
        return Axis(*(self.x_range or _span(list(values))), LEFT, RIGHT)

    @cached_property
    def y(self) -> Axis:
        values = [y for series in self.series for _, y in series.points]
        if any(series.kind == "bars" for series in self.series):
            from_zero = (0.0, max(values, default=0) * 1.05 or 1.0)
            return Axis(*(self.y_range or from_zero), BOTTOM, TOP)
        return Axis(*(self.y_range or _span(values)), BOTTOM, TOP)

    @property
    def coloured(self) -> list[Series]:
        """Those with a colour of their own, and a place in the legend."""
        return [series for series in self.series if series.kind not in ("guide", "thread")]

    def path(self, series: Series) -> str:
        points = [(self.x(x), self.y(y)) for x, y in series.points]
        if series.kind == "points":
            return "".join(f"M{x} {y}h0" for x, y in points)
        if series.kind == "bars":
            half = 0.88 * (self.x(self.x.low + series.half_width) - LEFT)
            return "".join(f"M{x - half:.1f} {BOTTOM}V{y}H{x + half:.1f}V{BOTTOM}z" for x, y in points)
        return "M" + "L".join(f"{x} {y}" for x, y in points) if points else ""


def _span(values: Sequence[float]) -> tuple[float, float]:
    low, high = min(values, default=0), max(values, default=1)
    margin = (high - low) * 0.03 or 0.5
    return low - margin, high + margin


def _label(value: float) -> str:
    if abs(value) >= 1e6:
        return f"{value / 1e6:g}M"
    return f"{value / 1e3:g}k" if abs(value) >= 1e4 else f"{value:g}"
