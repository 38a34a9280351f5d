from hypothesis import given, settings
from hypothesis import strategies as st

from warehouse.schema.disclosure import SMALLEST_CELL, suppress


def test_one_small_cell_takes_the_next_smallest_with_it():
    assert suppress({"a": 3, "b": 40, "c": 12}) == {"a": None, "b": 40, "c": None}
    assert suppress({"a": 10, "b": 40}) == {"a": 10, "b": 40}


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 30), min_size=2, max_size=8))
def test_the_total_gives_away_no_hidden_count(counts):
    shown = list(suppress(dict(zip("abcdefgh", counts, strict=False))).values())
    hidden = [count for count, cell in zip(counts, shown, strict=True) if cell is None]
    assert all(
        cell is None or cell == count >= SMALLEST_CELL for count, cell in zip(counts, shown, strict=True)
    )
    assert len(hidden) in (0, len(counts)) or (len(hidden) >= 2 and sum(hidden) >= SMALLEST_CELL)
