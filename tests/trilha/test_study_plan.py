from string import Formatter

from trilha.study_plan.phrases import ENGLISH, PORTUGUESE
from trilha.study_plan.reading import Record
from trilha.study_plan.wording import Wording


def test_both_languages_have_the_same_phrases_and_blanks():
    def blanks(phrases):
        return {
            name: {part[1] for part in Formatter().parse(text)} - {None} for name, text in phrases.items()
        }

    assert blanks(ENGLISH) == blanks(PORTUGUESE)


def test_a_score_that_would_be_wrong_is_not_shown_as_ours():
    scores = [
        {"area": "CN", "status": "withheld", "score": None, "official_score": 512.3},
        {"area": "CH", "status": "blank", "score": 0.0},
        {"area": "MT", "status": "wrong colour", "score": None},
    ]
    [section] = Wording(Record("1", "enem-2018", [], scores, [], [], [], None), ENGLISH).plan().sections
    assert [(score.value, score.remark) for score in section.scores] == [
        ("512.3", ENGLISH["withheld"]),
        ("–", ENGLISH["blank"]),
        ("–", ENGLISH["wrong colour"]),
    ]


def test_an_absentee_is_told_that_there_is_no_plan():
    plan = Wording(Record("1", "enem-2018", [], [], [], [], [], {"kind": "boltzmann"}), ENGLISH).plan()
    assert (plan.sections, plan.notes) == ([], [ENGLISH["absent"]])
