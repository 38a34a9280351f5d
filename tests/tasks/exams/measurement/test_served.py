import numpy as np
import pandas as pd
import pytest

from tasks.exams.measurement.model import AreaScale, IrtModel
from tasks.exams.measurement.served import ServedIrtModel

ITEM = {"area": "MT", "a": 2.0, "b": 0.0, "c": 0.2, "answer_key": "A", "standing": "audited"}
PLAIN, REKEYED, UNSOUND = "1", "2", "3"


def served(folder, kind="enem"):
    booklet = {"area": "MT", "language": None, "items": {}, "is_sound": True}
    booklets = [
        booklet | {"booklet_code": int(PLAIN)},
        booklet | {"booklet_code": int(REKEYED), "items": {"Q1": {"answer_key": "B"}}},
        booklet | {"booklet_code": int(UNSOUND), "is_sound": False},
    ]
    items = dict.fromkeys(("Q1", "Q2", "Q3"), ITEM)
    IrtModel(kind, {"MT": AreaScale("enem", 100.0, 500.0)}, items, booklets=booklets).save(folder)
    return ServedIrtModel(folder)


def score(model, letters, **columns):
    sheet = pd.DataFrame({"student_id": "1", "item_id": ["Q1", "Q2", "Q3"], "answer": list(letters)})
    return model.predict(sheet.assign(correct=(sheet["answer"] == "A").astype(int), **columns))["score"][0]


def test_a_booklet_is_scored_its_own_way_or_withheld(tmp_path):
    model = served(tmp_path)
    all_right = score(model, "AAA")
    assert score(model, "BAA", booklet_code=REKEYED) == all_right > score(model, "BAA", booklet_code=PLAIN)
    assert np.isnan(score(model, "AAA", booklet_code=UNSOUND))
    with pytest.raises(ValueError, match="booklet_code"):
        score(model, "AAA", booklet_code="4")


def test_a_blank_sheet_gets_ineps_marker_and_on_an_own_test_nothing(tmp_path):
    assert score(served(tmp_path), "...") == 0 < score(served(tmp_path), "..B")
    assert np.isnan(score(served(tmp_path, "own"), "..."))
