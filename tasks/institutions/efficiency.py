"""Each institution's DEA efficiency."""

import numpy as np

from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.sources.institutions.study import Study
from warehouse.store.outputs import Output

EFFICIENCY = "efficiency.npy"


def read_efficiency(measured: Output) -> dict[str, np.ndarray]:
    """Columns of marts.institution_grades, in the study's order."""
    constant, variable, among_peers = np.load(measured.path / EFFICIENCY)
    return {
        "efficiency": constant,
        "variable_returns_efficiency": variable,
        "scale_efficiency": constant / np.where(variable > 0, variable, np.nan),
        "peer_efficiency": among_peers,
    }


@step
def measure_efficiency(context: StepContext, assembled: Output) -> None:
    from models.institutions.dea import efficiency
    from models.institutions.scoring import cohorts

    study = Study.open(assembled)
    design = study.design
    # A column on both sides would make everyone efficient.
    resources = design.efficiency_inputs or [name for name in design.inputs if name not in design.outputs]
    products = [name for name in design.outputs if name not in design.lower_is_better]
    theta = np.full((3, len(study.ids)), np.nan)
    if resources and products:
        # An output where less is better counts as a cost.
        inputs, outputs = study.columns([*resources, *design.lower_is_better]), study.columns(products)
        theta[:2] = efficiency(inputs, outputs)
        cohort_of = cohorts(study.group_numbers)
        for cohort in np.unique(cohort_of[cohort_of >= 0]):
            rows = cohort_of == cohort
            theta[2, rows] = efficiency(inputs[rows], outputs[rows])[0]
        _comment(context, theta[0])
    else:
        context.say(
            "Efficiency is empty: it needs an input that is no output, and an output where more is better."
        )
    np.save(context.path / EFFICIENCY, theta)


def _comment(context: StepContext, theta: np.ndarray) -> None:
    compared, efficient = int(np.isfinite(theta).sum()), int((theta == 1).sum())
    hint = "efficiency_inputs in study.toml can name fewer inputs."
    if compared < len(theta):
        cause = "an empty, negative or extreme figure, or no input above zero"
        context.say(f"Without an efficiency, for {cause}: {len(theta) - compared:,}. {hint}")
    elif efficient > compared / 2:
        context.say(
            f"DEA finds {efficient:,} of {compared:,} efficient, as it does with many indicators. {hint}"
        )
