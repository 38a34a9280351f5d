"""From the champion: each student's traits and list, shard by shard, and tables about the model."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tasks.exams.load_practice import PracticeAnswers
from tasks.exams.measurement.abilities import read_theta
from tasks.exams.model_rows import write_rows
from tasks.exams.teaching.item_bank import Digested
from tasks.exams.teaching.model_files import ITEM_BANK
from tasks.exams.teaching.responses import marked_answers
from tasks.registry.candidate import Champion
from tasks.runtime.context import StepContext, on_one_core
from tasks.runtime.step import step
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.schema.exams import recommender as tables
from warehouse.store.outputs import Output

if TYPE_CHECKING:
    from models.recommender.ranking import RankedLists
    from tasks.exams.teaching.served import ServedRecommender


@lru_cache(maxsize=1)
def _served(folder: Path, bank: Path) -> "ServedRecommender":
    """Both folders are named by their content, so the shards of a night can share one model."""
    from tasks.exams.teaching.served import ServedRecommender

    return ServedRecommender(folder, bank / ITEM_BANK)


@step
def describe_recommender(context: StepContext, champion: Champion, bank: Digested) -> None:
    served = _served(champion.folder, bank.output.path)
    summary, fitted = served.summary, served.fitted
    machine, axes, relevance = fitted.machine, fitted.axes, fitted.relevance
    loadings, steepness = axes.loadings(machine.slopes), np.linalg.norm(machine.slopes, axis=1)
    p_values = summary.get("trait_p_values", [None] * machine.traits)
    rows_by_table = {
        tables.MODELS: [summary | summary["settings"]],
        tables.SELECTION: summary.get("selection", []),
        tables.CALIBRATION: summary.get("calibration", []),
        tables.CATALOGUE: served.described,
        tables.TRAITS: [
            {
                "position": at + 1,
                "trait": name,
                "correlations": axes.correlations[at].tolist(),
                "p_value": p_values[at],
            }
            for at, name in enumerate(axes.names)
        ],
        tables.MACHINE_ITEMS: [
            served.items[item]
            | {
                "intercept": machine.intercepts[item],
                "loadings": loadings[item].tolist(),
                "discrimination": steepness[item],
                "difficulty": -machine.intercepts[item] / steepness[item],
                "mean_response": relevance.mean_response[item],
                "relevance_weight": relevance.weights[item],
                "is_coupled": bool(machine.coupled[item]),
                "respondents": fitted.respondents[item],
            }
            for item in np.flatnonzero(steepness)
        ],
    }
    write_rows(context, champion.model_version, rows_by_table)


@step
def mark_practice(
    context: StepContext, output: Output, champion: Champion, bank: Digested, practice: PracticeAnswers
) -> list[str | None]:
    """Each student's latest answer to each item, for the tables. Returns a digest for each shard."""
    from tasks.exams.teaching.served import latest

    served, rows = _served(champion.folder, bank.output.path), practice.read()
    names = zip(rows["item_assessment_id"].to_pylist(), rows["item_id"].to_pylist(), strict=True)
    item = np.array([served.index.get(name, -1) for name in names], np.int64)
    keys = pa.array([each["repaired_key"] or each["answer_key"] for each in served.items], pa.string())
    right = pc.coalesce(rows["correct"], pc.equal(rows["answer"], keys.take(item.clip(0))))
    is_usable = (item >= 0) & right.is_valid().to_numpy()
    if not is_usable.all():
        context.say(
            f"{(~is_usable).sum():,} practice answers change nothing: their items have no trusted curve "
            "on this assessment's scale."
        )
    digests = []
    for shard in Assessment(output.path).shards:
        students = pq.ParquetFile(shard.path).read(["student_key", "student_id"])
        students = students.filter(pc.is_in(students["student_id"], rows["student_id"].combine_chunks()))
        found = students["student_key"].take(
            pc.index_in(rows["student_id"], students["student_id"].combine_chunks())
        )
        key = found.fill_null(0).to_numpy()
        answers = np.column_stack([key, item, right.fill_null(False).to_numpy()])
        answers = latest(answers[is_usable & found.is_valid().to_numpy()])
        context.write(
            tables.LATER_ANSWERS, dict(zip(("student_key", "item", "is_correct"), answers.T, strict=True))
        )
        digests.append(hashlib.sha256(answers.tobytes()).hexdigest()[:20] if len(answers) else None)
    return digests


