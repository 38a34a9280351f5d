import datetime

import numpy as np
import openpyxl
import pytest

from warehouse.errors import InputError
from warehouse.sources.institutions.judgements import importance, is_matrix, read_experts

OUTPUTS = ("papers", "theses", "Prêmios")
EXPECTED = np.array([[1, 3, 1 / 2], [1 / 3, 1, 1 / 7], [2, 7, 1]])
HEADER = "x,papers,theses,premios\n"
UPPER = "papers,1,3,1/2\ntheses,,1,1/7\npremios,,,1\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "judgements"
        if isinstance(content, str):
            path.write_text(content)
        else:
            book = openpyxl.Workbook()
            for name, rows in content.items():
                sheet = book.create_sheet(name)
                for row in rows:
                    sheet.append(row)
            book.save(path)
        return read_experts(path, "judgements.csv", OUTPUTS)

    return read


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "papers,1,3,1/2\ntheses,1/3,1,1/7\npremios,2,7,1\n",
        HEADER + UPPER,
        HEADER + "papers,1\ntheses,0.33,1\npremios,2,7,1",
        HEADER + "papers,-,3,½\ntheses,x,-,1 / 7\npremios,0,0,-\n",
        HEADER + "papers,1.00,3.00,0.50\ntheses,0.33,1.00,0.14\npremios,2.00,7.00,1.00\nSum,3.33,11,1.64\n",
        ",theses,premios\npapers,3,=1/2\ntheses,,1:7\n",
        ";PRÊMIOS;Papers;Theses\nTheses;0,14;0,33;1\nPrêmios;1;2;7\nPapers;0,5;1;3\n",
        "Our panel's view\n\nx,papers,theses,premios,weight\npapers,1,3,.5,0.3\ntheses,,1,0.142857143,0.1\n",
    ],
)
def test_every_way_of_typing_gives_the_same_matrix(read, content):
    (expert,) = read(content)
    assert expert.matrix == pytest.approx(EXPECTED, abs=1e-12)


@pytest.mark.parametrize(
    ("text", "value"),
    [("0.13", 1 / 8), ("0,12", 1 / 8), ("0.16", 1 / 6), ("0.15", 0.15), ("2,5", 2.5), ("3.30E-01", 1 / 3)],
)
def test_only_a_rounded_reciprocal_is_taken_for_one(text, value):
    assert importance(text)[0] == value


def test_experts_in_a_column_in_blocks_and_in_sheets(read):
    equal = "papers,1,1,1\ntheses,,1,1\n"
    named = "expert," + HEADER + "A,papers,1,3,1/2\n,theses,,1,1/7\nB,papers,1,1,1\nB,theses,,1,1\n"
    top = [None, *OUTPUTS]
    sheets = {
        "Notes": [["Compare papers with theses"]],
        "A": [top, ["papers", 1, 3, 0.5], ["theses", None, 1, 1 / 7]],
        "B": [top, ["papers", 1, 1, 1], ["theses", None, 1, 1]],
    }
    stacked = HEADER + UPPER + "\n" + HEADER + equal
    for content, names in ((named, ["A", "B"]), (sheets, ["A", "B"]), (stacked, [None, None])):
        first, second = read(content)
        assert [first.name, second.name] == names
        assert first.matrix == pytest.approx(EXPECTED)
        assert (second.matrix == 1).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + UPPER.replace("theses,,", "theses,3,"), r"is 3 \(line 2\), but theses against papers is 3"),
        (HEADER + UPPER.replace("theses,,", "theses,0.25,"), "Make one the reciprocal"),
        (HEADER + UPPER.replace("1/7", ""), "does not compare theses with Prêmios"),
        (HEADER + UPPER.replace("1/7", "12"), "line 3 has 12 for theses against Prêmios.\nWrite a number"),
        (HEADER + UPPER.replace("1/7", "-7"), "from 1 to 9"),
        (HEADER + UPPER.replace("1/7", "1/0"), "from 1 to 9"),
        (HEADER + UPPER.replace("1/7", "01/jul"), "for a date"),
        (HEADER + UPPER.replace("1/7", "45474"), "for a date"),
        (HEADER + UPPER.replace("1/2", "0,5"), "more cells than the header"),
        (HEADER + "papers,3,1/2\ntheses,1/7\n", "not shifted"),
        (HEADER + UPPER.replace("theses", "thesis"), "Did you mean theses"),
        (HEADER + UPPER + "x,theses,papers,premios\n" + UPPER, "header that differs"),
        ("indicator,weight\npapers,0.5\n", "as a square"),
        ({"A": [[None, *OUTPUTS], ["papers", 1, 3, datetime.date(2024, 2, 1)]]}, "for a date"),
    ],
)
def test_doubtful_judgements_are_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_matrix_is_known_by_its_shape(tmp_path):
    path = tmp_path / "file.csv"
    for content, expected in ((HEADER + UPPER, True), (HEADER + "north,1,2,3\nsouth,2,3,4\n", False)):
        path.write_text(content)
        assert is_matrix(path, "file.csv") == expected
