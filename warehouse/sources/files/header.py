"""Finding the header among a file's first rows, and naming its columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

Rows = Sequence[Sequence[str]]

# How many rows are looked at, and so how far down the header can be.
HEAD_ROWS = 60
_INDEX_TITLE = re.compile(r"(unnamed: \d+|__index_level_\d+__|\.\.\.\d+)?", re.IGNORECASE)


def key(title: str) -> str:
    """A name without case, accents or punctuation: ' Situação Final' is 'situacao_final'."""
    letters = unicodedata.normalize("NFKD", title.casefold())
    plain = "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))
    return re.sub(r"[\W_]+", "_", plain).strip("_") or title.strip()


def squeezed(title: str) -> str:
    """A key without its underscores, so that 'StudentID' finds 'student_id'."""
    return key(title).replace("_", "")


def is_unnamed(title: str) -> bool:
    """No title, or the one that pandas or R gives to row numbers."""
    return _INDEX_TITLE.fullmatch(title) is not None


def expected_row(rows: Rows, expect: Collection[str]) -> int | None:
    """The row that holds the most of the expected names, if any holds one."""
    wanted = {squeezed(name) for name in expect}
    if not wanted:
        return None
    full = fullest_row(rows)
    found = [
        len(wanted.intersection(squeezed(cell) for cell in row if len(cell) < 80))
        for row in rows[: (full or 0) + 5]
    ]
    if not any(found):
        return None
    # A title may be one of the names too, but the header is wider.
    return max(range(len(found)), key=lambda at: (found[at], _titled(rows[at]), -at))


def fullest_row(rows: Rows) -> int | None:
    """The first row about as full as the table below it. Titles and notes are shorter."""
    used = [at for at, row in enumerate(rows) if _filled(row)]
    used = [at for at in used if not rows[at][0].startswith("# ")] or used
    if not used:
        return None
    width = usual_width([rows[at] for at in used])
    most = max(_filled(rows[at]) for at in used if len(rows[at]) == width)
    for at in used:
        if _titled(rows[at]) >= 0.75 * most:
            return at
    return used[0]


def header_row(rows: Rows, expect: Collection[str]) -> int | None:
    expected = expected_row(rows, expect)
    return fullest_row(rows) if expected is None else expected


def usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _titled(row: Sequence[str]) -> int:
    """Filled cells, counting the empty corner above an index column."""
    return _filled(row) + (len(row) > 1 and not row[0].strip())


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())
