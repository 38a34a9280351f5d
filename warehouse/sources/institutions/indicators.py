"""A study's table of indicators: one row an institution."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.errors import InputError
from warehouse.sources.files import cells
from warehouse.sources.files.header import key
from warehouse.sources.files.spelling import number_readings
from warehouse.sources.files.table import LINE, InputTable, open_table
from warehouse.sources.institutions.design import MAX_GRADES, StudyDesign, match, suggestion
from warehouse.sources.institutions.judgements import TOTALS

MAX_INSTITUTIONS = 50_000
NAME_TITLES = ("name", "nome", "nombre")


@dataclass(frozen=True)
class Institution:
    peer_group: str | None
    known_grade: str | None
    values: tuple[float | None, ...]  # of StudyDesign.indicators
    inapplicable: tuple[str, ...]  # the outputs that applies_when rules out
    name: str | None = field(compare=False)


def count_rows(path: Path, shown: str) -> int:
    table = open_table(path, shown)
    for _ in table.batches(table.columns[:1]):
        _require_size(shown, table.rows_read)
    return table.rows_read


def institution_ids(path: Path, shown: str, design: StudyDesign) -> list[str]:
    return (
        sorted({identity for _, identity, _ in _rows(open_table(path, shown), design)}) if design.id else []
    )


def read_institutions(
    files: Sequence[tuple[Path, str]], design: StudyDesign
) -> tuple[dict[str, Institution], list[pa.Table]]:
    """The institutions of all the files, by id, and each file's quarantined rows."""
    if len(files) > 1 and not design.id:
        raise InputError(
            " and ".join(shown for _, shown in files),
            "several tables can be joined only by an id, and study.toml names none.",
            'Set id or, to leave a table out, add ignore = ["ITS NAME"] to study.toml.',
        )
    found: dict[str, Institution] = {}
    places: dict[str, str] = {}
    quarantines = []
    for path, shown in files:
        table, before = open_table(path, shown), len(found)
        for line, identity, institution in _rows(table, design):
            place = f"{shown}, line {line:,}"
            if identity not in found:
                found[identity], places[identity] = institution, place
            elif found[identity] == institution:
                table.reject([line], "repeats another row", expected=True)
            else:
                raise InputError(
                    f"{places[identity]} and {place}",
                    f"both have the id {identity}, with different figures.",
                    'Keep one. If an id takes several columns, list them: id = ["university", "course"]. '
                    'To leave out an old table, add ignore = ["ITS NAME"] to study.toml.',
                )
        quarantines.append(table.account(loaded=len(found) - before).quarantine)
    where = " and ".join(shown for _, shown in files)
    _require_size(where, len(found))
    _require_substance(where, list(found.values()), design)
    return _with_one_spelling(where, dict(sorted(found.items())), design), quarantines


def _rows(table: InputTable, design: StudyDesign) -> list[tuple[int, str, Institution]]:
    column = _columns(table, design)
    named_by = [_column(table, name) for name in design.name] or [
        each for each, title in table.titles.items() if key(title) in NAME_TITLES
    ][:1]
    deciding = {name: _column(table, name) for when in design.applies_when.values() for name in when}
    rows = table.read(
        list(dict.fromkeys([*table.columns[:1], *column.values(), *named_by, *deciding.values()]))
    )
    lines = rows[LINE].to_numpy()
    _reject_asides(table, rows, [column[name] for name in design.id], [column[n] for n in design.indicators])
    rows = rows.filter(~np.isin(lines, table.rejected_lines))
    values = [_figures(table, rows, column[name], name).to_pylist() for name in design.indicators]

    if design.id:
        parts = [cells.ids(rows[column[name]]) for name in design.id]
        identities = pc.binary_join_element_wise(*parts, " / ").to_pylist()
    else:
        every_line = np.union1d(lines, table.rejected_lines)
        identities = [str(number) for number in every_line.searchsorted(rows[LINE].to_numpy()) + 1]
    lines = rows[LINE].to_numpy()
    table.reject(lines[[i is None for i in identities]], "the id is empty, or has lost digits as 1.2E+11 has")
    groups, grades = (
        _labels(rows, name and column[name]) for name in (design.peer_group, design.known_grade)
    )
    inapplicable = _inapplicable(rows, design, deciding)
    institutions = map(
        Institution, groups, grades, zip(*values, strict=True), inapplicable, _names(rows, named_by)
    )
    bad = set(table.rejected_lines.tolist())
    return [row for row in zip(lines.tolist(), identities, institutions, strict=True) if row[0] not in bad]


def _columns(table: InputTable, design: StudyDesign) -> dict[str, str]:
    """The table's column for each id, indicator, group and grade in study.toml."""
    columns: dict[str, str] = {}
    for name in filter(None, [*design.id, *design.indicators, design.peer_group, design.known_grade]):
        column = _column(table, name)
        if twin := next((n for n in columns if columns[n] == column and n != name), None):
            cause = f"study.toml calls the column {table.titles[column]} both {twin} and {name}."
            raise InputError(table.name, cause, "Spell it one way in study.toml.")
        columns[name] = column
    return columns


def _column(table: InputTable, name: str) -> str:
    by_title = {title: column for column, title in table.titles.items()}
    title = match(name, list(by_title))
    if title is None:
        raise InputError(
            table.name,
            f"it has no column {name}, which study.toml names.",
            f"{suggestion(name, list(by_title))}Spell it the same way in both files.",
        )
    return by_title[title]


