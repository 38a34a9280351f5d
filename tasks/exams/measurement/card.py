"""What the registry is told about a measurement model: its gates, metrics and card."""

import re

import numpy as np
import pandas as pd

from models.score_audit.repair import REPRODUCED
from tasks.exams.measurement.served import IrtModel, MeasurementModel
from tasks.registry.candidate import Gate, candidate, model_folder
from tasks.steps import Work
from warehouse.exams.assessment import Assessment
from warehouse.store import Facts

MAX_LISTED = 40  # calibrations in the metrics and the card

ORIGINS = {
    "enem": "Scores follow INEP's rule and curves, audited against the official scores and repaired where "
    "those call for it. Our calibration is the check on them, and scores only where there are none.",
    "mock": "Scores follow INEP's rule, with the curves and keys of the ENEM year. Nothing is estimated.",
    "own": "Scores are posterior means under our calibration by marginal likelihood.",
}


def offer(work: Work, assessment: Assessment, model: IrtModel, sample: int) -> Facts:
    model.save(model_folder(work))
    fits, gates = model.calibrations, []
    if fits:
        gates.append(
            Gate("fits that did not converge", sum(not fit["has_converged"] for fit in fits), at_most=0)
        )
    if gains := [fit["held_out_gain"] for fit in fits if not fit["is_shrunken"]]:
        gates.append(Gate("held-out log-likelihood an answer over the items' means", min(gains), at_least=0))
    if shares := [row["held_out_share"] for row in model.repairs]:
        gates.append(Gate("held-out share that each repair reproduces", min(shares), at_least=REPRODUCED))

    metrics = {"repairs": len(model.repairs), "shrunken_fits": sum(fit["is_shrunken"] for fit in fits)}
    for fit in fits[:MAX_LISTED]:
        prefix = re.sub(r"[^A-Za-z0-9]", "_", f"{fit['area'][:60]}_{fit['sitting']}")
        names = ("log_likelihood", "held_out_gain", "steps", "remaining_gain")
        metrics |= {f"{prefix}_{name}": fit[name] for name in names if np.isfinite(fit[name])}
    parameters = {
        "kind": assessment.kind,
        "sample": sample,
        "models": ", ".join(sorted({f["model"] for f in fits})),
    }
    items = list(model.items)[:5]
    example = pd.DataFrame({"student_id": "example", "item_id": items, "correct": np.arange(len(items)) % 2})
    return candidate(
        work, MeasurementModel, example, parameters, metrics, gates, _card(assessment, model, sample)
    )


def _card(assessment: Assessment, model: IrtModel, sample: int) -> str:
    lines = [f"# Measurement model of {assessment.assessment_id}", "", ORIGINS[assessment.kind], ""]
    if assessment.students > sample and assessment.kind != "mock":
        lines += [
            f"It is fitted on a sample: {sample:,} of up to {assessment.students:,} students an area, "
            "chosen by a hash of their ids. Every student is scored, and every official score is compared.",
            "",
        ]
    if model.calibrations:
        lines += ["| Area | Sitting | Model | Students | Converged | Why |", "|---|---|---|---|---|---|"]
        for fit in model.calibrations[:MAX_LISTED]:
            model = f"shrunken {fit['model']}" if fit["is_shrunken"] else fit["model"]
            area = re.sub(r"[^\w -]", "_", fit["area"])
            cells = (area, fit["sitting"], model, f"{fit['students']:,}", fit["has_converged"], fit["reason"])
            lines.append(f"| {' | '.join(map(str, cells))} |")
        lines.append("")
    if model.repairs:
        lines += [
            f"{len(model.repairs)} changes to the item file are inferred: see marts.score_repairs.",
            "",
        ]
    lines.append(
        "Input: rows of student_id, item_id and correct (0 or 1). Output: a score for each student and area."
    )
    return "\n".join(lines) + "\n"
