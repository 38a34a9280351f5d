"""Labelled texts and students' texts, from any table file, a batch at a time."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.errors import InputError
from warehouse.sources.files import cells
from warehouse.sources.files.table import LINE, InputTable, open_table
from warehouse.sources.inbox import InboxFile
from warehouse.store.erasure import DEFAULT_ROSTER

TEXT = ("text", "statement", "texto")
LABEL = ("label", "status", "rotulo")
STUDENT = ("student_id", "id_aluno", "aluno_id", "matricula")
AUTHOR = (*STUDENT, "author", "author_id", "user", "user_id", "username", "autor")
NOBODY = ("deleted", "anonymous", "anonimo", "unknown")
# Labels and ids are shown to people. A longer one is a text in the wrong column.
LONGEST_LABEL, LONGEST_ID = 60, 100

# A spreadsheet that saves a file again may drop the seconds and change the line ends.
_KEY = """left(md5(concat_ws(
    chr(31), roster, student_id, coalesce(given_id, ''),
    coalesce(strftime({}, '%Y-%m-%d %H:%M'), written, ''), replace(text, chr(13), ''), nullif(repeats, 0)
)), 16)"""
# One more row in the next export may settle the order of day and month, or unsettle it.
WITH_KEYS = f"""
    line, roster, student_id, text,
    coalesce(settled, if(day_first = month_first, day_first, NULL)) AS written_at,
    {_KEY.format("settled")} AS text_key,
    CASE WHEN settled IS NOT NULL THEN [{_KEY.format("NULL::TIMESTAMP")}]
        WHEN day_first IS NOT NULL THEN [{_KEY.format("day_first")}, {_KEY.format("month_first")}]
    END AS other_keys,
    coalesce(given_id, text_key) AS text_id
"""
TIMES = pa.schema(
    {LINE: pa.int64()} | dict.fromkeys(("settled", "day_first", "month_first"), pa.timestamp("us"))
)


def open_texts(file: InboxFile) -> InputTable:
    return open_table(file.path, file.name, file.member, expect=(*TEXT, *LABEL, *STUDENT))


def labelled_rows(table: InputTable) -> pa.Table:
    """line, text, label, author and student_id."""
    text, label, author = table.require(*TEXT), table.require(*LABEL), table.find(*AUTHOR)
    rows = table.read([text, label, *([author] if author else [])])
    rows = table.keep(rows, pc.is_valid(rows[text]), "the text is empty", expected=True)
    has_label = cells.each_distinct(rows[label], _is_label, pa.bool_())
    rows = table.keep(rows, has_label, "the label is missing")
    rows = table.keep(rows, _is_short(rows[label], LONGEST_LABEL), "the label is as long as a text")
    authors = _ids(rows, author)
    authors = pc.if_else(pc.is_in(cells.labels(authors), pa.array(NOBODY)), None, authors)
    columns = {"line": rows[LINE], "text": rows[text], "label": cells.ids(rows[label]), "author": authors}
    return pa.table({**columns, "student_id": _ids(rows, table.find(*STUDENT) and author)})


def roster_of(file: InboxFile) -> str:
    subfolders = file.folder.split("/")[3:]
    return subfolders[0] if subfolders else DEFAULT_ROSTER


def written_times(table: InputTable) -> tuple[pa.Table, str | None]:
    """TIMES, read as a whole column so that any one date can settle the order of day and month.

    No date keeps a text from being screened: unreadable ones are left empty, and the second value says so.
    """
    column = table.find("written_at")
    if column is None:
        return TIMES.empty_table(), None
    rows = table.read([*filter(None, [table.find(*STUDENT)]), column])
    unknown = pa.nulls(len(rows), pa.timestamp("us"))
    try:
        times = [cells.timestamps(table, rows, column), unknown, unknown]
        unread = pc.and_not(pc.is_null(times[0]), cells.missing(rows[column])).true_count
        trouble = f"{unread:,} values of written_at are not dates, and were left empty." if unread else None
    except InputError as refusal:
        times = [unknown, *cells.timestamps_either_way(rows[column])]
        trouble = f"written_at was left empty where it is unclear: {refusal.cause} {refusal.next_step}"
    return pa.table([rows[LINE], *times], TIMES.names), trouble


def student_batches(table: InputTable, roster: str, times: pa.Table) -> Iterator[pa.Table]:
    """The columns that WITH_KEYS reads. An empty text is kept: it goes to review."""
    student, text = table.require(*STUDENT), table.require(*TEXT)
    given_id, written = table.find("text_id"), table.find("written_at")
    seen: Counter[int] = Counter()
    timed_lines = times[LINE].to_numpy()
    for rows in table.batches([student, text, *filter(None, [given_id, written])]):
        rows = table.keep(rows, pc.is_valid(_ids(rows, student)), "student_id is missing or unreadable")
        rows = table.keep(rows, _is_short(rows[student], LONGEST_ID), "student_id is as long as a text")
        places = (
            timed_lines.searchsorted(rows[LINE].to_numpy()) if written else pa.nulls(len(rows), pa.int64())
        )
        batch = pa.table(
            {
                "line": rows[LINE],
                "roster": pa.repeat(roster, len(rows)),
                "student_id": _ids(rows, student),
                "given_id": _ids(rows, given_id),
                "written": rows[written] if written else pa.nulls(len(rows), pa.string()),
                **{name: times[name].take(places) for name in TIMES.names[1:]},
                "text": pc.fill_null(rows[text], ""),
            }
        )
        yield batch.append_column("repeats", _repeats(batch, seen))


def _repeats(batch: pa.Table, seen: Counter[int]) -> pa.Array:
    """How often the student has the same words earlier in the file, where no id or time tells them apart.

    So words written again are a new text, and an export that repeats the earlier ones adds only those.
    """
    repeats = np.zeros(len(batch), int)
    rows = pc.indices_nonzero(pc.and_(pc.is_null(batch["given_id"]), cells.missing(batch["written"])))
    unmarked = batch.take(rows)
    for row, student, text in zip(
        *(c.to_pylist() for c in (rows, unmarked["student_id"], unmarked["text"])), strict=True
    ):
        key = hash((student, text.replace("\r", "")))
        repeats[row] = seen[key]
        seen[key] += 1
    return pa.array(repeats)


def label_key(label: str) -> str:
    """The same for labels that differ in case, accents or spacing. -1 is not 1."""
    return cells.key(label) if any(map(str.isalpha, label)) else label


def _is_label(cell: str) -> bool:
    return cell.casefold() == "none" or not cells.is_missing(cell)


def _is_short(column: cells.Column, most: int) -> pa.Array:
    return pc.less_equal(pc.utf8_length(column), most)


def _ids(rows: cells.Rows, column: str | None) -> pa.Array:
    if column is None:
        return pa.nulls(len(rows), pa.string())
    ids = cells.ids(rows[column])
    return pc.if_else(cells.missing(ids), None, ids)
