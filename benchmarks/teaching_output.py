"""Tables and pictures as docs/teaching-studies.md shows them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

COLOURS = ("#17594a", "#d9822b", "#3b6fb6", "#a23b72", "#777777", "#b5a642")


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], digits: int = 3) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def save(figure: Figure, path: Path) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=90)
