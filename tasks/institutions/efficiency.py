"""Each institution's DEA efficiency, peers and slacks."""

import numpy as np
import pyarrow as pa

from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.schema.institutions import PEERS, SLACKS
from warehouse.sources.institutions.design import StudyDesign
from warehouse.sources.institutions.study import Study, by_indicator, of_rows
from warehouse.store.outputs import Output

EFFICIENCY = "efficiency.npy"
MAX_WITHOUT_EFFICIENCY = 0.2  # The share of institutions that gaps may cost theirs, by default.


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
    from models.institutions.dea import efficiency, envelop
    from models.institutions.scoring import cohorts

    study = Study.open(assembled)
    figures = dict(zip(study.design.indicators, study.values.T, strict=True))
    for name, applies in zip(study.design.outputs, study.applies.T, strict=True):
        # Nobody makes what does not apply to them, so this empty cell is known to be zero.
        figures[name] = np.where(applies, figures[name], np.nan_to_num(figures[name]))
    costs, products = _choose_columns(context, study.design, figures)
    theta = np.full((3, len(study.ids)), np.nan)
    if costs and products:
        inputs, outputs = (np.column_stack([figures[name] for name in names]) for names in (costs, products))
        found = envelop(inputs, outputs)
        theta[:2] = found.theta
        cohort_of = cohorts(study.group_numbers)
        for cohort in np.unique(cohort_of[cohort_of >= 0]):
            rows = cohort_of == cohort
            theta[2, rows] = efficiency(inputs[rows], outputs[rows])[0]
        _comment(context, theta[0])

        mixes = found.mixes.tocoo()
        peers = {"peer_id": pa.array(study.ids).take(mixes.col), "weight": mixes.data}
        context.write(PEERS, of_rows(context.dataset, study.ids, mixes.row, **peers))
        slacks = by_indicator(
            context.dataset,
            study.ids,
            [*costs, *products],
            role=np.tile(["input"] * len(costs) + ["output"] * len(products), len(study.ids)),
            value=np.hstack([inputs, outputs]).ravel(),
            slack=found.slacks.ravel(),
        )
        context.write(SLACKS, slacks.filter(np.isfinite(found.slacks).ravel()))
    else:
        context.say(
            "Efficiency is empty: it needs an input that is no output and no year, and an output where more "
            "is better."
        )
    np.save(context.path / EFFICIENCY, theta)


def _choose_columns(
    context: StepContext, design: StudyDesign, figures: dict[str, np.ndarray]
) -> tuple[list[str], list[str]]:
    """DEA's inputs and outputs. Unless the study names its own, years and the worst gaps are left out."""
    from models.institutions.indicators import is_year

    # A column on both sides would make everyone efficient, and an output where less is better is a cost.
    resources, harms = list(design.efficiency_inputs or design.resources), list(design.lower_is_better)
    products = [name for name in design.outputs if name not in harms]
    if not design.efficiency_inputs:
        left_out = {name: "a year" for name in resources if is_year(figures[name])}
        is_gap = {name: ~(values >= 0) for name, values in figures.items()}
        while True:
            resources, harms, products = (
                [name for name in names if name not in left_out] for names in (resources, harms, products)
            )
            spare = harms + [name for names in (resources, products) if len(names) > 1 for name in names]
            if not spare or np.any([is_gap[name] for name in spare], axis=0).mean() <= MAX_WITHOUT_EFFICIENCY:
                break
            worst = max(spare, key=lambda name: is_gap[name].sum())
            left_out[worst] = f"{is_gap[worst].sum():,} empty or negative"
        if left_out:
            listed = ", ".join(f"{name} ({why})" for name, why in left_out.items())
            context.say(f"Efficiency leaves out {listed}. efficiency_inputs in study.toml can say otherwise.")
    return [*resources, *harms] if resources else [], products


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
