"""Refuse mock-exam sheets that fit another booklet far better than the one named for them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tasks.exams.load_school import SHEETS
from tasks.exams.measurement.model import IrtModel, Row, as_letters, language_of, scoring_key
from tasks.exams.model_rows import write_rows
from tasks.registry.candidate import Champion
from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.responses.blocks import Booklet
from warehouse.schema.exams.scores import REFUSED_SHEETS, STATUSES
from warehouse.store.outputs import Output

UNSCORED = "unscored.parquet"


@step
def check_booklets(context: StepContext, assembled: Output, year: Output, champion: Champion) -> None:
    sheets, model = pq.read_table(assembled.path / SHEETS), IrtModel.load(champion.folder)
    rows = list(_check_sheets(sheets, Assessment(year.path), model, f"inbox/assessments/{context.dataset}"))
    keys = dict(context.sql("SELECT student_id, student_key FROM storage.students", assembled).fetchall())
    areas = Assessment(assembled.path).areas
    unscored = {
        "student_key": pa.array([keys[row["student_id"]] for row in rows], pa.int64()),
        "area": pa.array([areas.index(row["area"]) for row in rows], pa.int16()),
        "status": pa.array([STATUSES.index(row["status"]) for row in rows], pa.int8()),
    }
    pq.write_table(pa.table(unscored), context.path / UNSCORED)
    if refused := [row for row in rows if row["status"] == "wrong colour"]:
        write_rows(context, "", {REFUSED_SHEETS: refused})
        context.say(
            f"Refused {len(refused)} of {len(sheets)} sheets, which fit another colour far better. They get "
            "no score. marts.refused_sheets names the colour: correct their rows and run again.",
            loud=True,
        )


def unscored_sheets(checked: Output | None, area: int) -> dict[int, int]:
    """The status of each student, by key, whose sheet of this area gets no score."""
    rows = pq.read_table(checked.path / UNSCORED).to_pylist() if checked else []
    return {row["student_key"]: row["status"] for row in rows if row["area"] == area}


def _check_sheets(sheets: pa.Table, year: Assessment, model: IrtModel, where: str) -> Iterator[Row]:
    """The sheets that get no score, with their `status`. `sheets` has student_id, booklet and chosen."""
    from models.score_audit.colours import rival_of_class, sheet_evidence, stray_sheets

    audited = {(row["booklet_code"], row["language"]): row for row in model.booklets}
    for index in pc.unique(sheets["booklet"]).to_pylist():
        named, some = year.booklets[index], sheets.filter(pc.field("booklet") == index)
        ids = some["student_id"].to_pylist()
        chosen = as_letters(pc.list_flatten(some["chosen"]).to_numpy()).reshape(len(some), -1)
        rivals = [
            each for each in year.booklets if (each.area, each.language) == (named.area, named.language)
        ]
        rivals.sort(key=lambda each: (each.code != named.code, -each.students, each.code))
        evidence = np.stack(
            [
                sheet_evidence(chosen, scoring_key(model.rows(year.items.item_id[each.items])))
                for each in rivals
            ]
        )
        if rival := rival_of_class(evidence):
            raise InputError(
                where,
                f"the {len(some)} {named.area} sheets named as {_name(named)}, or many of them, fit another "
                f"colour far better, most of all {_name(rivals[rival])}. Their scores would be far too low.",
                "Correct `booklet` in assessment.toml or, if colours differed, give each row its colour.",
            )
        likely = stray_sheets(evidence)
        for row in np.flatnonzero(likely):
            yield {
                "student_id": ids[row],
                "area": named.area,
                "status": "wrong colour",
                "named_booklet": _name(named),
                "likely_booklet": _name(rivals[likely[row]]),
                "log_odds": float(evidence[likely[row], row] - evidence[0, row]),
            }
        audit = audited.get((named.code, language_of(named)), {})
        if audit.get("items") or not audit.get("is_sound", True):
            # The item file misdescribes this booklet, so its places cannot be matched to questions.
            for row in np.flatnonzero(likely == 0):
                yield {"student_id": ids[row], "area": named.area, "status": "withheld"}


def _name(booklet: Booklet) -> str:
    return f"{booklet.colour} ({booklet.code})"
