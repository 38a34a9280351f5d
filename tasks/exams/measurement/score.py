"""Score one shard from the champion, and count what the audit and skill mastery need."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tasks.exams.measurement.abilities import ScoredShard
from tasks.exams.measurement.check_booklets import unscored_sheets
from tasks.exams.measurement.mastery import MASTERY, mastery_counts
from tasks.exams.measurement.model import IrtModel, language_of
from tasks.registry.candidate import Champion
from tasks.runtime.context import StepContext, on_one_core
from tasks.runtime.step import step
from warehouse.responses.assessment import Assessment
from warehouse.responses.saving import write_shard
from warehouse.schema.exams.scores import STATUSES, STORED_SCORES
from warehouse.store.outputs import Output


@step
@on_one_core
def score_shard(
    context: StepContext, assembled: Output, shard: int, champion: Champion, checked: Output | None
) -> ScoredShard:
    from tasks.exams.measurement.scorer import STATUS, AreaScorer

    assessment = Assessment(assembled.path)
    model = IrtModel.load_for(assessment, champion.folder, champion.model_version)
    assessment = assessment.with_keys(model.keys(assessment))
    booklets = [(each.code, language_of(each)) for each in assessment.booklets]
    audit, statuses = np.zeros((len(booklets), 3), np.int64), np.zeros(len(STATUSES), np.int64)
    stored, mastery = [], []
    for area, name in enumerate(assessment.areas):
        scorer = AreaScorer(model, name, assessment.items.item_id, booklets)
        unscored = unscored_sheets(checked, area)
        for block in assessment.blocks(assessment.shards[shard], area=name, chosen=bool(scorer.own_scoring)):
            booklet, official, blank = block.booklet[:, area], block.official[:, area], block.blank[:, area]
            refused = np.array([unscored.get(key, -1) for key in block.student_key]) if unscored else None
            scores = scorer.score(block.items, block.correct, block.chosen, booklet, official, blank, refused)
            columns = {
                "student_key": block.student_key,
                "area_index": np.full(len(block), area, np.int16),
                "status": scores.status,
                "tenths": _integers(scores.tenths, np.int32),
                "official_gap": _integers(np.rint(official * 10) - scores.tenths, np.int32),
                "se_tenths": _integers(scores.se_tenths, np.int16),
                "fit_tenths": _integers(scores.fit_tenths, np.int16),
            }
            stored.append(pa.table(columns))
            is_left_out = blank | (scores.status == STATUS["wrong colour"])
            mastery.append(mastery_counts(assessment, area, block, is_left_out))
            compared = ~np.isnan(official) & ~blank
            for column, counted in enumerate((compared, compared & scores.is_reproduced, scores.is_unscored)):
                audit[:, column] += np.bincount(booklet[counted] + 1, minlength=len(booklets) + 1)[1:]
            statuses += np.bincount(scores.status, minlength=len(STATUSES))
    if stored:
        write_shard(pa.concat_tables(stored), context.part(STORED_SCORES), plain=stored[0].column_names)
        pq.write_table(pa.concat_tables(mastery), context.path / MASTERY)
    scales = [(model.scales[area].slope, model.scales[area].intercept) for area in assessment.areas]
    return ScoredShard(audit.tolist(), statuses.tolist(), scales)


def _integers(values: np.ndarray, dtype: type) -> pa.Array:
    is_empty = np.isnan(values)
    return pa.array(np.where(is_empty, 0, values).astype(dtype), mask=is_empty)
