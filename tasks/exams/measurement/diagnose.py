"""Publish the champion's item parameters, and the diagnostics of its items and tests."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq

from tasks.exams.measurement.check_booklets import unscored_sheets
from tasks.exams.measurement.model import ENEM_SCALE, AreaScale, IrtModel, Row
from tasks.exams.measurement.sittings import sample_sittings
from tasks.exams.model_rows import write_rows
from tasks.registry.candidate import Champion
from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.responses.assessment import Assessment
from warehouse.schema.exams.diagnostics import ITEM_STATISTICS
from warehouse.schema.exams.scores import SCORING_CURVES
from warehouse.store.outputs import Output

CURVES = "curves.parquet"
WARNINGS = {"is_key_doubtful": "The key may be wrong for", "has_drifted": "Anchors that drifted:"}


@dataclass(frozen=True)
class Diagnosis:
    keys: list[tuple[int, str]]
    """Items, by index, whose key INEP's scores overrule."""
    scales: list[AreaScale] = field(default_factory=list)


@step
def diagnose_items(
    context: StepContext, assembled: Output, champion: Champion, checked: Output | None, sample: int
) -> Diagnosis:
    from tasks.exams.measurement.item_statistics import describe

    assessment, version = Assessment(assembled.path), champion.model_version
    model = IrtModel.load_for(assessment, champion.folder, version)
    keys = model.keys(assessment)
    _write_parameters(context, assessment, model, version)
    if assessment.students:
        marked = assessment.with_keys(keys)
        sittings = (
            sitting
            for area in range(len(assessment.areas))
            for sitting in sample_sittings(
                marked, area, sample, chosen=bool(marked.options), leave_out=[*unscored_sheets(checked, area)]
            )
        )
        described = describe(marked, model, sittings)
        write_rows(context, version, described)
        _say_findings(context, model, described[ITEM_STATISTICS])
    return Diagnosis(list(keys.items()), [model.scales[area] for area in assessment.areas])


def _write_parameters(context: StepContext, assessment: Assessment, model: IrtModel, version: str) -> None:
    """marts.scoring_curves, and the same in the assessment's order for the study plans."""
    ids, rows = assessment.items.item_id, []
    # Our own fit of an ENEM year is on INEP's scale only roughly.
    sound = ("audited", "unaudited", *(("calibrated", "shrunken") if model.kind == "own" else ()))
    for item, (row, known) in enumerate(zip(model.rows(ids), model.params(ids).known, strict=True)):
        scale, is_trusted = model.scales[row["area"]].name, known and row["standing"] in sound
        rows.append(row | {"item": item, "item_id": ids[item], "scale": scale, "is_trusted": is_trusted})
    write_rows(context, version, {SCORING_CURVES: rows})
    columns = {
        name: pa.array([row.get(name) for row in rows], pa.float64(), from_pandas=True) for name in "abc"
    }
    columns |= {name: pa.array([row[name] for row in rows]) for name in ("item", "item_id", "is_trusted")}
    columns["answer_key"] = pa.array([row["answer_key"] for row in rows], pa.string())
    columns["scale"] = pa.array(["enem" if row["scale"] == ENEM_SCALE else "own" for row in rows])
    pq.write_table(pa.table(columns), context.path / CURVES)


def _say_findings(context: StepContext, model: IrtModel, items: list[Row]) -> None:
    for fit in model.calibrations:
        if model.kind == "own" or fit["rejected"]:
            name = f"a shrunken {fit['model']}" if fit["is_shrunken"] else f"a {fit['model']}"
            context.say(f"{fit['area']}: calibrated as {name}, since {fit['reason']}.")
    for flag, words in WARNINGS.items():
        if model.kind == "own" and (flagged := [row["item_id"] for row in items if row[flag]]):
            more = f" and {len(flagged) - 8} more" if len(flagged) > 8 else ""
            context.say(f"{words} {', '.join(flagged[:8])}{more}. See marts.item_statistics.", loud=True)
