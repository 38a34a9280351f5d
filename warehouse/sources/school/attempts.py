"""One answer for each student and item, and one row for each student, out of several files."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.errors import InputError
from warehouse.schema.exams.sheets import GROUPS
from warehouse.sources.files.account import LINE
from warehouse.sources.files.cells import ids, is_missing
from warehouse.sources.files.header import key
from warehouse.sources.school.cells import Marked, ResponseFile, lookup

_NEVER = np.iinfo(np.int64).max
_ORDERS = ("time", "attempt")
_SEXES = dict.fromkeys(("f", "female", "feminino", "fem"), "female")
_SEXES |= dict.fromkeys(("m", "male", "masculino", "masc"), "male")
_CORRECT_ONE = "Correct one of them, or save the right file under the other's name so that it replaces it."


@dataclass(frozen=True)
class Roll:
    """Everyone in the files."""

    ids: pa.Array
    of_rows: list[np.ndarray]  # for each file, (rows,) indices into ids

    @classmethod
    def call(cls, files: Sequence[ResponseFile]) -> "Roll":
        chunks = [chunk for file in files for chunk in file.rows["student_id"].chunks]
        coded = pc.dictionary_encode(pa.chunked_array(chunks, pa.string())).combine_chunks()
        ends = np.cumsum([file.rows.num_rows for file in files])[:-1]
        return cls(coded.dictionary, np.split(coded.indices.to_numpy(), ends))


def settle(marked: Sequence[Marked], roll: Roll, attempts: str | None) -> list[Marked]:
    """Keep the attempt that counts: the first, or with `attempts = "last"` the last.

    Attempts go by time, then by attempt number, then by line. Between files, a line proves nothing.
    """
    items = 1 + max(int(each.item.max(initial=0)) for each in marked)
    sign = -1 if attempts == "last" else 1

    def pairs(at: int, answers: Marked) -> np.ndarray:
        return roll.of_rows[at][answers.row].astype(np.int64) * items + answers.item

    settled = [_settle_file(each, pairs(at, each), items, sign, attempts) for at, each in enumerate(marked)]
    if len(settled) == 1:
        return settled
    pair = np.concatenate([pairs(at, each) for at, each in enumerate(settled)])
    orders = [np.concatenate([_order(each, name, sign) for each in settled]) for name in _ORDERS]
    winner = _winners(pair, orders)
    correct, chosen = (
        np.concatenate([getattr(each, name) for each in settled]) for name in ("correct", "chosen")
    )
    origin = np.repeat(np.arange(len(settled)), [each.row.size for each in settled])
    is_later = np.zeros(pair.size, bool)
    for order in orders:
        is_later |= (order != order[winner]) & (order != _NEVER) & (order[winner] != _NEVER)
    if (clash := np.flatnonzero(_differs(correct, chosen, winner) & ~is_later)).size:
        row = np.concatenate([each.row for each in settled])
        sides = [(settled[origin[at]].file, row[at]) for at in (winner[clash[0]], clash[0])]
        raise _disagreement(sides, f"the answers of {np.unique(pair[clash] // items).size:,} student(s)")
    wins = winner == np.arange(pair.size)
    return [
        _keep(each, wins[origin == at], "the answer is in another file too")
        for at, each in enumerate(settled)
    ]


def groups(files: Sequence[ResponseFile], roll: Roll, loaded: Sequence[np.ndarray]) -> dict[str, pa.Array]:
    """Each student's groups, from their first row that says. A label is the same in any case."""
    found = {}
    for name in GROUPS:
        coded = [file.coded(name) for file in files]
        spelt = [
            [_group_label(name, text) for text in ids(pa.array(t, pa.string())).to_pylist()] for _, t in coded
        ]
        labels = {key(label): label for label in sorted(filter(None, chain(*spelt)), reverse=True)}
        if not labels:
            continue
        codes = {label: code for code, label in enumerate(labels)}
        group, said_by = np.full(len(roll.ids), -1), np.zeros((len(roll.ids), 2), np.int64)
        for at, (file, student) in enumerate(zip(files, roll.of_rows, strict=True)):
            label = lookup([codes[key(text)] if text else -1 for text in spelt[at]], coded[at][0])
            rows = np.flatnonzero((label >= 0) & loaded[at])
            first = np.full(len(roll.ids), _NEVER)
            np.minimum.at(first, student[rows], rows)
            rows = first[first != _NEVER]
            if (clash := rows[(group[student[rows]] >= 0) & (group[student[rows]] != label[rows])]).size:
                other, other_row = said_by[student[clash[0]]]
                raise _disagreement(
                    [(files[other], other_row), (file, clash[0])], f"the {name} of {clash.size:,} student(s)"
                )
            group[student[rows]] = label[rows]
            said_by[student[rows]] = np.column_stack([np.full(rows.size, at), rows])
        found[name] = pa.array(list(labels.values())).take(pa.array(group, mask=group < 0))
    return found


