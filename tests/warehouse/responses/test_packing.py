import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warehouse.responses import packing
from warehouse.responses.blocks import key_planes
from warehouse.responses.sample_hash import draws
from warehouse.schema.exams.sheets import SHEET_OPTIONS

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def decode(words, key):
    correct, chosen = np.empty((2, words.shape[1], 45), np.int8)
    columns = np.arange(45, dtype=np.uint16)[None]
    packing.unpack(
        words, np.zeros(words.shape[1], np.int16), columns, key_planes(np.array([key])), correct, chosen
    )
    return correct[0].tolist(), chosen[0].tolist()


@quick
@given(
    st.text("ABCDE.*9", min_size=45, max_size=45),
    st.lists(st.sampled_from([-1, 1, 2, 3, 4, 5]), min_size=45, max_size=45),
)
def test_a_sheet_survives_packing_and_is_marked_place_by_place(sheet, key):
    words, faults, _ = packing.pack(pa.array(["left out", sheet])[1:], has_languages=False)
    chosen = [-1 if mark == "9" else SHEET_OPTIONS.index(mark) for mark in sheet]
    correct = [-1 if -1 in pair else int(pair[0] == pair[1]) for pair in zip(chosen, key, strict=True)]
    assert faults.tolist() == [packing.FINE]
    assert decode(words, key) == (correct, chosen)


@pytest.mark.parametrize("filler", ["99999", "....."])
def test_fifty_marks_pack_as_the_forty_five_that_were_seen(filler):
    own, common = "ABCDE", "EDC.*" * 8
    sheets = pa.array([own + common, own + filler + common, (filler + own + common).lower()])
    words, faults, languages = packing.pack(sheets, has_languages=True)
    assert (words == words[:, :1]).all()
    assert not faults.any()
    assert languages.tolist() == [-1, 0, 1]


@quick
@given(st.lists(st.none() | st.text(max_size=60) | st.text("A9é", min_size=40, max_size=50)), st.booleans())
def test_any_text_is_a_sheet_or_has_a_fault(texts, has_languages):
    _, faults, _ = packing.pack(pa.array(texts, pa.string()), has_languages=has_languages)
    for text, fault in zip(texts, faults, strict=True):
        assert fault or (len(text) in (45, 45 + 5 * has_languages) and set(text) <= set("ABCDEabcde.*9 "))


@quick
@given(st.lists(st.text(), unique=True))
def test_a_draw_depends_on_its_id_alone(ids):
    together = draws(pa.array(["first", *ids])[1:]).tolist()
    assert together == [draws(pa.array([each]))[0] for each in ids]
    assert len(set(together)) == len(ids)


def test_draws_of_running_numbers_are_uniform_and_never_change():
    drawn = draws(pa.array(np.arange(100_000) + 180_000_000_000).cast(pa.string()))
    assert np.abs(np.bincount((drawn >> 60).astype(int)) / 6250 - 1).max() < 0.05
    assert draws(pa.array(["007"])).tolist() == [1117647883196317187]
