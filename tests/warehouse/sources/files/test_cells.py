from datetime import datetime

import pyarrow as pa
import pytest

from warehouse.errors import InputError
from warehouse.sources.files import cells
from warehouse.sources.files.table import open_table


@pytest.fixture
def parse(tmp_path):
    def parsed(parser, texts, separator="\t", other="x"):
        lines = [f"value{separator}other", *(f'"{text}"{separator}{other}' for text in texts)]
        (tmp_path / "file").write_text("\n".join(lines) + "\n")
        table = open_table(tmp_path / "file", "file")
        return parser(table, table.read(), "value").to_pylist()

    return parsed


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1.5", "-2", "1e3", ".5"], [1.5, -2, 1000, 0.5]),
        (["1,5", "1.234", "1.234.567,8"], [1.5, 1234, 1234567.8]),
        (["1.5", "1,234", "1,234,567.8"], [1.5, 1234, 1234567.8]),
        (["0,123", "1234,567"], [0.123, 1234.567]),
        (["1\xa0234,5", "R$ 12,50", "85%", "−3"], [1234.5, 12.5, 85, -3]),
        (["NA", "inf", "nan", "1,2,3", "12 3", "", "1e999", "2.5"], [None] * 7 + [2.5]),
    ],
)
def test_numbers(parse, texts, expected):
    assert parse(cells.numbers, texts) == expected


def test_an_ambiguous_number_follows_its_file_or_is_refused(parse):
    assert parse(cells.numbers, ["1.234"], separator=",") == [1.234]
    assert parse(cells.numbers, ["1.234"], separator=";", other="2,5") == [1234]
    with pytest.raises(InputError, match=r"line 3 has 1\.234 under value, which could be 1\.234 or 1234"):
        parse(cells.numbers, ["800", "1.234"], separator=";")
    with pytest.raises(InputError, match="could be"):
        parse(cells.numbers, ["800", "1,234"], separator=",")


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25 14:30",
        "2024-03-25T11:30:00-03:00",
        "2024-03-25T14:30:00.000Z",
        "25/03/2024 14:30:00",
        "3/25/24 2:30 PM",
        "25.03.2024 14:30",
        "2024/03/25 11:30:00 AM GMT-3",
        "25 de março de 2024 14h30",
        "Mon, Mar 25, 2024 14:30",
        "1711377000",
        "45376.6041666667",
    ],
)
def test_times(parse, text):
    assert parse(cells.timestamps, [text, ""]) == [datetime(2024, 3, 25, 14, 30), None]


def test_an_ambiguous_date_follows_its_column_or_is_refused(parse):
    assert parse(cells.timestamps, ["01/02/2024", "13/02/2024"])[0] == datetime(2024, 2, 1)
    assert parse(cells.timestamps, ["01/02/2024", "02/13/2024"])[0] == datetime(2024, 1, 2)
    assert parse(cells.timestamps, ["01/02/2024"], separator=";") == [datetime(2024, 2, 1)]
    assert parse(cells.timestamps, ["02/02/2024", "31/02/2024", "soon"]) == [datetime(2024, 2, 2), None, None]
    with pytest.raises(InputError, match="line 2 under value could be 2024-02-01 or 2024-01-02"):
        parse(cells.timestamps, ["01/02/2024"])


@pytest.mark.parametrize(
    ("parser", "texts", "expected"),
    [
        (
            cells.integers,
            ["1", "1.0", "2,0", "1.5", "1.000", "0x1F", None],
            [1, 1, 2, None, None, None, None],
        ),
        (cells.booleans, ["1", "0.0", "Sim", "NÃO", "TRUE", "2", "maybe"], [1, 0, 1, 0, 1, None, None]),
        (cells.labels, ["Bi-Polar", "ANSIEDADE ", "Depressão"], ["bi_polar", "ansiedade", "depressao"]),
        (cells.ids, ["007", "12.0", "a.0", "1,8E+11", None], ["007", "12", "a.0", None, None]),
        (cells.ids, ["1.0", "1.1", "1.10"], ["1.0", "1.1", "1.10"]),
    ],
)
def test_other_cells(parser, texts, expected):
    assert parser(pa.array(texts)).to_pylist() == expected