def _settle_file(marked: Marked, pair: np.ndarray, items: int, sign: int, attempts: str | None) -> Marked:
    file = marked.file
    orders = [_order(marked, name, sign) for name in _ORDERS if name in file.rows.column_names]
    winner = _winners(pair, [*orders, sign * marked.row])
    wins = winner == np.arange(pair.size)
    if wins.all():
        return marked
    differs = _differs(marked.correct, marked.chosen, winner)
    if file.shape.unclear_dates and differs.any():
        raise InputError(file.tally.name, *file.shape.unclear_dates)
    if not file.is_long and attempts is None:
        # Two rows of a wide file that nothing puts in order are as likely two people under one id.
        for order in orders:
            differs &= order == order[winner]
        doubled = np.isin(pair // items, pair[differs] // items)
        reason = (
            "another row has the same student_id and other answers, and no date or attempt tells them apart"
        )
        file.reject(np.unique(marked.row[doubled]), reason)
        marked, wins = marked.where(~doubled), wins[~doubled]
    return _keep(marked, wins, f"a repeated attempt: the {attempts or 'first'} one counts")


def _keep(marked: Marked, wins: np.ndarray, reason: str) -> Marked:
    kept = marked.where(wins)
    marked.file.reject(marked.has_answer() & ~kept.has_answer(), reason, expected=True)
    return kept


def _order(marked: Marked, name: str, sign: int) -> np.ndarray:
    rows = marked.file.rows
    if name not in rows.column_names:
        return np.full(marked.row.size, _NEVER)
    return pc.multiply(rows[name].cast(pa.int64()), sign).fill_null(_NEVER).to_numpy()[marked.row]


def _winners(pair: np.ndarray, orders: Sequence[np.ndarray]) -> np.ndarray:
    """For each answer, the position of the one with its `pair` that `orders` put first."""
    by_pair = np.argsort(pair)
    is_first = np.diff(pair[by_pair], prepend=-1) != 0
    if is_first.all():
        return np.arange(pair.size)
    starts, group = np.flatnonzero(is_first), np.cumsum(is_first, dtype=np.int32) - 1
    in_running = np.ones(pair.size, bool)
    for order in orders:
        value = np.where(in_running, order[by_pair], np.int64(_NEVER))
        in_running &= value == np.minimum.reduceat(value, starts)[group]
    winner = np.empty(pair.size, np.int64)
    winner[by_pair] = np.minimum.reduceat(np.where(in_running, by_pair, _NEVER), starts)[group]
    return winner


def _differs(correct: np.ndarray, chosen: np.ndarray, winner: np.ndarray) -> np.ndarray:
    theirs = chosen[winner]
    return (correct != correct[winner]) | ((chosen != theirs) & (chosen >= 0) & (theirs >= 0))


def _group_label(name: str, text: str | None) -> str | None:
    if text is None or is_missing(text):
        return None
    return _SEXES.get(key(text), text) if name == "sex" else " ".join(text.split())


def _disagreement(sides: list[tuple[ResponseFile, int]], about: str) -> InputError:
    (one, one_line), (other, other_line) = sorted(
        (f.tally.name, f.rows[LINE][row].as_py()) for f, row in sides
    )
    cause = (
        f"they disagree about {about}, as on line {one_line:,} of the first and {other_line:,} of the second."
    )
    return InputError(f"{one} and {other}", cause, _CORRECT_ONE)
