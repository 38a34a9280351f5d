"""Refuse mock-exam sheets that fit another booklet far better than the one named for them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from models.score_audit.colours import rival_of_class, sheet_evidence, stray_sheets
from tasks.exams.measurement.audit import as_letters, language_of, scoring_key
from tasks.exams.measurement.served import MeasurementModel, Row
from warehouse.errors import Refusal
from warehouse.exams.assessment import Assessment
from warehouse.exams.parts import Booklet


def check_sheets(sheets: pa.Table, year: Assessment, model: MeasurementModel, where: str) -> Iterator[Row]:
    """The sheets that get no score, with their `status`. `sheets` has student_id, booklet and chosen."""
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
            raise Refusal(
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