@step
@on_one_core
def recommend_shard(
    context: StepContext,
    output: Output,
    shard: int,
    keys: dict[int, str],
    scores: Output,
    champion: Champion,
    bank: Digested,
    practice: Digested | None,
) -> None:
    assessment, served = Assessment(output.path).with_keys(keys), _served(champion.folder, bank.output.path)
    columns = served.columns(assessment)
    if set(assessment.areas) != set(served.areas) or (columns < 0).mean() > 0.5:
        raise InputError(
            context.dataset,
            f"its champion, {champion.model_version}, was fitted on other items or areas.",
            "Choose a later version with `trilha models promote`.",
        )
    areas = [assessment.areas.index(name) for name in served.areas]
    theta_of, later = read_theta(scores, len(areas)), _later_answers(practice)
    recommendations, asides, progress = [], [], []
    exposure = np.zeros(2 * len(served.items), np.int64)
    for block in assessment.blocks(assessment.shards[shard]):
        student_key, items, exam = block.student_key, columns[block.items], theta_of(block.student_key)
        correct, is_aside = marked_answers(assessment, block, exam)
        student, area = np.nonzero(is_aside)
        asides.append(
            pa.table({"student_key": student_key[student], "area": pa.array(assessment.areas).take(area)})
        )
        if (items < 0).any():
            correct, items = correct[:, items >= 0], items[items >= 0]
        if not (has_answers := correct.max(axis=1, initial=-1) >= 0).all():
            correct, student_key, exam = correct[has_answers], student_key[has_answers], exam[has_answers]
        if not len(correct):
            continue
        exam, theirs = exam[:, areas], _among(later, student_key)
        result = served.recommender.recommend(correct, items, theirs, exam)
        lists, is_listed = result.lists, result.lists.item >= 0
        exposure += np.bincount(
            (2 * lists.item + (lists.item == lists.because))[is_listed], minlength=len(exposure)
        )
        stored = {"student_key": student_key, "overall": result.overall, "traits": _ragged(result.traits)}
        recommendations.append(pa.table(stored | {"picks": _ragged(_packed(lists), is_listed)}))
        if len(theirs):
            progress.append(_progress(served, student_key, theirs, exam, result.theta))

    if recommendations:
        # Packed rows do not compress, and trying takes longer than making them.
        plain = {"use_dictionary": False, "compression": "none", "write_statistics": False}
        pq.write_table(pa.concat_tables(recommendations), context.part(tables.LESSONS), 65_536, **plain)
    for table, parts in ((tables.SHEETS_ASIDE, asides), (tables.STORED_PROGRESS, progress)):
        if sum(map(len, parts)):
            context.write(table, pa.concat_tables(parts))
    as_practice, as_review = exposure.reshape(-1, 2).T
    if len(listed := np.flatnonzero(as_practice + as_review)):
        counts = {"item": listed, "as_practice": as_practice[listed], "as_review": as_review[listed]}
        context.write(tables.STORED_EXPOSURE, {"assessment_id": [context.dataset] * len(listed), **counts})


def _later_answers(practice: Digested | None) -> np.ndarray:
    """(answers, 3): student key, bank item, and 0 or 1."""
    if practice is None:
        return np.empty((0, 3), np.int64)
    return np.column_stack(
        [column.to_numpy() for column in practice.output.read(tables.LATER_ANSWERS).columns]
    )


def _among(later: np.ndarray, student_key: np.ndarray) -> np.ndarray:
    """The answers of these students, with their row in place of their key."""
    row = pc.index_in(later[:, 0], pa.array(student_key)).fill_null(-1).to_numpy()
    return np.column_stack([row, later[:, 1:]])[row >= 0]


def _packed(lists: "RankedLists") -> np.ndarray:
    packed = np.rint(1000 * lists.expected_success).astype(np.int64) << tables.SUCCESS_AT
    packed |= lists.is_widened.astype(np.int64) << tables.WIDENED_AT
    packed |= (lists.because + 1).view(np.uint32) << tables.BECAUSE_AT | lists.item.view(np.uint32)
    return packed


def _ragged(values: np.ndarray, keep: np.ndarray | None = None) -> pa.ListArray:
    if keep is None or keep.all():
        starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
        return pa.ListArray.from_arrays(starts, values.ravel())
    return pa.ListArray.from_arrays(np.append(0, keep.sum(axis=1).cumsum()).astype(np.int32), values[keep])


def _progress(
    served: "ServedRecommender", student_key: np.ndarray, later: np.ndarray, exam: np.ndarray, now: np.ndarray
) -> pa.Table:
    cell = np.ravel_multi_index((later[:, 0], served.recommender.bank.area[later[:, 1]]), exam.shape)
    cells, which, answers = np.unique(cell, return_inverse=True, return_counts=True)
    student, area = np.unravel_index(cells, exam.shape)
    return pa.table(
        {
            "student_key": student_key[student],
            "area": pa.array(served.areas).take(area),
            "answers": answers,
            "right_answers": np.bincount(which, later[:, 2]),
            "exam_ability": exam[student, area],
            "ability": now[student, area],
        }
    )
