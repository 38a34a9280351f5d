"""Add the shards' counts up into the audit and skill mastery."""

from collections.abc import Sequence

import numpy as np

from models.irt.scales import REPRODUCED
from tasks.exams.assembled import Assembled
from tasks.exams.measurement.abilities import ScoredShard
from tasks.exams.measurement.mastery import MASTERY, mastery_select
from tasks.exams.measurement.model import IrtModel, Row, language_of
from tasks.exams.model_rows import write_rows
from tasks.registry.candidate import Champion
from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.responses.assessment import Assessment
from warehouse.schema.exams.diagnostics import SKILL_MASTERY
from warehouse.schema.exams.scores import BOOKLET_AUDIT, SCALES, SCORE_AUDIT, SCORE_REPAIRS, STATUSES
from warehouse.store.outputs import Output, scan

# An area whose every booklet is sound may still lose a stray sheet in a thousand.
WHOLE = 0.999


@step
def summarise_scores(
    context: StepContext,
    assembled: Output[Assembled],
    champion: Champion,
    shards: list[Output[ScoredShard]],
    min_group_size: int,
) -> None:
    assessment, version = Assessment(assembled.path), champion.model_version
    model = IrtModel.load_for(assessment, champion.folder, version)
    taken_on = assembled.result.design and assembled.result.design.taken_on
    scales = [
        {"area": area, "area_index": index, "scale": scale.name, "taken_on": taken_on} | vars(scale.scale)
        for index, area in enumerate(assessment.areas)
        for scale in [model.scales[area]]
    ]
    write_rows(context, version, {SCALES: scales})
    if not (shards := [shard for shard in shards if (shard.path / MASTERY).exists()]):
        return
    counts = scan(shard.path / MASTERY for shard in shards)
    context.write(
        SKILL_MASTERY, context.connection.sql(mastery_select(counts, context.dataset, min_group_size))
    )
    if assessment.kind == "enem":
        areas, booklets = _audit_rows(assessment, model, np.sum([s.result.audit for s in shards], axis=0))
        write_rows(
            context, version, {SCORE_AUDIT: areas, BOOKLET_AUDIT: booklets, SCORE_REPAIRS: model.repairs}
        )
        for row in (row for row in areas if row["verdict"] != "reproduced"):
            text = f"{row['area']}: {row['verdict']}"
            if row["share_reproduced"] is not None:
                text += f", {row['share_reproduced']:.2%} of scores within 0.1"
            text += f"; changes inferred: {row['repairs']}; scores withheld: {row['withheld']:,}."
            context.say(f"{text} See marts.score_audit.", loud=row["verdict"] != "repaired")
    elif withheld := sum(shard.result.statuses[STATUSES.index("withheld")] for shard in shards):
        years = ", ".join(assembled.result.source_assessments)
        context.say(
            f"{withheld:,} scores are withheld: for those sheets, the item file of {years} cannot be "
            "trusted to give INEP's scores. Put that year's microdata in inbox/enem/ to have it repaired.",
            loud=True,
        )


def _audit_rows(assessment: Assessment, model: IrtModel, counts: np.ndarray) -> tuple[list[Row], list[Row]]:
    """Rows for the areas and for the booklets. `counts` is (booklets, 3), as `score_shard` gives."""
    found = {(row["area"], row["booklet_code"], row["language"]): row for row in model.booklets}
    calibrated = {
        item["area"] for item in model.items.values() if item["standing"] in ("calibrated", "shrunken")
    }
    booklets = []
    for booklet, (sheets, reproduced, withheld) in zip(assessment.booklets, counts.tolist(), strict=True):
        if booklet.students:
            key = booklet.area, booklet.code, language_of(booklet)
            ids = set(assessment.items.item_id[booklet.items])
            is_repaired = any(
                row["item_id"] in ids and row.get("booklet_code", booklet.code) == booklet.code
                for row in model.repairs
            )
            row = dict(zip(("area", "booklet_code", "language"), key, strict=True)) | found.get(key, {})
            row |= {"sheets": sheets, "reproduced": reproduced, "withheld": withheld}
            booklets.append(_judged(row, is_repaired, booklet.area in calibrated, REPRODUCED))
    areas = []
    for area in assessment.areas:
        if rows := [row for row in booklets if row["area"] == area]:
            repairs = sum(row["area"] == area for row in model.repairs)
            row = {name: sum(each[name] for each in rows) for name in ("sheets", "reproduced", "withheld")}
            row |= {name: _mean(rows, name) for name in ("share_as_published", "error_as_published")}
            areas.append(
                _judged(row | {"area": area, "repairs": repairs}, repairs > 0, area in calibrated, WHOLE)
            )
    return areas, booklets


def _judged(row: Row, is_repaired: bool, is_calibrated: bool, enough: float) -> Row:
    share = row["reproduced"] / row["sheets"] if row["sheets"] else None
    if share is not None and share >= enough:
        verdict = "repaired" if is_repaired else "reproduced"
    elif share is not None and share >= 0.5:
        verdict = "partly reproduced"
    elif is_calibrated:
        verdict = "calibrated"
    else:
        verdict = "not audited" if share is None else "not reproduced"
    return row | {"share_reproduced": share, "verdict": verdict}


def _mean(rows: Sequence[Row], name: str) -> float | None:
    rows = [row for row in rows if name in row and row["sheets"]]
    return (
        sum(row[name] * row["sheets"] for row in rows) / sum(row["sheets"] for row in rows) if rows else None
    )
