"""Join a year's loaded student rows with its items. The sheets stay where they were loaded."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from warehouse.errors import InputError
from warehouse.responses.blocks import NOT_SAT, Booklet
from warehouse.responses.saving import AssessmentWriter
from warehouse.schema.exams.core import BOOKLETS, PLANES, STORED_PLACES, STORED_SHEETS
from warehouse.schema.exams.sheets import AREAS, GROUPS, LANGUAGES, PLACES, SHEET_OPTIONS, sheet_columns
from warehouse.sources.enem.booklets import Form, Paper, Papers, Year
from warehouse.sources.enem.layout import NEVER_SCORABLE, WHERE_TO_PUT, dataset_name
from warehouse.sources.enem.loaded import LoadedShard, RowsFile
from warehouse.sources.enem.matching import Scorer, match_forms
from warehouse.sources.enem.repeats import set_aside_repeats
from warehouse.sources.enem.tallies import Tallies
from warehouse.sources.files.limits import BAD_ROW_SHARE
from warehouse.store.outputs import Draft

THREADS = min(4, os.cpu_count() or 1)  # each holds a shard
SAMPLED_SHEETS = 100

# For each area, its distinct forms and each row's index among them. None stands for not having sat it.
Forms = dict[str, tuple[list[Form | None], np.ndarray]]


def assemble_year(
    draft: Draft, year: int, number: int, papers: Papers, files: Sequence[RowsFile], score: Scorer
) -> tuple[int, int]:
    """Write the year as an Assessment. The rows that it leaves out are added to each file's `set_aside`.

    Returns how many students sat, and how many sheets were read as another booklet than their code's.
    """
    shards = _shards(files)
    if shards:
        set_aside_repeats(shards)
    with ThreadPoolExecutor(THREADS) as pool:
        forms = list(pool.map(_forms, shards))
    counts: Counter[Form] = Counter()
    for shard, by_area in zip(shards, forms, strict=True):
        for distinct, form_at in by_area.values():
            sheets = np.bincount(form_at[shard.kept], minlength=len(distinct)).tolist()
            counts.update({form: n for form, n in zip(distinct, sheets, strict=True) if form and n})
    known = Year(year, papers, counts, match_forms(papers, counts, partial(_sample, shards, forms), score))
    for shard, by_area in zip(shards, forms, strict=True):
        _set_aside_unscorable(shard, by_area, known)
    for file in files:
        _refuse_if_too_bad(file, year)

    items, booklets = known.items(), known.booklets()
    index = {paper: at for at, paper in enumerate(papers.sound)}
    booklet_of: dict[Form | None, int] = {
        form: index[paper] for form, paper in known.matches.items() if isinstance(paper, Paper)
    }
    groups = {
        name: sorted({label for file in files for label in file.codebooks.get(name, ())}) for name in GROUPS
    }
    writer = AssessmentWriter(
        draft, dataset_name(year), number, AREAS, {name: each for name, each in groups.items() if each}
    )
    tallies = Tallies(items, booklets)

    def write(at: int) -> None:
        shard = shards[at]
        sat = {area: np.full(len(shard.kept), NOT_SAT, np.int16) for area in AREAS}
        for area, (distinct, form_at) in forms[at].items():
            sat[area] = np.array([booklet_of.get(form, NOT_SAT) for form in distinct], np.int16)[form_at]
            tallies.add(shard, area, np.where(shard.kept, sat[area], NOT_SAT))
        _write_students(writer, at, shard, sat)

    used = [at for at, shard in enumerate(shards) if shard.kept.any()]
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(write, used))
    for at in used:
        _publish_sheets(draft, shards[at], number)

    booklets = [replace(each, students=int(tallies.counts[at].sum())) for at, each in enumerate(booklets)]
    _write_booklets(draft, dataset_name(year), booklets, tallies)
    summary = writer.finish(
        roster=dataset_name(year),
        kind="enem",
        items=items,
        options=SHEET_OPTIONS,
        booklets=booklets,
    )
    moved = (
        n for form, n in counts.items() if form in booklet_of and booklets[booklet_of[form]].code != form.code
    )
    return summary["students"], sum(moved)


def _shards(files: Sequence[RowsFile]) -> list[LoadedShard]:
    """Files with more columns come first, so that of two copies of a row the fuller is kept."""
    shards, first_row = [], 0
    for file in sorted(files, key=lambda file: (-len(file.areas), -file.columns, -file.rows_loaded)):
        shards += [
            LoadedShard(file, path, first_row) for path in sorted(file.folder.glob("sheets-*.parquet"))
        ]
        first_row += file.rows_loaded
    return shards


def _forms(shard: LoadedShard) -> Forms:
    forms: Forms = {}
    for area in shard.file.areas:
        codes, keys = ([None, *shard.file.codebooks[f"{name}_{area}"]] for name in ("booklet", "key"))
        language = shard.numbers("language") if area == "LC" else -1
        shape = (len(codes), len(keys), 3)
        combined = (
            (shard.numbers(f"booklet_{area}") + np.int64(1)) * len(keys) + shard.numbers(f"key_{area}") + 1
        )
        coded = pa.array(combined * 3 + language + 1).dictionary_encode()
        distinct = [
            Form(area, codes[code], int(spoken) - 1, keys[key]) if code else None
            for code, key, spoken in zip(*np.unravel_index(coded.dictionary.to_numpy(), shape), strict=True)
        ]
        forms[area] = distinct, coded.indices.to_numpy().astype(np.min_scalar_type(len(distinct)))
    return forms


def _sample(
    shards: Sequence[LoadedShard], forms: Sequence[Forms], form: Form
) -> tuple[np.ndarray, np.ndarray]:
    """Options (sheets, 45) and official scores (sheets,) of the form's first scored sheets."""
    chosen, official = np.empty((0, PLACES), np.int64), np.empty(0)
    for shard, by_area in zip(shards, forms, strict=True):
        distinct, form_at = by_area.get(form.area, ([], None))
        if form in distinct and (wanted := SAMPLED_SHEETS - len(official)):
            scores, *planes = map(shard.numbers, sheet_columns(form.area))
            rows = np.flatnonzero((form_at == distinct.index(form)) & shard.kept & (scores > 0))[:wanted]
            low, middle, high = (plane[rows, None] >> np.arange(PLACES) & 1 for plane in planes)
            options = low | middle << 1 | high << 2
            chosen, official = np.vstack([chosen, options]), np.append(official, scores[rows])
    return chosen, official


