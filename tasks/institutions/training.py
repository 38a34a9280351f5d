"""Select inputs, cross-validate the grading network, and set its gates."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tasks.institutions.targets import learnt_grades, membership
from tasks.registry.candidate import Gate, TrainedModel, candidate, evidence_folder, model_folder
from tasks.registry.card import escape
from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.schema.institutions import SELECTION
from warehouse.sources.institutions.study import Study
from warehouse.store.outputs import Output
from warehouse.store.workspace import write_json

if TYPE_CHECKING:
    from models.institutions.grader import CrossValidation

MIN_ROWS = 30
MIN_GROUP_SIZE, MAX_GROUPS = 10, 100
MARGIN = 0.02

CARD = """# Grading network of {study}

Predicts {target} ({grades}) from inputs, through one hidden layer of {hidden_units} ReLU units.
Selection on all {rows:,} graded institutions kept {kept} of {offered} inputs: {kept_names}.
{verdict}

| Five-fold cross-validation | Accuracy |
|---|---|
| This network | {accuracy:.3f} |
| The commonest grade | {majority_accuracy:.3f} |
| Logistic regression on the same inputs | {linear_accuracy:.3f} |
| A network on the selected inputs | {selected_accuracy:.3f} |
| A network on every input | {unselected_accuracy:.3f} |

Each fold scales and selects on its own training rows. A row that was trained on is graded by the fold that
held it out. The network describes what goes with a grade in this study, not what causes one.
"""


@step
def train_grader(context: StepContext, assembled: Output, scored: Output | None) -> TrainedModel:
    """`scored` is None where the study has known grades, so that new judgements retrain nothing."""
    study = Study.open(assembled)
    design = study.design
    grades = learnt_grades(study, scored)[0] if scored else study.known_grades
    rows = [row for row, grade in enumerate(grades) if grade]
    labels, numbers = np.unique([grade for grade in grades if grade], return_inverse=True)
    inputs = study.columns(design.inputs)[rows]
    if len(np.unique(np.nan_to_num(inputs, nan=np.inf), axis=0)) < MIN_ROWS:
        return TrainedModel(
            untrained=f"the network needs {MIN_ROWS} graded institutions with different inputs"
        )
    if len(labels) < 2:
        return TrainedModel(untrained="every institution has the same grade, so there is nothing to learn")

    import pandas as pd

    from models.institutions import grader, network
    from tasks.institutions.served import NAMES, WEIGHTS, ServedGrader

    peer_groups = [study.peer_groups[row] for row in rows]
    sizes = Counter(sorted(filter(None, peer_groups))).most_common(MAX_GROUPS)
    groups = sorted(name for name, size in sizes if size >= MIN_GROUP_SIZE)
    result = grader.cross_validate(inputs, membership(peer_groups, groups), numbers)
    result.grader.save(model_folder(context) / WEIGHTS)
    names = {"inputs": design.inputs, "grades": labels.tolist(), "groups": groups}
    write_json(
        model_folder(context) / NAMES, names | design.model_dump(include={"peer_group", "known_grade"})
    )
    _write_selection(context, design.inputs, result)
    confusion = {"grades": labels.tolist(), "counts_by_grade_and_prediction": result.confusion.tolist()}
    (evidence_folder(context) / "confusion.json").write_text(json.dumps(confusion))

    selection = result.selections[-1]
    metrics = {
        f"{name}_accuracy".removeprefix("network_"): float(r.mean()) for name, r in result.is_right.items()
    }
    parameters = {
        "target": design.known_grade or "the computed grade",
        "rows": len(rows),
        "offered": len(design.inputs),
        "kept": int(selection.is_kept.sum()),
        "uses_selection": result.uses_selection,
        "delta": round(selection.delta, 4),
        "hidden_units": result.grader.hidden.shape[1],
        "step": network.STEP,
        "iterations": network.ITERATIONS,
        "folds": grader.FOLDS,
    }
    kept_names = escape(", ".join(np.array(design.inputs)[selection.is_kept]))
    verdict = ""
    if not result.uses_selection:
        verdict = (
            "Selection failed its gate, with an accuracy of {selected_accuracy:.1%} against "
            "{unselected_accuracy:.1%}, so the network takes every input.".format(**metrics)
        )
        context.say(verdict)
    card = CARD.format(
        verdict=verdict,
        study=context.dataset,
        grades=escape(", ".join(labels)),
        kept_names=kept_names,
        **parameters,
        **metrics,
    )
    example = pd.DataFrame({name: [1.0] for name in design.inputs})
    if design.peer_group and design.peer_group not in design.inputs:
        example[design.peer_group] = "a group"
    return candidate(context, ServedGrader, example, parameters, metrics, _gates(result), card)


def _gates(result: "CrossValidation") -> list[Gate]:
    """Clearly better than the commonest grade, and not clearly worse than a linear model."""
    from models.institutions.grader import SELECTION_TOLERANCE, lead

    gain, gain_error = lead(result.is_right["network"], result.is_right["majority"])
    edge, edge_error = lead(result.is_right["network"], result.is_right["linear"])
    gates = [
        Gate("accuracy above the majority class", gain, at_least=max(MARGIN, 2 * gain_error)),
        Gate("accuracy above the linear model", edge, at_least=-max(MARGIN, 2 * edge_error)),
    ]
    # A selection that fails this gate is not offered: the network on every input takes its place.
    if result.uses_selection:
        saved, _ = lead(result.is_right["selected"], result.is_right["unselected"])
        gates.append(Gate("accuracy above the network with all inputs", saved, at_least=-SELECTION_TOLERANCE))
    return gates


def _write_selection(context: StepContext, inputs: Sequence[str], result: "CrossValidation") -> None:
    *folds, whole = result.selections
    order = whole.order
    columns = {
        "study_id": [context.dataset] * len(order),
        "indicator": np.take(inputs, order),
        "step": np.arange(len(order)) + 1,
        "is_kept": whole.is_kept[order],
        "entropy": whole.entropy,
        "entropy_lost": whole.entropy - np.append(whole.entropy[1:], 0),
        "novelty": whole.novelty,
        "mutual_information": whole.relevance[order],
        "folds_kept": np.sum([fold.is_kept for fold in folds], axis=0)[order],
        "delta": [whole.delta] * len(order),
    }
    context.write(SELECTION, columns)
