"""The outputs' weights, from the experts' judgements."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tasks.institutions.load import stored
from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.errors import InputError
from warehouse.schema.institutions import JUDGEMENTS, WEIGHTS
from warehouse.sources.institutions.judgements import ratio_text, read_experts
from warehouse.store.manifest import Source

DRAWS = 500


@dataclass(frozen=True)
class Weights:
    weights: list[float]
    shifted: list[list[float]]
    """DRAWS other weightings that the judgements could have meant."""
    experts: int


@step
def weigh_outputs(
    context: StepContext, outputs: Sequence[str], lower_is_better: Sequence[str], files: list[Source]
) -> Weights:
    from models.institutions import ahp

    experts = [expert for file in files for expert in read_experts(*stored(file), outputs)]
    experts.sort(key=lambda expert: (expert.name or "", expert.matrix.tolist()))
    for number, expert in enumerate(experts, 1):
        ratio = _require_consistent(expert.where, expert.matrix, outputs)
        shared = {"study_id": context.dataset, "expert": number, "expert_name": expert.name}
        shared |= {"expert_consistency_ratio": ratio}
        rows = [
            shared | {"indicator": outputs[i], "other_indicator": outputs[j], "importance": float(value)}
            for (i, j), value in np.ndenumerate(expert.matrix)
        ]
        context.write(JUDGEMENTS, rows)
    if not experts:
        context.say(f"There are no judgements, so the {len(outputs)} outputs have equal weights.")

    matrix = ahp.combine(np.array([e.matrix for e in experts] or [np.ones((len(outputs), len(outputs)))]))
    found, shifted = ahp.priorities(matrix), ahp.shifted_weights(matrix, DRAWS, seed=0)
    low, high = np.quantile(shifted, [0.05, 0.95], axis=0)
    judged = {"consistency_ratio": found.consistency_ratio, "eigenvalue": found.eigenvalue} if experts else {}
    shared = {"study_id": context.dataset, "basis": "judgements" if experts else "equal", **judged}
    columns = {"indicator": outputs, "weight": found.weights, "weight_low": low, "weight_high": high}
    columns |= {"is_lower_better": [name in lower_is_better for name in outputs]}
    context.write(WEIGHTS, {name: [value] * len(outputs) for name, value in shared.items()} | columns)
    return Weights(found.weights.tolist(), shifted.tolist(), len(experts))


def _require_consistent(where: str, matrix: np.ndarray, outputs: Sequence[str]) -> float:
    from models.institutions import ahp

    found = ahp.priorities(matrix)
    if found.is_consistent:
        return found.consistency_ratio
    blamed = "".join(
        f"\n  {outputs[r.row]} against {outputs[r.column]} is {ratio_text(r.given)}, where the other "
        f"comparisons imply about {ratio_text(r.suggested)} (the ratio would then be {r.ratio_after:.3f})"
        for r in ahp.revisions(matrix)
    )
    raise InputError(
        where,
        f"the judgements are inconsistent: the consistency ratio is {found.consistency_ratio:.3f}, and must "
        f"be below {ahp.CONSISTENCY_LIMIT}. The comparisons most to blame are:{blamed}",
        "Ask the expert to reconsider them, and run again.",
    )
