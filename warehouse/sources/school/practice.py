"""Answers that students give after their exam, as they work through their study plans."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warehouse.responses.assessment import Assessment
from warehouse.sources.files import cells
from warehouse.sources.files.account import LINE, Tally
from warehouse.sources.files.table import InputTable
from warehouse.sources.school.columns import ANSWER, CORRECT, ITEM, STUDENT, TIME, with_ids
from warehouse.sources.school.design import enem_id
from warehouse.sources.school.marking import option

ANSWER_COLUMNS = ["student_id", "item_assessment_id", "item_id", "answer", "correct"]


def read_practice(table: InputTable) -> pa.Table:
    """assessment_id, the ANSWER_COLUMNS, time and LINE. By default an item is the assessment's own."""
    named = {
        "assessment_id": table.require("assessment_id", "assessment"),
        "student_id": table.find(*STUDENT) or table.require("student_id"),
        "item_id": table.find(*ITEM) or table.require("item_id"),
    }
    source, answer, correct, time = (
        table.find(*names) for names in (["item_assessment_id"], ANSWER, CORRECT, TIME)
    )
    if not answer and not correct:
        table.require("answer", "correct")
    rows = table.read([*named.values(), *filter(None, (source, answer, correct, time))])
    for name, column in named.items():
        rows = with_ids(table, rows, column, name)

    nothing = pa.nulls(rows.num_rows, pa.string())
    given, mark = (rows[column] if column else nothing for column in (answer, correct))
    columns = {name: rows[column] for name, column in named.items()}
    # Stored under the dataset's own name, by which an erasure finds the student's roster.
    columns["assessment_id"] = cells.each_distinct(columns["assessment_id"], _dataset_name, pa.string())
    columns["item_assessment_id"] = pc.coalesce(
        cells.ids(rows[source] if source else nothing), columns["assessment_id"]
    )
    columns["answer"] = cells.each_distinct(
        given, lambda text: None if cells.is_missing(text) else option(text), pa.string()
    )
    columns["correct"] = cells.booleans(mark)
    columns["time"] = cells.timestamps(table, rows, time) if time else nothing.cast(pa.timestamp("us"))
    rows = pa.table({**columns, LINE: rows[LINE], "has_mark": pc.invert(cells.missing(mark))})
    rows = table.keep(
        rows, pc.equal(rows["has_mark"], pc.is_valid(rows["correct"])), "correct is neither 0 nor 1"
    )
    is_answered = pc.or_(rows["has_mark"], pc.is_valid(rows["answer"]))
    return table.keep(rows, is_answered, "not answered yet", expected=True).drop_columns("has_mark")


def known_practice(rows: pa.Table, tally: Tally, assessments: Mapping[str, Assessment]) -> pa.Table:
    """The rows whose student and item are known, and whose answer can be marked."""
    by_case = {name.casefold(): name for name in assessments}

    def known_name(text: str) -> str | None:
        return text if text in assessments else by_case.get(_dataset_name(text).casefold())

    for column in ("assessment_id", "item_assessment_id"):
        names = cells.each_distinct(rows[column], known_name, pa.string())
        rows = rows.set_column(rows.column_names.index(column), column, names)
        rows = tally.keep(rows, pc.is_valid(names), f"{column} names no loaded assessment")

    is_student, is_item, can_mark = np.zeros((3, rows.num_rows), bool)
    for name in pc.unique(rows["assessment_id"]).to_pylist():
        theirs = pc.equal(rows["assessment_id"], name).to_numpy()
        asked = rows["student_id"].filter(theirs)
        is_student[theirs] = pc.is_in(asked, _students_among(assessments[name], pc.unique(asked))).to_numpy()
    for name in pc.unique(rows["item_assessment_id"]).to_pylist():
        assessment, theirs = assessments[name], pc.equal(rows["item_assessment_id"], name).to_numpy()
        some = rows.filter(theirs)
        item = (
            pc.index_in(some["item_id"], pa.array(assessment.items.item_id, pa.string()))
            .fill_null(-1)
            .to_numpy()
        )
        is_option = pc.is_in(some["answer"], pa.array(assessment.options, pa.string())).to_numpy()
        is_item[theirs] = item >= 0
        can_mark[theirs] = pc.is_valid(some["correct"]).to_numpy() | (
            (assessment.items.key[item] >= 0) & (is_option | (assessment.kind == "own"))
        )
    lines = rows[LINE].to_numpy()
    tally.reject(lines[~is_student], "the assessment has no such student")
    tally.reject(lines[~is_item], "item_assessment_id has no such item")
    tally.reject(lines[~can_mark], "the answer is none of the item's options, or the item has no key")
    return rows.filter(is_student & is_item & can_mark)


def _dataset_name(text: str) -> str:
    return (enem_id(text) or text) if "enem" in text.casefold() else text


def _students_among(assessment: Assessment, ids: pa.Array) -> pa.Array:
    found = [pa.array([], pa.string())]
    for shard in assessment.shards:
        column = pq.ParquetFile(shard.path).read(["student_id"])[0]
        found += column.filter(pc.is_in(column, ids)).chunks
    return pa.concat_arrays(found)
