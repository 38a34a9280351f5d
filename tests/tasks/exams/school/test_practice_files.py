import pytest

from tasks.exams import load_practice as practice
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.schema.meta import QUARANTINED

HEAD = "assessment_id,student_id,item_assessment_id,item_id,answer,correct,answered_at\n"


@pytest.fixture(scope="module")
def match(steps, enem):
    known = enem | {name: steps.load(responses="student_id,Q1,Q2\n007,1,\n8,0,1\n").output for name in "ab"}

    def matched(*contents):
        sources = [steps.source(practice.load_practice_file, "p.csv", HEAD + each) for each in contents]
        return steps.run(practice.match_practice, sources, known)

    return matched


def test_answers_come_oldest_first(match, enem):
    item = Assessment(enem["enem-2018"].path).items.item_id[0]
    output = match(f"a,007,ENEM 2018,{item}.0,b,,14/03/2025\n", "A,007,,Q2,,sim,2025-03-01\nb,8,b,Q1,,0,\n")
    answers = practice.PracticeAnswers("a", "", output.path / practice.ROWS).read()
    assert [tuple(row.values()) for row in answers.to_pylist()] == [
        ("007", "a", "Q2", None, True),
        ("007", "enem-2018", item, "B", None),
    ]


def test_an_assessments_digest_changes_only_with_its_own_rows(match):
    before, after = (match("a,007,a,Q2,,1,\n", f"b,8,b,Q1,,{mark},\n").result.digests for mark in "01")
    assert before["a"] == after["a"]
    assert before["b"] != after["b"]


def test_unknown_students_and_items_are_quarantined(match):
    output = match("a,7,a,Q2,,1,\na,8,a,Q9,,1,\nc,8,a,Q1,,1,\na,8,a,Q1,B,,\na,8,a,Q1,,1,\n")
    assert output.read(QUARANTINED, ["line", "reason"]).to_pydict() == {
        "line": [2, 3, 4, 5],
        "reason": [
            "the assessment has no such student",
            "item_assessment_id has no such item",
            "assessment_id names no loaded assessment",
            "the answer is none of the item's options, or the item has no key",
        ],
    }
    assert output.result.refusals[0][0].startswith("4 of 5 rows are bad")


def test_a_mark_must_be_0_or_1(match):
    with pytest.raises(InputError, match="correct is neither 0 nor 1"):
        match("a,8,a,Q1,,2,\n")
