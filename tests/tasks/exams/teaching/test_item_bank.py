from tasks.exams.load_school import Reserved
from tasks.exams.teaching.item_bank import bank_rows


def item(year, item_id, **changes):
    name = f"enem-{year}"
    facts = {"item_assessment_id": name, "paper": name, "item_id": item_id, "area": "MT", "scale": "enem"}
    return facts | {"a": 1.0, "year": year, "colour": "Azul", "place": 1, "is_reviewable": True} | changes


def offered(own, others, reserved=()):
    rows = bank_rows(own, [dict(each) for each in own] + others, True, Reserved(reserved))
    return {(row["year"], row["item_id"]) for row in rows[len(own) :] if row["is_candidate"]}


def test_the_bank_leaves_out_what_cannot_be_trusted_or_found():
    others = [
        item(2019, "sound"),
        item(2019, "misplaced", a=None),
        item(2019, "annulled", is_reviewable=False),
        item(2019, "reapplication", place=None),
        item(2019, "other area", area="CN"),
    ]
    assert offered([item(2018, "own")], others) == {(2019, "sound")}
    assert offered([item(2018, "own", scale="own")], others) == set()


def test_a_question_printed_twice_is_one_question():
    others = [item(2012, "twice"), item(2014, "twice"), item(2012, "own")]
    assert offered([item(2018, "own")], others) == {(2014, "twice")}
    assert offered([item(2018, "own")], others, [("enem-2014", None)]) == set()
    assert offered([item(2018, "own")], others, [("enem-2014", "CN")]) == {(2014, "twice")}


def test_a_paper_is_reviewed_only_once_nobody_has_yet_to_sit_it():
    def flags(is_enem, **reserved):
        [row] = bank_rows([item(2018, "own")], [item(2018, "own")], is_enem, Reserved(**reserved))
        return row["is_candidate"], row["is_reviewable"]

    paper = [("enem-2018", "MT")]
    assert flags(False, sat=paper) == (False, True)
    assert flags(False, sat=paper, awaited=paper) == (False, False)
    assert flags(True, awaited=paper) == (False, True)
