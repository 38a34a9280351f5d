"""Refuse mock-exam sheets that fit another booklet far better than the one named for them."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from models.exams.colours import FAR_BETTER, sheet_evidence
from tasks.exams.measurement.auditing import as_letters, language_of, rule_of
from tasks.exams.measurement.served import MeasurementModel, Row
from warehouse.errors import Refusal
from warehouse.exams.assessment import Assessment
from warehouse.exams.parts import Booklet

# Weak pupils' sheets fit no colour much better than another. When this many of the others are wrong,
# theirs cannot be trusted either.
MANY_SHARE, MANY = 0.15, 3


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
            [sheet_evidence(chosen, rule_of(model.rows(year.items.item_id[each.items]))) for each in rivals]
        )
        odds = evidence - evidence[0]
        # The rival must explain the marks, and not merely contradict them less.
        wrong = np.flatnonzero((odds.max(axis=0) > FAR_BETTER) & (evidence.max(axis=0) > FAR_BETTER / 2))
        together = odds.sum(axis=1)
        is_class_wrong = together.max() > 2 * FAR_BETTER and evidence[together.argmax()].sum() > 0
        if (is_class_wrong and len(wrong) != 1) or len(wrong) >= max(MANY, MANY_SHARE * len(some)):
            likely = (
                Counter(odds[:, wrong].argmax(axis=0)).most_common(1)[0][0]
                if len(wrong)
                else together.argmax()
            )
            count = (
                f"{len(wrong)} of the {len(some)}"
                if len(wrong) and not is_class_wrong
                else f"the {len(some)}"
            )
            raise Refusal(
                where,
                f"{count} {named.area} sheets named as {_name(named)} fit another colour far better, "
                f"most of all {_name(rivals[likely])}. Under the wrong colour, scores are far too low.",
                "Correct `booklet` in assessment.toml or, if colours differed, give each row its colour.",
            )
        for row in wrong:
            yield {
                "student_id": ids[row],
                "area": named.area,
                "status": "wrong colour",
                "named_booklet": _name(named),
                "likely_booklet": _name(rivals[odds[:, row].argmax()]),
                "log_odds": float(odds[:, row].max()),
            }
        audit = audited.get((named.code, language_of(named)), {})
        if audit.get("items") or not audit.get("is_sound", True):
            # The item file misdescribes this booklet, so its places cannot be matched to questions.
            for row in np.setdiff1d(np.arange(len(some)), wrong):
                yield {"student_id": ids[row], "area": named.area, "status": "withheld"}


def _name(booklet: Booklet) -> str:
    return f"{booklet.colour} ({booklet.code})"
