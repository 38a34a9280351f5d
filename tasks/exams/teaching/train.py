"""Fit the machine on a sample, then join it to the bank and the settings as a model for the registry.

These are two steps so that a new item file, or another target, never refits anything.
"""

import json
import shutil
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.parquet as pq

from models.irt.items import ItemParameters
from tasks.exams.measurement.measured import Measured
from tasks.exams.teaching.item_bank import Digested
from tasks.exams.teaching.model_files import ITEM_BANK, SUMMARY, WEIGHTS
from tasks.exams.teaching.responses import draw_sample
from tasks.exams.teaching.settings import TeachingSettings
from tasks.registry.candidate import Gate, TrainedModel, candidate, evidence_folder, model_folder
from tasks.registry.card import escape
from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.responses.assessment import Assessment
from warehouse.store.outputs import Output
from warehouse.store.workspace import write_json

if TYPE_CHECKING:
    from models.boltzmann.fitted import HeldOut

MACHINE, FALLBACK = "boltzmann", "shrunken 1PL"
ROLES = {MACHINE: "boltzmann", FALLBACK: "teaching-1pl"}
MIN_STUDENTS, MIN_ITEMS = 100, 3
MIN_GAIN = 0.001  # in held-out log-loss, over each item's share of right answers
P_VALUE_CELLS = 200_000

CARD = """# Traits and study plans for {assessment_id}

{fit}

Input: one row per answer, with student_id, item_id, correct and, for another year's item,
item_assessment_id. Output: one row per student, with overall, traits, relevance and recommendations.

Expected success on other years' items comes from their 3PL curves, which these students' answers cannot
test. Nothing here shows that following a list causes learning.
"""
FITS = {
    MACHINE: """A deep Boltzmann machine with the traits {listed}, chosen by BIC.

It was fitted on {students_fitted:,} of {students:,} students, picked by a hash of their ids. On
{students_held_out:,} others, predicting each answer from the rest, its log-loss is {log_loss:.4f}, against
{neighbours_log_loss:.4f} for neighbours alone and {item_mean_log_loss:.4f} for the items' means.

A sample is enough: docs/teaching-studies.md measures how little a larger one changes. BIC is that of the
sample, and may choose more traits on more students.""",
    FALLBACK: """A shrunken 1PL on {students_fitted:,} students. It serves because their answers are too few
for a Boltzmann machine to pass its gates, and it was not judged on held-out students.""",
}


@step
def train_boltzmann(
    context: StepContext, measured: Measured, kind: str, sample_size: int, max_traits: int, k: int
) -> str | None:
    """Returns the kind fitted: with too few answers the fallback, whatever was asked, and None with none."""
    from safetensors.numpy import save_file

    from models.boltzmann.fitted import describe_machine, predict_held_out
    from models.boltzmann.fitting import choose_traits, shrunken_1pl
    from models.boltzmann.generative import generative_p_values
    from models.boltzmann.linking import link_items

    assessment = Assessment(measured.assessment.path).with_keys(measured.keys)
    correct, items, is_held_out = draw_sample(assessment, sample_size, measured.scores)
    if not len(correct):
        return None
    area = assessment.items.area[items]
    training, held_out = correct[~is_held_out], correct[is_held_out]
    if kind == FALLBACK or len(correct) < MIN_STUDENTS or len(items) < MIN_ITEMS or not len(held_out):
        fitted = describe_machine(shrunken_1pl(correct), correct, area, assessment.areas, k)
        summary: dict[str, Any] = {"kind": FALLBACK, "students_fitted": len(correct), "students_held_out": 0}
    else:
        chosen, tried = choose_traits(training, max_traits)
        fitted = describe_machine(chosen.machine, training, area, assessment.areas, k)
        predicted = predict_held_out(fitted, held_out, area, training)
        axes = np.vstack([fitted.axes.overall, fitted.axes.named])
        p_values = generative_p_values(chosen.machine, training[: P_VALUE_CELLS // len(items) + 100], axes)
        summary = {
            "kind": MACHINE,
            "students_fitted": len(training),
            "students_held_out": len(held_out),
            **{name: estimate[0] for name, estimate in predicted.log_losses().items()},
            "items_p_value": p_values.items,
            "item_pairs_p_value": p_values.item_pairs,
            "overall_p_value": float(p_values.traits[0]),
            "trait_p_values": p_values.traits[1:].tolist(),
            "has_converged": chosen.converged,
            "calibration": _calibration(predicted),
            "selection": [
                {
                    "traits": fit.machine.traits,
                    "log_likelihood": fit.log_likelihood,
                    "parameters": fit.parameters,
                    "bic": fit.bic,
                    "has_converged": fit.converged,
                    "is_chosen": fit is chosen,
                }
                for fit in tried
            ],
        }
    served = pq.ParquetFile(measured.params).read(list("abc"))
    params = ItemParameters(*(column.to_numpy() for column in served.columns))
    fitted = link_items(fitted, correct, items, assessment.items.area, params)
    save_file(fitted.arrays(), context.path / WEIGHTS)
    summary |= {"assessment_id": assessment.assessment_id, "students": assessment.students}
    summary |= {"areas": assessment.areas, "scales": [*map(vars, measured.diagnosis.result.scales)]}
    write_json(
        context.path / SUMMARY, summary | {"traits": fitted.machine.traits, "names": fitted.axes.names}
    )
    return summary["kind"]


@step
def package_recommender(
    context: StepContext, trained: Output, bank: Digested, settings: TeachingSettings
) -> TrainedModel:
    from tasks.exams.teaching.served import ServedRecommender

    folder = model_folder(context)
    summary = json.loads((trained.path / SUMMARY).read_text()) | {"settings": settings.model_dump()}
    write_json(folder / SUMMARY, summary)
    shutil.copy(trained.path / WEIGHTS, folder)
    shutil.copy(bank.output.path / ITEM_BANK, folder)
    served = ServedRecommender(folder)
    finite = float(np.isfinite(served.fitted.relevance.weights).mean())
    gates = [Gate("share of finite weights", finite, at_least=1)]
    if summary["kind"] == MACHINE:
        gain = summary["item_mean_log_loss"] - summary["log_loss"]
        gates += [
            Gate("held-out log-loss below the item means'", gain, at_least=MIN_GAIN),
            Gate("convergence", float(summary["has_converged"]), at_least=1),
        ]
        write_json(evidence_folder(context) / "trait_selection.json", summary["selection"])
    metrics = {name: value for name, value in summary.items() if name.endswith(("log_loss", "p_value"))}
    parameters = settings.model_dump() | {
        name: summary[name] for name in ("kind", "traits", "students_fitted")
    }
    fit = FITS[summary["kind"]].format(**summary, listed=escape(", ".join(summary["names"])))
    card = CARD.format(**summary, fit=fit)
    return candidate(context, ServedRecommender, served.example(), parameters, metrics, gates, card)


def _calibration(predicted: "HeldOut") -> list[dict[str, Any]]:
    chance = predicted.chances["neighbours"]
    tenth = (10 * chance).astype(int)
    answers, expected, observed = (np.bincount(tenth, each) for each in (None, chance, predicted.right))
    return [
        {"bin": at, "expected": expected[at] / count, "observed": observed[at] / count, "answers": count}
        for at, count in enumerate(answers.tolist())
        if count
    ]
