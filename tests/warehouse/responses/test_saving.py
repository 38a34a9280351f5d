import numpy as np
import pyarrow as pa
import pytest

from warehouse.database import connect
from warehouse.responses import saving
from warehouse.responses.assessment import Assessment
from warehouse.store.outputs import Draft
from warehouse.store.views import query

OPTIONS = (".", "A", "B")
AREAS = ["maths", None, "art"] * 4


@pytest.fixture
def log(tmp_path, monkeypatch):
    """A sparse log in several shards, and its answers by (student id, item id)."""
    monkeypatch.setattr(saving, "SHARD_STUDENTS", 70)
    rng = np.random.default_rng(0)
    student, item = rng.permutation(np.argwhere(rng.random((200, 12)) < 0.2)).T
    chosen = rng.integers(0, 3, len(item))
    draft = Draft(tmp_path / "assembled-0")
    saving.write_assessment(
        draft,
        assessment_id="pupil's test",
        roster="default",
        kind="own",
        number=3,
        items=pa.table({"item_id": [f"q{n}" for n in range(12)], "area": AREAS, "answer_key": ["A"] * 12}),
        students=pa.table({"student_id": [f"{n:03}" for n in range(200)], "class": ["9A", None] * 100}),
        answers=pa.table({"student": student, "item": item, "correct": chosen == 1, "chosen": chosen}),
        options=OPTIONS,
    )
    return draft.commit(), {
        (f"{s:03}", f"q{i}"): OPTIONS[c] for s, i, c in zip(student, item, chosen, strict=True)
    }


def cells(output, assessment, blocks):
    ids = dict(query(connect(), "SELECT student_key, student_id FROM core.students", [output]).fetchall())
    return sorted(
        (
            ids[block.student_key[row]],
            assessment.items.item_id[block.items[column]],
            bool(block.correct[row, column]),
        )
        for block in blocks
        for row, column in np.argwhere(block.correct >= 0)
    )


def test_blocks_samples_and_the_view_hold_the_same_answers(log):
    output, answers = log
    assessment = Assessment(output.path)
    expected = sorted((*pair, option == "A") for pair, option in answers.items())
    blocks = [block for shard in assessment.shards for block in assessment.blocks(shard, cells=300)]
    assert cells(output, assessment, blocks) == expected
    assert cells(output, assessment, [assessment.sample(1000)]) == expected
    viewed = query(
        connect(), "SELECT student_id, item_id, is_correct FROM core.responses ORDER BY ALL", [output]
    )
    assert viewed.fetchall() == expected
    assert assessment.students == len({student for student, _ in answers}) < 200
    np.testing.assert_array_equal(assessment.sample(80).draw, assessment.sample(1000).draw[:80])


def test_one_area_can_be_read_and_marked_with_other_keys(log):
    output, answers = log
    assessment = Assessment(output.path).with_keys(dict.fromkeys(range(12), "B"))
    block, area = assessment.sample(1000, area="general", chosen=True), assessment.areas.index("general")
    expected = sorted(
        (*pair, option == "B") for pair, option in answers.items() if AREAS[int(pair[1][1:])] is None
    )
    assert cells(output, assessment, [block]) == expected
    np.testing.assert_array_equal(block.blank[:, area], (block.chosen <= 0).all(axis=1))
    assert set(block.groups["class"]) == {-1, 0}
