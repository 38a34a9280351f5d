"""How far each output can be asked to rise, and where it cannot be asked for at all."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tasks.institutions.size import Size
from tasks.runtime.context import StepContext
from warehouse.schema.institutions import KIND_HAS_NONE, LIKE_HAVE_NONE, LIKE_INSTITUTIONS, MOST_HAVE_NONE
from warehouse.sources.institutions.study import Study, of_rows


@dataclass(frozen=True)
class Reach:
    """Each is (institutions, outputs)."""

    ceilings: np.ndarray  # turned so that more is better; NaN where no target may be set
    exemptions: np.ndarray  # one of EXEMPTIONS, or ""


def find_reach(context: StepContext, study: Study, size: Size) -> Reach:
    """Also publishes the like institutions that set the ceilings."""
    from models.institutions.improvement import as_written
    from models.institutions.likeness import best_among, like_institutions

    outputs, sizes = study.outputs, size.values(study)
    others = study.columns([name for name in study.design.resources if name != size.column])
    like = like_institutions(
        others, study.columns(study.design.outputs) * study.directions, sizes, study.group_numbers
    )
    rows, places = np.nonzero(like >= 0)
    pairs = {"like_id": pa.array(study.ids).take(like[rows, places])}
    nearness = (like >= 0).cumsum(axis=1)[rows, places]
    context.write(LIKE_INSTITUTIONS, of_rows(context.dataset, study.ids, rows, **pairs, nearness=nearness))

    best = best_among(like, outputs, sizes, size.grows(study))
    has_none = (outputs == 0) & (study.directions > 0)
    is_absent = _absent(context, study)
    exemptions = np.select(
        [is_absent, has_none & (best == 0), has_none & _rare(context, study, has_none, is_absent)],
        [KIND_HAS_NONE, LIKE_HAVE_NONE, MOST_HAVE_NONE],
        "",
    )
    return Reach(np.where(exemptions == "", as_written(best, outputs), np.nan), exemptions)


def _absent(context: StepContext, study: Study) -> np.ndarray:
    """Outputs that an institution's kind does not have, where applies_when has not said who has them."""
    from models.institutions.likeness import absences

    design = study.design
    outputs = np.where(_is_undeclared(study), study.outputs, np.nan)
    is_absent = np.zeros(outputs.shape, dtype=bool)
    for found in absences(study.columns(design.resources), outputs):
        if not is_absent[found.rows, found.output].all():
            is_absent[found.rows, found.output] = True
            value = "empty" if np.isnan(found.value) else f"{found.value:g}"
            context.say(
                f"{design.outputs[found.output]} is not asked of the {found.rows.sum():,} whose "
                f"{design.resources[found.input]} is {value}, since they have none, and score_for_size "
                "leaves it out for them. applies_when in study.toml can say otherwise."
            )
    return is_absent


def _rare(context: StepContext, study: Study, has_none: np.ndarray, is_absent: np.ndarray) -> np.ndarray:
    """Outputs that most lack for no reason that the inputs show. Those may be unable to have them."""
    is_open = np.isfinite(study.outputs) & ~is_absent
    is_rare = _is_undeclared(study) & ((has_none & is_open).sum(axis=0) > is_open.sum(axis=0) / 2)
    if names := ", ".join(np.array(study.design.outputs)[is_rare]):
        context.say(
            f"Most institutions have no {names}, so none is advised to start. applies_when in study.toml can "
            "say which could."
        )
    return is_rare


def _is_undeclared(study: Study) -> np.ndarray:
    return np.array([name not in study.design.applies_when for name in study.design.outputs])
