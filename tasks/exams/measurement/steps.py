"""The steps of measurement. Each imports its mathematics only when it has work to do."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tasks.exams.school import SHEETS, design_of
from tasks.registry.candidate import model_folder
from tasks.registry.register import Champion
from tasks.steps import Work, on_one_core, step
from warehouse.exams import diagnostic_tables, measurement_tables
from warehouse.exams.assessment import Assessment
from warehouse.exams.saving import write_shard
from warehouse.store import Facts, Output, scan
from warehouse.tables import Table

if TYPE_CHECKING:
    from tasks.exams.measurement.served import MeasurementModel

CURVES, UNSCORED, MASTERY = "curves.parquet", "unscored.parquet", "mastery.parquet"
UNREGISTERED = ""  # the version of an item file alone, which has no model to register


@step(version=1)
def calibrate_items(
    work: Work, assembled: Output, sources: dict[str, Champion], sample: int, max_steps: int
) -> Facts:
    from tasks.exams.measurement import card, enem_calibration, school_calibration
    from tasks.exams.measurement.served import MeasurementModel

    assessment, models = (
        Assessment(assembled.path),
        {n: MeasurementModel(c.folder) for n, c in sources.items()},
    )
    if assessment.kind == "enem":
        model = enem_calibration.fit_enem(assessment, sample, max_steps)
    elif assessment.kind == "mock":
        model = school_calibration.fit_mock(assessment, models)
    else:
        model = school_calibration.fit_own(assessment, models, design_of(assembled), sample, max_steps)
    if not assessment.students:
        model.save(model_folder(work))
        return {"students": 0}
    return card.offer(work, assessment, model, sample) | {"students": assessment.students}


@step(version=1)
def check_booklets(work: Work, assembled: Output, year: Output, champion: Champion) -> None:
    from tasks.exams.measurement.colours import check_sheets
    from tasks.exams.measurement.served import MeasurementModel

    sheets, model = pq.read_table(assembled.path / SHEETS), MeasurementModel(champion.folder)
    rows = list(check_sheets(sheets, Assessment(year.path), model, f"inbox/assessments/{work.dataset}"))
    keys = dict(work.sql("SELECT student_id, student_key FROM storage.students", assembled).fetchall())
    areas = Assessment(assembled.path).areas
    unscored = {
        "student_key": pa.array([keys[row["student_id"]] for row in rows], pa.int64()),
        "area": pa.array([areas.index(row["area"]) for row in rows], pa.int16()),
        "status": pa.array([measurement_tables.STATUSES.index(row["status"]) for row in rows], pa.int8()),
    }
    pq.write_table(pa.table(unscored), work.path / UNSCORED)
    if refused := [row for row in rows if row["status"] == "wrong colour"]:
        _write(work, measurement_tables.REFUSED_SHEETS, refused)
        work.say(
            f"Refused {len(refused)} of {len(sheets)} sheets, which fit another colour far better. They get "
            "no score. marts.refused_sheets names the colour: correct their rows and run again.",
            loud=True,
        )


@step(version=1)
def diagnose_items(
    work: Work, assembled: Output, champion: Champion, checked: Output | None, sample: int
) -> Facts:
    from tasks.exams.measurement.item_statistics import describe
    from tasks.exams.measurement.sittings import sample_sittings

    assessment, model = _open(assembled, champion)
    keys = model.keys(assessment)
    _write_curves(work, assessment, model, champion)
    if assessment.students:
        marked = assessment.with_keys(keys)
        sittings = (
            sitting
            for area in range(len(assessment.areas))
            for sitting in sample_sittings(
                marked, area, sample, chosen=bool(marked.options), leave_out=list(_unscored(checked, area))
            )
        )
        described = describe(marked, model, sittings)
        for table, rows in described.items():
            _write(work, table, rows, champion)
        _say_findings(work, assessment, model, described[diagnostic_tables.ITEM_STATISTICS])
    return {"keys": list(keys.items())}


@step(version=1)
@on_one_core
def score_shard(
    work: Work, assembled: Output, shard: int, champion: Champion, checked: Output | None
) -> Facts:
    from tasks.exams.measurement.scoring import AreaScorer

    assessment, model = _open(assembled, champion)
    scored = [
        block
        for area in range(len(assessment.areas))
        for block in AreaScorer(assessment, model, area).score(
            assessment.shards[shard], _unscored(checked, area)
        )
    ]
    if scored:
        scores = pa.concat_tables(block.scores for block in scored)
        write_shard(scores, work.part(measurement_tables.STORED_SCORES), plain=scores.column_names)
        pq.write_table(pa.concat_tables(block.mastery for block in scored), work.path / MASTERY)
    statuses = sum(
        np.bincount(b.scores["status"], minlength=len(measurement_tables.STATUSES)) for b in scored
    )
    return {
        "audit": sum(block.audit for block in scored),
        "statuses": statuses,
        "scales": [(model.scales[area].slope, model.scales[area].intercept) for area in assessment.areas],
    }


@step(version=1)
def summarise_scores(
    work: Work, assembled: Output, champion: Champion, shards: list[Output], smallest: int
) -> None:
    from tasks.exams.measurement.summary import audit_rows, mastery_select

    assessment, model = _open(assembled, champion)
    taken_on = None if assessment.kind == "enem" else design_of(assembled).taken_on
    scales = [
        {"area": area, "area_index": index, "scale": scale.name, "taken_on": taken_on} | vars(scale.scale)
        for index, area in enumerate(assessment.areas)
        for scale in [model.scales[area]]
    ]
    _write(work, measurement_tables.SCALES, scales, champion)
    if not (shards := [shard for shard in shards if (shard.path / MASTERY).exists()]):
        return
    counts = scan(shard.path / MASTERY for shard in shards)
    work.write(
        diagnostic_tables.SKILL_MASTERY, work.connection.sql(mastery_select(counts, work.dataset, smallest))
    )
    withheld = sum(shard.facts["statuses"][measurement_tables.STATUSES.index("withheld")] for shard in shards)
    if assessment.kind == "enem":
        areas, booklets = audit_rows(
            assessment, model, np.sum([shard.facts["audit"] for shard in shards], axis=0)
        )
        _write(work, measurement_tables.SCORE_AUDIT, areas, champion)
        _write(work, measurement_tables.BOOKLET_AUDIT, booklets, champion)
        _write(work, measurement_tables.SCORE_REPAIRS, model.repairs, champion)
        for row in (row for row in areas if row["verdict"] != "reproduced"):
            share = (
                ""
                if row["share_reproduced"] is None
                else f", {row['share_reproduced']:.2%} of scores within 0.1"
            )
            text = f"{row['area']}: {row['verdict']}{share}; changes inferred: {row['repairs']}"
            work.say(
                f"{text}; scores withheld: {row['withheld']:,}. See marts.score_audit.",
                loud=row["verdict"] != "repaired",
            )
    elif withheld:
        years = ", ".join(assembled.facts["source_assessments"])
        work.say(
            f"{withheld:,} scores are withheld: for those sheets, the item file of {years} cannot be "
            "trusted to give INEP's scores. Put that year's microdata in inbox/enem/ to have it repaired.",
            loud=True,
        )


def _open(assembled: Output, champion: Champion) -> tuple[Assessment, "MeasurementModel"]:
    from tasks.exams.measurement.served import MeasurementModel

    assessment, model = Assessment(assembled.path), MeasurementModel(champion.folder)
    model.require_fit_for(assessment, champion.model_version)
    return assessment, model


def _unscored(checked: Output | None, area: int) -> dict[int, int]:
    """The status of each student, by key, whose sheet of this area gets no score."""
    rows = pq.read_table(checked.path / UNSCORED).to_pylist() if checked else []
    return {row["student_key"]: row["status"] for row in rows if row["area"] == area}


def _write(
    work: Work, table: Table, rows: Sequence[Mapping[str, Any]], champion: Champion | None = None
) -> None:
    shared = {"assessment_id": work.dataset, "model_version": (champion and champion.model_version) or None}
    if rows:
        work.write(table, [{**row, **shared} for row in rows])


def _write_curves(work: Work, assessment: Assessment, model: "MeasurementModel", champion: Champion) -> None:
    """marts.scoring_curves, and the same in the assessment's order for the study plans."""
    ids = assessment.items.item_id
    rows = []
    for item, (item_id, row, known) in enumerate(
        zip(ids, model.rows(ids), model.params(ids).known, strict=True)
    ):
        # Our own fit of an ENEM year is on INEP's scale only roughly.
        sound = ("audited", "unaudited", *(("calibrated", "shrunken") if assessment.kind == "own" else ()))
        scale = model.scales[row["area"]].name
        rows.append(
            row
            | {
                "item": item,
                "item_id": item_id,
                "scale": scale,
                "is_trusted": known and row["standing"] in sound,
            }
        )
    _write(work, measurement_tables.SCORING_CURVES, rows, champion)
    columns = {
        name: pa.array([row.get(name) for row in rows], pa.float64(), from_pandas=True) for name in "abc"
    }
    columns |= {name: pa.array([row[name] for row in rows]) for name in ("item", "item_id", "is_trusted")}
    columns["answer_key"] = pa.array([row["answer_key"] for row in rows], pa.string())
    columns["scale"] = pa.array(["enem" if row["scale"] == "enem" else "own" for row in rows])
    pq.write_table(pa.table(columns), work.path / CURVES)


def _say_findings(
    work: Work, assessment: Assessment, model: "MeasurementModel", items: list[dict[str, Any]]
) -> None:
    for fit in model.calibrations:
        if assessment.kind == "own" or fit["rejected"]:
            name = f"a shrunken {fit['model']}" if fit["is_shrunken"] else f"a {fit['model']}"
            work.say(f"{fit['area']}: calibrated as {name}, since {fit['reason']}.")
    if assessment.kind == "own":
        for flag, words in (
            ("is_key_doubtful", "The key may be wrong for"),
            ("has_drifted", "Anchors that drifted:"),
        ):
            if flagged := [row["item_id"] for row in items if row[flag]]:
                more = f" and {len(flagged) - 8} more" if len(flagged) > 8 else ""
                work.say(f"{words} {', '.join(flagged[:8])}{more}. See marts.item_statistics.", loud=True)
