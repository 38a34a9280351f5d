import pytest

from warehouse.errors import InputError
from warehouse.sources.files.toml import read_toml
from warehouse.sources.institutions.design import StudyDesign
from warehouse.sources.institutions.indicators import read_institutions

ROLES = 'inputs = ["staff"]\noutputs = ["papers"]\n'
STUDY = 'id = "school"\n' + ROLES
TABLE = "school,staff,papers\n007,10,1500.5\n7,20,\n"
FILLER = "".join(f"s{number},1,1\n" for number in range(60))


@pytest.fixture
def read(tmp_path):
    def read(study, *tables):
        (tmp_path / "study.toml").write_text(study)
        files = [(tmp_path / f"{number}.csv", f"table{number}.csv") for number in range(len(tables))]
        for (path, _), table in zip(files, tables, strict=True):
            path.write_text(table)
        design = read_toml(tmp_path / "study.toml", "study.toml", StudyDesign)
        assert StudyDesign.model_validate(design.model_dump(mode="json")) == design
        return read_institutions(files, design)

    return read


@pytest.mark.parametrize(
    ("study", "table"),
    [
        (STUDY, TABLE),
        ('id = ["School"]\ninputs = " STAFF, "\noutputs = "Papers"\nnormalisation = "MinMax"', TABLE),
        (STUDY, "Survey\n\nSchool;Staff;Papers\n007;10;1.500,5\n7;20;N/A\nTotal;30;1.500,5\nSource: us;;\n"),
        (STUDY, TABLE + "007,10,1500.5\n"),
    ],
)
def test_messy_files_give_the_same_institutions(read, study, table):
    found, _ = read(study, table)
    assert {key: i.values for key, i in found.items()} == {"007": (10, 1500.5), "7": (20, None)}


def test_a_bad_row_is_quarantined_and_keeps_its_number(read):
    found, (set_aside,) = read(ROLES, "school,staff,papers\na,ten,1\nb,2\nc,3,4\n" + FILLER)
    assert found["3"].values == (3, 4)
    assert set_aside.to_pydict() == {
        "line": [2, 3],
        "reason": ["staff is not a number", "fewer cells than the header's 3"],
    }


def test_tables_add_up_by_an_id_of_several_columns(read):
    header = "school,year,staff,papers\n"
    found, _ = read('id = ["school", "year"]\n' + ROLES, header + "a,2020,yes,1\n", header + "a,2021,no,2\n")
    assert {key: i.values for key, i in found.items()} == {"a / 2020": (1, 1), "a / 2021": (0, 2)}


@pytest.mark.parametrize(
    ("order", "grades", "expected"),
    [
        ("", ["Três", "tres", "Três", "A+", "A", ""], ["Três", "Três", "Três", "A+", "A", None]),
        ("grade_order = [3, [6, 7]]", ["3.0", "7", "6", "NA"], ["3", "6/7", "6/7", None]),
    ],
)
def test_known_grades_have_one_spelling(read, order, grades, expected):
    table = "staff,papers,grade\n" + "".join(f"1,1,{grade}\n" for grade in grades)
    found, _ = read(f'{ROLES}known_grade = "grade"\n{order}', table)
    assert [i.known_grade for i in found.values()] == expected


@pytest.mark.parametrize(
    ("line", "names"), [("", ["North", None]), ('name = ["nome", "city"]', ["North / Natal", "Recife"])]
)
def test_a_name_is_found_or_made_of_several_columns(read, line, names):
    found, _ = read(STUDY + line, "school,Nome,city,staff,papers\na,North,Natal,1,1\nb,,Recife,1,1\n")
    assert [i.name for i in found.values()] == names


@pytest.mark.parametrize(
    ("when", "applies"),
    [
        ('"Doctorate"', [True, False, False, False]),
        ('{ kind = ["academic", "mixed"] }', [True, True, False, False]),
        ("{ doctorate = 1975 }", [True, False, False, False]),
        ("true", [True] * 4),
    ],
)
def test_an_output_applies_where_the_study_says(read, when, applies):
    table = "staff,papers,doctorate,kind\n1,1,1975.0,Academic\n1,1,,Mixed\n1,1,0,Other\n1,1,não,\n"
    found, _ = read(f"{ROLES}[applies_when]\nPapers = {when}", table)
    assert [not i.inapplicable for i in found.values()] == applies


@pytest.mark.parametrize(
    ("study", "tables", "message"),
    [
        (
            STUDY.replace("staff", "staf"),
            [TABLE],
            "no column staf, which study.toml names.\nDid you mean staff",
        ),
        (STUDY.replace("outputs", "output"), [TABLE], "Did you mean outputs"),
        (STUDY.replace('["papers"]', "[]"), [TABLE], "outputs must list from 1 to 50"),
        (STUDY.replace('"staff"', '"staff", "Staff"'), [TABLE], "lists staff twice"),
        (STUDY.replace('"staff"', '"staff", "papers"'), [TABLE], "both an input and an output"),
        (STUDY.replace('"staff"', '"staff", "Papers"'), [TABLE], "both Papers and papers"),
        (STUDY + 'lower_is_better = ["staff"]', [TABLE], "not among the outputs"),
        (STUDY + 'rates = ["staff"]', [TABLE], "rates names staff, which is not among the outputs"),
        (STUDY + 'size = "staf"', [TABLE], "Did you mean staff"),
        (STUDY + 'size = "papers"', [TABLE], "judged against itself"),
        (STUDY + 'size = "staff"', [TABLE.replace("10,", "0,")], "two different values above zero"),
        (STUDY + 'applies_when = { staff = "school" }', [TABLE], "applies_when names staff"),
        (STUDY + "applies_when = { papers = { staff = 5 } }", [TABLE], "papers applies to no institution"),
        (STUDY + 'applies_when = "staff"', [TABLE], "write an output and its column"),
        (STUDY + 'known_grade = "staff"', [TABLE], "no other role"),
        (STUDY + 'known_grade = "school"\ngrade_order = [3]', [TABLE], "grade_order does not list"),
        (STUDY, [TABLE + "7,21,\n"], "line 3 and table0.csv, line 4: both have the id 7"),
        (STUDY, [TABLE, TABLE.replace("20", "21")], "table0.csv, line 3 and table1.csv, line 3"),
        (ROLES, [TABLE, TABLE + FILLER], "only by an id"),
        (STUDY, [TABLE.replace("1500.5", "")], "every cell of papers is empty"),
        (STUDY, [TABLE.replace("20", "many")], "staff is not a number"),
        (STUDY, ["school,staff,papers\n"], "at least two institutions"),
    ],
)
def test_refusals_name_the_cause(read, study, tables, message):
    with pytest.raises(InputError, match=message):
        read(study, *tables)