def _set_aside_unscorable(shard: LoadedShard, forms: Forms, year: Year) -> None:
    for distinct, at in forms.values():
        unscorable: dict[tuple[str, bool], list[int]] = {}
        for position, form in enumerate(distinct):
            if form and isinstance(reason := year.matches.get(form), str):
                unscorable.setdefault((reason, form.code in NEVER_SCORABLE), []).append(position)
        for (reason, expected), positions in unscorable.items():
            shard.set_aside(np.flatnonzero(np.isin(at, positions)), reason, expected)


def _refuse_if_too_bad(file: RowsFile, year: int) -> None:
    if file.bad_rows <= BAD_ROW_SHARE * file.rows_read:
        return
    reasons: Counter[str] = Counter()
    for rows in file.set_aside:
        reasons[rows["reason"][0].as_py()] += len(rows)
    listed = "; ".join(f"{reason} ({rows:,} rows)" for reason, rows in reasons.most_common(3))
    items = f"ITENS_PROVA_{year}.csv {WHERE_TO_PUT}"
    if "has no key" in listed:
        step = f"Copy the file again with INEP's TX_GABARITO_* columns, or put the whole of {items}"
    elif "item file" in listed:
        step = f"Put the whole of {items}"
    else:
        step = "Correct or remove those rows, and run again."
    raise InputError(
        file.name,
        f"{file.bad_rows:,} of {file.rows_read:,} rows are bad, above the limit of "
        f"{BAD_ROW_SHARE:.0%}: {listed}.",
        step,
    )


def _write_students(
    writer: AssessmentWriter, index: int, shard: LoadedShard, sat: dict[str, np.ndarray]
) -> None:
    kept = slice(None) if shard.kept.all() else shard.kept
    students = {
        "student_key": shard.numbers("row")[kept] + np.int64((writer.number << 32) + shard.first_row),
        "student_id": shard.read("student_id").filter(shard.kept),
        "draw": shard.numbers("draw")[kept],
        "language": shard.numbers("language")[kept],
    }
    for name, labels in writer.groups.items():
        students[name] = np.full(len(students["draw"]), -1, np.int32)
        if name in shard.file.groups:
            code_of = {label: code for code, label in enumerate(labels)}
            codes = np.array([*(code_of[label] for label in shard.file.codebooks[name]), -1], np.int32)
            students[name] = codes.take(shard.numbers(name)[kept])
    source = f"../{shard.path.parent.name}/{shard.path.name}"
    writer.add_shard(index, students, [sat[area][kept] for area in AREAS], source, shard.first_row)


def _publish_sheets(draft: Draft, shard: LoadedShard, number: int) -> None:
    """A row that was set aside may go along. It has no student, so nothing reads it."""
    sat = " OR ".join(f"booklet_{area} >= 0" for area in shard.file.areas)
    key = f'"row"::BIGINT + {(number << 32) + shard.first_row} AS student_key'
    draft.derive(STORED_SHEETS, f"SELECT {key}, {', '.join(PLANES)} FROM {{files}} WHERE {sat}", [shard.path])


def _write_booklets(draft: Draft, assessment_id: str, booklets: Sequence[Booklet], tallies: Tallies) -> None:
    draft.write(
        BOOKLETS,
        [
            {
                "assessment_id": assessment_id,
                "booklet": at,
                "booklet_code": each.code,
                "area": each.area,
                "language": LANGUAGES[each.language] if each.language >= 0 else None,
                "colour": each.colour or None,
                "sitting": each.sitting if each.sitting >= 0 else None,
                **tallies.row(at),
            }
            for at, each in enumerate(booklets)
        ],
    )
    draft.write(
        STORED_PLACES,
        [
            {"assessment_id": assessment_id, "booklet": at, "place": place, "item": item}
            for at, each in enumerate(booklets)
            for place, item in enumerate(each.items.tolist(), 1)
        ],
    )
