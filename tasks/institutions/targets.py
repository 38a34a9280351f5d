"""What the grading network learns from: the scores and grades of a study, and its peer groups."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from warehouse.schema.institutions import GRADES
from warehouse.sources.institutions.indicators import grade_number
from warehouse.sources.institutions.study import Study
from warehouse.store.outputs import Output

SCORES = "scores.parquet"


def read_scores(scored: Output) -> pa.Table:
    """Columns of marts.institution_grades, in the study's order."""
    return pq.ParquetFile(scored.path / SCORES).read()


def learnt_grades(study: Study, scored: Output) -> tuple[list[str | None], list[str]]:
    """Each institution's grade that the network is to learn, and the possible grades, worst first."""
    scores = read_scores(scored)
    if not study.design.known_grade:
        return scores["grade"].to_pylist(), list(GRADES)
    grades = np.array(study.known_grades)
    labels = sorted(set(filter(None, study.known_grades)))
    if all(grade_number(label) is not None for label in labels):
        order = sorted(labels, key=lambda label: grade_number(label) or 0)
    else:
        known = np.nan_to_num(scores["score"].to_numpy(), nan=0.5)
        order = sorted(labels, key=lambda label: known[grades == label].mean())
    return study.known_grades, study.design.grade_labels or order


def membership(groups: Sequence[str | None], names: Sequence[str]) -> np.ndarray:
    """(rows, names)."""
    return np.array([str(group) for group in groups], dtype=object)[:, None] == np.array(names, dtype=object)
