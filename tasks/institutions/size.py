"""Which column stands for size, and which outputs grow with it."""

from dataclasses import dataclass

import numpy as np

from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.sources.files.header import key
from warehouse.sources.institutions.study import Study
from warehouse.store.outputs import Output

# Whole percentages, and codes with many values, look like counts. Only their titles tell.
RATE_WORDS = "rate ratio share percent percentage pct perc taxa tx razao percentual"
NOT_COUNT_WORDS = f"{RATE_WORDS} per mean index indice age idade code codigo cod id type tipo category region"


@dataclass(frozen=True)
class Size:
    column: str | None
    outputs: list[str]
    """Those that grow with it."""

    def values(self, study: Study) -> np.ndarray:
        """(institutions,), NaN where there is no size above zero."""
        from models.institutions.size import as_sizes

        return as_sizes(study.columns([self.column])[:, 0] if self.column else np.zeros(len(study.ids)))

    def grows(self, study: Study) -> np.ndarray:
        """(outputs,)."""
        return np.isin(study.design.outputs, self.outputs)


@step
def find_size(context: StepContext, assembled: Output) -> Size:
    from models.institutions.size import growth

    study = Study.open(assembled)
    design = study.design
    outputs = np.where([name in design.rates for name in design.outputs], np.nan, study.outputs)
    column = design.size or _most_followed(study, outputs)
    if not column:
        context.say("No output grows with a count among the inputs, so none is judged for size.")
        return Size(None, [])

    sizes = Size(column, []).values(study)
    growing = [name for name, values in zip(design.outputs, outputs.T, strict=True) if growth(values, sizes)]
    alone = ", ".join(name for name in design.outputs if name not in growing)
    found = (
        "" if design.size else ", the count that the outputs follow most (size in study.toml names another)"
    )
    context.say(
        f"Size is {column}{found}." + (alone and f" Left alone, as rates or unrelated to it: {alone}.")
    )
    if growing and (unsized := int(np.isnan(sizes).sum())):
        context.say(f"Without a size above zero, and so not judged for size: {unsized:,}.")
    return Size(column, growing)


def _most_followed(study: Study, outputs: np.ndarray) -> str | None:
    from models.institutions.indicators import is_count
    from models.institutions.size import most_followed

    design = study.design
    outputs = outputs[:, [not _says(name, RATE_WORDS) for name in design.outputs]]
    # The inputs that the study calls its costs come first: the others may be tallies of its outputs.
    for inputs in (design.efficiency_inputs, design.resources):
        counts = [n for n in inputs if is_count(study.columns([n])[:, 0]) and not _says(n, NOT_COUNT_WORDS)]
        if (chosen := most_followed(outputs, study.columns(counts))) is not None:
            return counts[chosen]
    return None


def _says(title: str, words: str) -> bool:
    return "%" in title or not set(key(title).split("_")).isdisjoint(words.split())