def _reject_asides(table: InputTable, rows: pa.Table, ids: list[str], indicators: list[str]) -> None:
    """Footnotes, and the totals that spreadsheets have at the bottom, are no institutions."""
    lines = rows[LINE].to_numpy()
    is_blank = np.all([rows[column].is_null().to_numpy() for column in indicators], axis=0)
    table.reject(lines[is_blank], "no input or output has a value", expected=True)
    for row in reversed(rows.filter(~is_blank)[-4:].to_pylist()):
        labels = {column: row[column] for column in (rows.column_names[0], *ids) if row[column]}
        # 'Média' may also be a size of school, but then other rows have it too.
        if not any(
            key(text) in TOTALS and pc.equal(rows[c], text).to_pylist().count(True) == 1
            for c, text in labels.items()
        ):
            break
        table.reject([row[LINE]], "a total or mean of the rows above", expected=True)


def _figures(table: InputTable, rows: pa.Table, column: str, name: str) -> pa.Array:
    is_given = pc.invert(cells.missing(rows[column]))
    values = cells.numbers(table, rows, column)
    if values.null_count == len(values):
        values = cells.booleans(rows[column]).cast(pa.float64())
    is_readable = pc.fill_null(pc.less(pc.abs(values), 1e30), False)
    table.reject(rows[LINE].filter(pc.and_not(is_given, is_readable)), f"{name} is not a number")
    return values


def _labels(rows: pa.Table, column: str | None) -> list[str | None]:
    if not column:
        return [None] * rows.num_rows
    texts = cells.ids(rows[column]).to_pylist()
    return [None if text is None or cells.is_missing(text) else " ".join(text.split()) for text in texts]


def _names(rows: pa.Table, columns: list[str]) -> list[str | None]:
    parts = [_labels(rows, column) for column in columns] or [_labels(rows, None)]
    return [" / ".join(filter(None, each)) or None for each in zip(*parts, strict=True)]


def _inapplicable(rows: pa.Table, design: StudyDesign, columns: dict[str, str]) -> list[tuple[str, ...]]:
    def meets(label: str | None, allowed: set[str | float]) -> bool:
        return label is not None and (
            _likeness(label) in allowed if allowed else cells.boolean(label) is not False
        )

    applies = {output: np.ones(rows.num_rows, dtype=bool) for output in design.applies_when}
    for output, condition in design.applies_when.items():
        for name, values in condition.items():
            labels, allowed = _labels(rows, columns[name]), {*map(_likeness, values)}
            verdicts = {label: meets(label, allowed) for label in set(labels)}
            applies[output] &= np.array([verdicts[label] for label in labels], dtype=bool)
    return [tuple(output for output in applies if not applies[output][row]) for row in range(rows.num_rows)]


def _likeness(label: str) -> str | float:
    """Equal for 'Três' and 'tres', or 4 and 4.0, but not for A and A+."""
    number = grade_number(label)
    return number if number is not None else key(label) + label[len(label.rstrip("+-−*")) :]


def grade_number(label: str) -> float | None:
    readings = set(number_readings(label).values())
    return readings.pop() if len(readings) == 1 else None


def _with_one_spelling(
    where: str, found: dict[str, Institution], design: StudyDesign
) -> dict[str, Institution]:
    """Each group and grade under one name: its commonest spelling, or the one in grade_order."""
    groups = _spellings([i.peer_group for i in found.values()])
    grades = _spellings([i.known_grade for i in found.values()])
    if design.grade_order:
        merged = zip(design.grade_order, design.grade_labels, strict=True)
        listed = {_likeness(grade): label for names, label in merged for grade in names}
        if strays := [grade for grade in grades if _likeness(grade) not in listed]:
            cause = f"{design.known_grade} has {', '.join(strays[:5])}, which grade_order does not list."
            raise InputError(where, cause, "List every grade in grade_order, or empty those cells.")
        grades = {grade: listed[_likeness(grade)] for grade in grades}
    if (count := len(set(grades.values()))) > MAX_GRADES:
        cause = f"{design.known_grade} has {count:,} different grades, and the limit is {MAX_GRADES}."
        raise InputError(
            where, cause, "Name a column of grades rather than scores, or merge some in grade_order."
        )
    return {
        identity: replace(
            i, peer_group=groups.get(i.peer_group or ""), known_grade=grades.get(i.known_grade or "")
        )
        for identity, i in found.items()
    }


def _spellings(labels: list[str | None]) -> dict[str, str]:
    counts = Counter(filter(None, labels))
    chosen: dict[str | float, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        chosen.setdefault(_likeness(label), label)
    return {label: chosen[_likeness(label)] for label in counts}


def _require_size(where: str, rows: int) -> None:
    if rows > MAX_INSTITUTIONS:
        cause = f"a study takes at most {MAX_INSTITUTIONS:,} institutions."
        raise InputError(where, cause, "Split it into studies, by region or by field.")


def _require_substance(where: str, institutions: list[Institution], design: StudyDesign) -> None:
    if len(institutions) < 2:
        raise InputError(
            where, "a study needs at least two institutions to compare.", "Add rows to the table."
        )
    for name, values in zip(
        design.indicators, zip(*(i.values for i in institutions), strict=True), strict=True
    ):
        if all(value is None for value in values):
            raise InputError(
                where, f"every cell of {name} is empty.", "Fill it, or take it out of study.toml."
            )
        if name == design.size and len({value for value in values if value and value > 0}) < 2:
            cause = f"size names {name}, which does not have two different values above zero."
            raise InputError(
                where, cause, "Name a count, such as staff or pupils, or take size out of study.toml."
            )
    for output, condition in design.applies_when.items():
        if all(output in institution.inapplicable for institution in institutions):
            cause = f"by applies_when, {output} applies to no institution."
            raise InputError(
                where, cause, f"Write the values of {', '.join(condition)} as the table has them."
            )
