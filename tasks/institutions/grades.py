"""The published row of each institution, and of the study."""

from typing import Any

import numpy as np
import pyarrow as pa

from tasks.institutions.efficiency import read_efficiency
from tasks.institutions.scores import Standing
from tasks.institutions.targets import learnt_grades, read_scores
from tasks.institutions.weights import Weights
from tasks.registry.candidate import Champion, TrainedModel
from tasks.registry.register import register
from tasks.runtime.context import StepContext
from tasks.runtime.run import DatasetRun
from tasks.runtime.step import step
from warehouse.schema.institutions import INSTITUTION_GRADES, STUDIES
from warehouse.sources.institutions.indicators import grade_number
from warehouse.sources.institutions.study import Study
from warehouse.store.outputs import Output


def register_grader(dataset: DatasetRun, trained: Output[TrainedModel]) -> Champion | str:
    """The champion, or why nothing is to be predicted. An earlier one is no stand-in for a network that
    failed: if tonight's inputs do not predict the grades, its predictions would mislead."""
    if trained.result.untrained:
        return trained.result.untrained
    registration = register(dataset, "grader", trained)
    if registration.failed_gates:
        return f"the network failed its gate: {registration.failed_gates}"
    return registration.champion or "the registry has no champion"


@step
def grade_institutions(
    context: StepContext,
    assembled: Output,
    weighed: Output[Weights],
    scored: Output[Standing],
    measured: Output,
    trained: Output[TrainedModel],
    champion: Champion | str,
) -> None:
    study, scores = Study.open(assembled), read_scores(scored)
    design = study.design
    grades, order = learnt_grades(study, scored)
    predictions = champion if isinstance(champion, str) else _predictions(study, grades, order, champion)
    columns = {
        "study_id": [context.dataset] * len(study.ids),
        "institution_id": study.ids,
        "name": study.names,
        "peer_group": study.peer_groups,
        "known_grade": study.known_grades,
        "empty_inputs": np.isnan(study.columns(design.inputs)).sum(axis=1),
        "empty_outputs": np.isnan(study.columns(design.outputs)).sum(axis=1),
        **{name: scores[name] for name in scores.column_names},
        **read_efficiency(measured),
    }
    metrics = trained.result.metrics
    summary = {
        "study_id": context.dataset,
        "institutions": len(study.ids),
        "normalisation": design.normalisation,
        "experts": weighed.result.experts,
        "empty_cells": int(np.isnan(study.values).sum()),
        "learnt_grade": "known_grade" if design.known_grade else "grade",
        "grade_order": order,
        "uses_selection": trained.result.parameters.get("uses_selection"),
        **metrics,
        **vars(scored.result),
    }
    if isinstance(predictions, str):
        summary["prediction_status"] = predictions
        context.say(
            f"Scores and grades are published, and predicted_grade is empty: {predictions}.", loud=True
        )
    else:
        columns |= predictions
        summary |= {"prediction_status": "ok", "model_version": predictions["model_version"][0]}
        context.say(
            "The network predicts {accuracy:.1%} of held-out grades (majority {majority_accuracy:.1%}, "
            "linear model {linear_accuracy:.1%}, all inputs {unselected_accuracy:.1%}).".format(**metrics)
        )
    if design.known_grade and not design.grade_order and None in map(grade_number, order):
        context.say(f"By mean score the known grades run {' < '.join(order)}. grade_order can say otherwise.")
    context.write(INSTITUTION_GRADES, columns)
    context.write(STUDIES, [summary])


def _predictions(
    study: Study, grades: list[str | None], order: list[str], champion: Champion
) -> dict[str, Any] | str:
    from tasks.institutions.served import ServedGrader

    model = ServedGrader(champion.folder)
    if not model.fits(study, order):
        return f"the champion, {champion.model_version}, was trained on other columns or grades"
    chances = model.probabilities(study)
    levels = np.array([order.index(grade) for grade in model.grades])
    predicted = levels[chances.argmax(axis=1)]
    actual = np.array([order.index(grade) if grade else np.nan for grade in grades])
    verdicts = np.select([actual > predicted, actual < predicted], ["better", "worse"], "as predicted")
    return {
        "predicted_grade": np.take(order, predicted),
        "predicted_probability": chances.max(axis=1),
        "versus_inputs": pa.array(verdicts, mask=np.isnan(actual)),
        "grade_gap": actual - chances @ levels,
        "model_version": [champion.model_version] * len(grades),
    }
