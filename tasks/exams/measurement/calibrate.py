"""Calibrate an assessment's items, and offer the model to the registry with its gates and card."""

import re

import numpy as np

from models.irt.scales import REPRODUCED
from tasks.exams.assembled import Assembled
from tasks.exams.measurement.model import IrtModel
from tasks.registry.candidate import Champion, Gate, TrainedModel, candidate, model_folder
from tasks.registry.card import table
from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.responses.assessment import Assessment
from warehouse.store.outputs import Output

MAX_LISTED = 40  # calibrations in the metrics and the card

ORIGINS = {
    "enem": "Scores follow INEP's rule and curves, audited against the official scores and repaired where "
    "those call for it. Our calibration is the check on them, and scores only where there are none.",
    "mock": "Scores follow INEP's rule, with the curves and keys of the ENEM year. Nothing is estimated.",
    "own": "Scores are posterior means under our calibration by marginal likelihood.",
}


@step
def calibrate_items(
    context: StepContext,
    assembled: Output[Assembled],
    sources: dict[str, Champion],
    sample: int,
    max_steps: int,
) -> TrainedModel:
    from tasks.exams.measurement.enem_calibration import fit_enem
    from tasks.exams.measurement.school_calibration import fit_mock, fit_own
    from tasks.exams.measurement.served import ServedIrtModel

    assessment = Assessment(assembled.path)
    lenders = {name: IrtModel.load(champion.folder) for name, champion in sources.items()}
    if not (design := assembled.result.design):
        model = fit_enem(assessment, sample, max_steps)
    elif assessment.kind == "mock":
        model = fit_mock(assessment, lenders)
    else:
        model = fit_own(assessment, lenders, design, sample, max_steps)
    model.save(model_folder(context))
    if not assessment.students:
        return TrainedModel(untrained="nobody has sat it")
    names = ", ".join(sorted({fit["model"] for fit in model.calibrations}))
    parameters = {"kind": assessment.kind, "sample": sample, "models": names}
    example, card = ServedIrtModel(model_folder(context)).example(), _card(assessment, model, sample)
    return candidate(context, ServedIrtModel, example, parameters, _metrics(model), _gates(model), card)


def _gates(model: IrtModel) -> list[Gate]:
    gates = []
    if fits := model.calibrations:
        unconverged = sum(not fit["has_converged"] for fit in fits)
        gates.append(Gate("fits that did not converge", unconverged, at_most=0))
    if gains := [fit["held_out_gain"] for fit in fits if not fit["is_shrunken"]]:
        gates.append(Gate("held-out log-likelihood an answer over the items' means", min(gains), at_least=0))
    if shares := [row["held_out_share"] for row in model.repairs]:
        gates.append(Gate("held-out share that each repair reproduces", min(shares), at_least=REPRODUCED))
    return gates


def _metrics(model: IrtModel) -> dict[str, float]:
    fits = model.calibrations
    metrics: dict[str, float] = {"repairs": len(model.repairs)}
    metrics["shrunken_fits"] = sum(fit["is_shrunken"] for fit in fits)
    for fit in fits[:MAX_LISTED]:
        prefix = re.sub(r"[^A-Za-z0-9]", "_", f"{fit['area'][:60]}_{fit['sitting']}")
        names = ("log_likelihood", "held_out_gain", "steps", "remaining_gain")
        metrics |= {f"{prefix}_{name}": fit[name] for name in names if np.isfinite(fit[name])}
    return metrics


def _card(assessment: Assessment, model: IrtModel, sample: int) -> str:
    parts = [f"# Measurement model of {assessment.assessment_id}", ORIGINS[assessment.kind]]
    if assessment.students > sample and assessment.kind != "mock":
        parts.append(
            f"It is fitted on a sample: {sample:,} of up to {assessment.students:,} students an area, "
            "chosen by a hash of their ids. Every student is scored, and every official score is compared."
        )
    fits = []
    for fit in model.calibrations[:MAX_LISTED]:
        name, students = "shrunken " * fit["is_shrunken"] + fit["model"], f"{fit['students']:,}"
        fits.append((fit["area"], fit["sitting"], name, students, fit["has_converged"], fit["reason"]))
    if fits:
        parts.append(table(("Area", "Sitting", "Model", "Students", "Converged", "Why"), fits))
    if model.repairs:
        parts.append(f"{len(model.repairs)} changes to the item file are inferred: see marts.score_repairs.")
    parts.append("Input: rows of student_id, item_id and correct. Output: a score for each student and area.")
    return "\n\n".join(parts) + "\n"
