"""Each institution's DEA efficiency."""

import numpy as np

from tasks.steps import Work, step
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


@step(version=1)
def measure_efficiency(work: Work, assembled: Output) -> None:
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
        _comment(work, theta[0])
    else:
        work.say(
            "Efficiency is empty: it needs an input that is no output, and an output where more is better."
        )
    np.save(work.path / EFFICIENCY, theta)


def _comment(work: Work, theta: np.ndarray) -> None:
    compared, efficient = int(np.isfinite(theta).sum()), int((theta == 1).sum())
    hint = "efficiency_inputs in study.toml can name fewer inputs."
    if compared < len(theta):
        cause = "an empty, negative or extreme figure, or no input above zero"
        work.say(f"Without an efficiency, for {cause}: {len(theta) - compared:,}. {hint}")
    elif efficient > compared / 2:
        work.say(
            f"DEA finds {efficient:,} of {compared:,} efficient, as it does with many indicators. {hint}"
        )
