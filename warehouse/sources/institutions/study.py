"""A study in the store, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.schema.institutions import INDICATORS, INSTITUTIONS
from warehouse.sources.institutions.design import StudyDesign
from warehouse.sources.institutions.indicators import Institution
from warehouse.store.outputs import Draft, Output


@dataclass(frozen=True)
class AssembledStudy:
    design: StudyDesign


@dataclass(frozen=True)
class Study:
    """Rows are institutions in the order of their ids. An empty cell is NaN."""

    design: StudyDesign
    ids: list[str]
    names: list[str | None]
    peer_groups: list[str | None]
    known_grades: list[str | None]
    values: np.ndarray  # (institutions, StudyDesign.indicators)
    applies: np.ndarray  # (institutions, StudyDesign.outputs)

    @classmethod
    def open(cls, output: Output) -> "Study":
        design = output.typed(AssembledStudy).result.design
        institutions = output.read(INSTITUTIONS).sort_by("institution_id")
        cells = output.read(INDICATORS)
        rows = pc.index_in(cells["institution_id"], institutions["institution_id"].combine_chunks())
        columns = pc.index_in(cells["indicator"], pa.array(design.indicators))
        values = np.empty((institutions.num_rows, len(design.indicators)))
        values[rows.to_numpy(), columns.to_numpy()] = cells["value"].to_numpy()
        # An older store has no names, and no outputs that do not apply.
        listed = institutions.to_pylist()
        ids, names, groups, grades, ruled_out = (
            [row.get(column) for row in listed]
            for column in ("institution_id", "name", "peer_group", "known_grade", "inapplicable")
        )
        applies = np.array([[name not in (outs or ()) for name in design.outputs] for outs in ruled_out])
        return cls(design, ids, names, groups, grades, values, applies)

    def columns(self, names: Sequence[str]) -> np.ndarray:
        return self.values[:, [self.design.indicators.index(name) for name in names]]

    @property
    def directions(self) -> np.ndarray:
        """-1 for each output where less is better, else 1."""
        return np.array([-1 if name in self.design.lower_is_better else 1 for name in self.design.outputs])

    @property
    def outputs(self) -> np.ndarray:
        """Turned so that more is better, and NaN where they do not apply."""
        return np.where(self.applies, self.columns(self.design.outputs) * self.directions, np.nan)

    @property
    def group_numbers(self) -> np.ndarray:
        """-1 without a group."""
        numbers = {name: number for number, name in enumerate(sorted(set(filter(None, self.peer_groups))))}
        return np.array([numbers.get(name or "", -1) for name in self.peer_groups])


def write_study(
    draft: Draft, study_id: str, design: StudyDesign, institutions: dict[str, Institution]
) -> None:
    named = {"study_id": study_id}
    draft.write(INSTITUTIONS, [named | {"institution_id": key} | vars(i) for key, i in institutions.items()])
    values = pa.array([value for i in institutions.values() for value in i.values], pa.float64())
    draft.write(INDICATORS, by_indicator(study_id, list(institutions), design.indicators, value=values))


def by_indicator(study_id: str, ids: list[str], indicators: Sequence[str], **columns: Any) -> pa.Table:
    """One row for each institution and indicator, from columns flattened in that order."""
    rows, places = np.indices((len(ids), len(indicators))).reshape(2, -1)
    return of_rows(study_id, ids, rows, indicator=pa.array(indicators).take(places), **columns)


def of_rows(study_id: str, ids: list[str], rows: np.ndarray, **columns: Any) -> pa.Table:
    """These columns, beside the ids of the institutions at `rows`."""
    keys = {"study_id": pa.repeat(study_id, len(rows)), "institution_id": pa.array(ids).take(rows)}
    return pa.table(keys | columns)
