"""Every row is accounted for: rows read = rows loaded + rows quarantined."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.errors import InputError
from warehouse.sources.files import limits

# No column's key starts with an underscore, so this never collides with one.
LINE = "_line"

Rows = TypeVar("Rows", pa.RecordBatch, pa.Table)


@dataclass(frozen=True)
class Account:
    read: int
    loaded: int
    quarantine: pa.Table  # line, reason
    bad: int  # the quarantined rows that count against the file


class Tally:
    """The rows of one file that were set aside. A later step takes over with `earlier_bad`."""

    def __init__(self, name: str, rows_read: int = 0, earlier_bad: int = 0) -> None:
        self.name, self.rows_read, self._earlier_bad = name, rows_read, earlier_bad
        self._rejected: list[tuple[np.ndarray, str, bool]] = []

    def reject(self, lines: Any, reason: str, expected: bool = False) -> None:
        """Quarantine rows. `expected` ones, such as absent candidates, are not held against the file."""
        if len(lines):
            self._rejected.append((np.asarray(lines, np.int64), reason, expected))

    def keep(self, rows: Rows, ok: Any, reason: str, expected: bool = False) -> Rows:
        """The rows where `ok` is true. The others are quarantined."""
        ok = pc.fill_null(pa.array(ok, pa.bool_()) if isinstance(ok, np.ndarray | list) else ok, False)
        if pc.all(ok, min_count=0).as_py():
            return rows
        self.reject(rows[LINE].filter(pc.invert(ok)), reason, expected)
        return rows.filter(ok)

    @property
    def rejected_lines(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int64), *(lines for lines, _, _ in self._rejected)])

    def account(self, loaded: int, bad_share: float = limits.BAD_ROW_SHARE) -> Account:
        """Check that no row went missing, and refuse the file if too many were bad."""
        groups = self._rejected
        lines, first = np.unique(self.rejected_lines, return_index=True)
        group = np.repeat(np.arange(len(groups)), [lines.size for lines, _, _ in groups])[first]
        if loaded + lines.size != self.rows_read:
            raise RuntimeError(
                f"{self.name}: {self.rows_read:,} rows were read, "
                f"but {loaded:,} were loaded and {lines.size:,} quarantined."
            )
        reasons = pa.array([reason for _, reason, _ in groups], pa.string()).take(group)
        quarantine = pa.table({"line": lines, "reason": reasons})
        is_bad = ~np.array([expected for _, _, expected in groups], bool)[group]
        bad = int(is_bad.sum()) + self._earlier_bad
        if is_bad.any() and bad > bad_share * self.rows_read:
            raise InputError(
                self.name,
                f"{bad:,} of {self.rows_read:,} rows are bad, above the limit of {bad_share:.0%}: "
                f"{_commonest(quarantine.filter(is_bad))}.",
                "Correct or remove those rows, and run again.",
            )
        return Account(self.rows_read, loaded, quarantine, bad)


def _commonest(bad: pa.Table) -> str:
    counts = bad.group_by("reason", use_threads=False).aggregate([("line", "count"), ("line", "min")])
    top = counts.sort_by([("line_count", "descending"), ("line_min", "ascending")]).slice(0, 3)
    return "; ".join(
        f"{row['reason']} ({row['line_count']:,}, first on line {row['line_min']:,})"
        for row in top.to_pylist()
    )
