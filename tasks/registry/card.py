"""The Markdown of a model card. `candidate` adds the gates to every card."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(escape(str(cell)) for cell in line)} |" for line in lines)


def escape(text: str) -> str:
    """Names that users chose stay text."""
    return "".join(f"\\{c}" if c in "\\`*[]<>|&" else c for c in " ".join(text.split()))
