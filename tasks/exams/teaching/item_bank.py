"""Every item that an assessment's lists may name: its own, then those of other ENEM years."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tasks.exams.assembled import PastPaper
from tasks.exams.load_school import Reserved
from tasks.exams.measurement.measured import Measured
from tasks.exams.teaching.model_files import ITEM_BANK
from tasks.exams.teaching.responses import in_regular_booklets
from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.schema.exams.scores import SCORING_CURVES
from warehouse.store.outputs import Output

MAX_ITEMS = 50_000  # with the bank, they must fit schema.exams.recommender.ITEM_BITS

SCHEMA = pa.schema(
    {
        "item_assessment_id": pa.string(),
        "item_id": pa.string(),
        "paper": pa.string(),  # the ENEM year that printed it
        "area": pa.string(),
        "skill": pa.string(),
        "language": pa.int8(),
        **dict.fromkeys("abc", pa.float64()),  # empty unless trusted
        "answer_key": pa.string(),
        "repaired_key": pa.string(),
        "year": pa.int16(),
        "colour": pa.string(),
        "place": pa.int16(),
        "is_candidate": pa.bool_(),
        "is_reviewable": pa.bool_(),
    }
)


@dataclass(frozen=True)
class Digested:
    """An output that, as a step's input, changes only when the part that the step reads does."""

    digest: str
    output: Output = field(compare=False)


@step
def build_item_bank(
    context: StepContext, measured: Measured, years: list[Measured], reserved: Reserved
) -> str:
    """Returns a digest of the bank."""
    assessment = Assessment(measured.assessment.path)
    if len(assessment.items) > MAX_ITEMS:
        raise InputError(
            context.dataset,
            f"it has {len(assessment.items):,} items, and study plans can be made for {MAX_ITEMS:,}.",
            "Split it into one folder for each subject or course.",
        )
    own = _items(measured)
    printed = [item for year in years for item in _items(year)]
    rows = bank_rows(own, printed, assessment.kind == "enem", reserved)
    table = pa.Table.from_pylist(rows, SCHEMA)
    pq.write_table(table, context.path / ITEM_BANK)
    return hashlib.sha256(json.dumps(table.to_pydict()).encode()).hexdigest()[:20]


def bank_rows(
    own: list[dict[str, Any]], printed: list[dict[str, Any]], is_enem: bool, reserved: Reserved
) -> list[dict[str, Any]]:
    """`printed` holds the items of every ENEM year. The latest year comes first, and so wins ties."""
    printed = sorted(printed, key=lambda item: item["paper"], reverse=True)
    originals = {(item["paper"], item["item_id"]): item for item in printed}
    awaited = _questions_in(reserved.awaited, printed)
    closed = awaited | _questions_in(reserved.sat, printed)
    for item in own:
        is_open = True
        if original := originals.get((item["paper"], item["item_id"])):
            item |= {name: original[name] for name in ("year", "colour", "place")}
            # A review row would tell classmates which paper is coming. ENEM's own candidates tell nobody.
            would_leak = _question(original) in awaited and not is_enem
            item["is_reviewable"] &= original["is_reviewable"] and not would_leak
            is_open = _question(original) not in closed
        item["is_candidate"] = item["is_reviewable"] and is_open and (not is_enem or _can_be_set(item))

    areas = {item["area"] for item in own if item["scale"] == "enem"}
    taken = {(item["paper"], item["item_id"]) for item in own}
    closed |= {_question(originals[name]) for name in taken & originals.keys()}
    others = []
    for item in printed:
        if item["area"] in areas and item["a"] is not None and (item["paper"], item["item_id"]) not in taken:
            is_candidate = _can_be_set(item) and _question(item) not in closed
            others.append(item | {"is_candidate": is_candidate, "is_reviewable": False})
            if is_candidate:
                closed.add(_question(item))
    return own + others


def _question(item: dict[str, Any]) -> tuple[str, str]:
    """A question that was printed in two years keeps its id: it is reserved, seen or offered as one."""
    return item["area"], item["item_id"]


def _questions_in(papers: Sequence[PastPaper], printed: list[dict[str, Any]]) -> set[tuple[str, str]]:
    return {
        _question(item)
        for item in printed
        if (item["paper"], None) in papers or (item["paper"], item["area"]) in papers
    }


def _can_be_set(item: dict[str, Any]) -> bool:
    """Whether an ENEM item has a curve to trust, and a place where the student can find it."""
    return item["is_reviewable"] and item["a"] is not None and item["place"] is not None


def _items(measured: Measured) -> list[dict[str, Any]]:
    assessment = Assessment(measured.assessment.path)
    items, is_enem, rows = assessment.items, assessment.kind == "enem", []
    is_regular = in_regular_booklets(assessment)
    standings = measured.diagnosis.read(SCORING_CURVES, ["item_id", "standing"]).to_pylist()
    misplaced = {row["item_id"] for row in standings if row["standing"] == "withheld"}
    for index, served in enumerate(pq.ParquetFile(measured.params).read().to_pylist()):
        is_findable = is_regular[index]
        is_annulled = items.annulled[index] and index not in measured.keys
        rows.append(
            {
                "item_assessment_id": assessment.assessment_id,
                "item_id": items.item_id[index],
                "paper": assessment.assessment_id if is_enem else items.source_assessment_id[index],
                "area": assessment.areas[items.area[index]],
                "skill": items.skill[index],
                "language": int(items.language[index]),
                **{name: served[name] if served["is_trusted"] else None for name in "abc"},
                "scale": served["scale"],
                "answer_key": assessment.options[items.key[index]] if items.key[index] >= 0 else None,
                "repaired_key": measured.keys.get(index),
                "year": int(assessment.assessment_id[-4:]) if is_findable else None,
                "colour": items.colour[index] if is_findable else None,
                "place": int(items.place[index]) if is_findable else None,
                "is_reviewable": not (
                    is_annulled or items.abandoned[index] or items.item_id[index] in misplaced
                ),
            }
        )
    return rows
