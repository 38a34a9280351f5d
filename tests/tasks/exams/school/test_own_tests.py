from contextlib import suppress
from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tasks.exams.load_school import Reserved, reserved_papers
from warehouse.errors import InputError

MARKS = {("007", "Q1"): True, ("007", "Q2"): False, ("8", "Q1"): False, ("9", "Q2"): True}
WIDE = "student_id,Q1,Q2\n007,1,0\n8,0,\n9,,1\n"
OPTIONS = "student_id,Q1,Q2\n007,A,A\n8,C,\n9,,B\n"
KEY = "item_id,answer_key\nQ1,A\nQ2,B\n"
LONG = "student_id,item_id,correct\n007,Q1,1\n007,Q2,0\n8,Q1,0\n9,Q2,1\n"
FILLER = "".join(f"f{n},1,1\n" for n in range(60))

SAME_TEST = {
    "wide": {"responses": WIDE},
    "long": {"responses": LONG},
    "options": {"responses": OPTIONS, "items": KEY},
    "marked already": {"responses": WIDE, "items": KEY},
    "marked already, with numbered keys": {"responses": WIDE, "items": "item_id,answer_key\nQ1,1\nQ2,4\n"},
    "long options": {
        "responses": "Student ID;Item;Answer\n007;Q1;a\n007;Q2;a)\n8;Q1;c\n9;Q2; b\n",
        "items": KEY,
    },
    "long with both": {
        "responses": "student_id,item_id,answer,correct\n007,Q1,A,1\n007,Q2,,0\n8,Q1,C,0\n9,Q2,B,1\n"
    },
    "numbered options as floats": {
        "responses": "student_id,Q1,Q2\n007,1.0,1.0\n8,3.0,NA\n9,,2.0\n",
        "items": "item_id,answer_key\nQ1,1\nQ2,2\n",
    },
    "header in another case": {"responses": OPTIONS.replace("Q", "q"), "items": KEY},
    "words": {"responses": "student_id,Q1,Q2\n007,Sim,não\n8,FALSE,\n9,,correct\n"},
    "missing codes": {
        "responses": "student_id,Q1,Q2\n007,1,0\n8,0,.\n9,99,1\n",
        "toml": "not_presented = 99",
    },
    "a key row": {"responses": OPTIONS + "Gabarito,A,B\n"},
    "strings": {
        "responses": "student_id,answers\n007,AA\n8,C?\n9,?B\n",
        "items": KEY,
        "toml": 'not_presented = "?"',
    },
    "a teacher's sheet": {
        "responses": "Maths 9A;;\n\n;Name;Matrícula;Q2;Q1;Total;Repeating\n"
        "0;Ann;007;0;1;1;no\n1;Bo;8;;0;0;yes\n2;Cy;9;1;;1;no\n;;Total;1;1;2;\n"
    },
    "two files": {"responses_a": WIDE[:-5], "responses_b": "student_id,item_id,correct\n9,Q2,1\n8,Q1,0\n"},
    "two days": {"responses_a": "student_id,Q1\n007,1\n8,0\n", "responses_b": "student_id,Q2\n007,0\n9,1\n"},
    "a row pasted twice": {"responses": WIDE + "8,0,\n"},
}


@pytest.mark.parametrize("way", SAME_TEST)
def test_every_layout_gives_the_same_answers(steps, way):
    assert steps.load(**SAME_TEST[way]).marks == MARKS


def test_items_groups_and_design(steps):
    loaded = steps.load(
        responses="student_id,Turma,sex,date,Q10,Q2,Q3,Q4\n1,9A,F,14/03/2025,A,B,A,A\n2,9a,m,15/03/2025,.,C,B,A\n3,9B,,,,,,\n",
        items="item_id,answer_key,area,skill\nQ10,A,Maths,1.0\nQ2,B|C,maths,2\nQ3,anulada,maths,\nQ4,B,,\n",
        toml='roster = "east"\nreserved = ["ENEM 2019 mt", 2020]',
    )
    assert loaded.sql("SELECT student_id, roster, class, sex FROM core.students ORDER BY 1") == [
        ("1", "east", "9A", "female"),
        ("2", "east", "9A", "male"),
        ("3", "east", "9B", None),
    ]
    assert loaded.sql("SELECT item_id, area, skill, answer_key FROM core.items ORDER BY item") == [
        ("Q10", "Maths", "1", "A"),
        ("Q2", "Maths", "2", "B|C"),
        ("Q3", "Maths", None, None),
        ("Q4", "general", None, "B"),
    ]
    assert [loaded.marks.get(("2", item)) for item in ("Q10", "Q2", "Q3")] == [False, True, None]
    assert loaded.assessment.students == 2
    assert loaded.output.result.design.taken_on == date(2025, 3, 14)
    roster = loaded.output.result.design.roster
    assert reserved_papers([loaded.output.result], roster).awaited == [
        ("enem-2019", "MT"),
        ("enem-2020", None),
    ]
    assert reserved_papers([loaded.output.result], "west") == Reserved([], [])


def test_the_first_attempt_counts_unless_the_design_says_last(steps):
    log = "student_id,order,item_id,correct\n1,10,Q1,1\n1,9,Q1,0\n1,11,Q1,1\n1,8,Q1,\n"
    first = steps.load(responses=log)
    assert first.marks == {("1", "Q1"): False}
    assert first.quarantine == [
        (2, "a repeated attempt: the first one counts"),
        (4, "a repeated attempt: the first one counts"),
        (5, "no answer: the item was not presented"),
    ]
    assert steps.load(responses=log, toml='attempts = "last"').marks == {("1", "Q1"): True}
    assert steps.load(responses=LONG + "007,Q1,0\n").marks == MARKS


def test_dates_order_attempts_across_files_and_must_be_clear_only_then(steps):
    head = "student_id,date,Q1\n"
    assert steps.load(a=head + "1,2025-05-02,1\n", b=head + "1,2025-03-20,0\n").marks == {("1", "Q1"): False}
    assert steps.load(responses=head + "1,02/05/2025,1\n").marks == {("1", "Q1"): True}
    with pytest.raises(InputError, match="could be 2025-05-02 or 2025-02-05"):
        steps.load(responses=head + "1,02/05/2025,1\n1,03/04/2025,0\n")


def test_one_late_answer_is_marked_by_the_key(steps):
    assert steps.load(responses="student_id,Q1\n1,C\n", items=KEY).marks == {("1", "Q1"): False}
    assert steps.load(responses="student_id,Q1\n1,1\n", items="item_id,key\nQ1,3\n").marks == {
        ("1", "Q1"): False
    }


def test_bad_rows_are_quarantined_whole(steps):
    loaded = steps.load(responses="student_id,Q1,Q2\n1,1,2\n,1,1\n" + FILLER * 2 + "2,0,1\n2,1,1\n")
    reasons = dict(loaded.quarantine)
    assert reasons[2] == "Q2 is not 0, 1 or a not_presented code, and has no key"
    assert reasons[3] == "no student_id"
    assert "same student_id" in reasons[124]
    assert reasons[125] == reasons[124]
    assert {student for student, _ in loaded.marks} == {f"f{n}" for n in range(60)}


def test_names_are_neither_items_nor_stored(steps):
    rows = "".join(f"{n},Pupil Number {n},{14 + n % 3},{n % 2}\n" for n in range(20))
    loaded = steps.load(responses="student_id,who,years,Q1\n" + rows)
    assert list(loaded.assessment.items.item_id) == ["Q1"]
    assert "left out: years, who" in loaded.notes
    assert not any(b"Pupil" in file.read_bytes() for file in loaded.sources[0].output.path.glob("*.*"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"responses": OPTIONS}, "Q1, Q2 are not 0 or 1, and there is no key"),
        ({"responses": OPTIONS, "items": "item_id,answer_key\nQ1,A\n"}, "Q2 are not 0 or 1"),
        (
            {"responses": OPTIONS, "items": "item_id,answer_key\nQ1,1\nQ2,2\n"},
            "letters and the other numbers",
        ),
        ({"responses": WIDE + "8,1,\n"}, "2 of 4 rows are bad.*same student_id"),
        ({"a": WIDE, "b": LONG.replace("8,Q1,0", "8,Q1,1")}, "a.csv and b.csv: .*1 student.* line 3 .* 4"),
        (
            {"a": "student_id,class,Q1\n1,A,1\n", "b": "student_id,class,Q2\n1,B,1\n"},
            "the class of 1 student",
        ),
        ({"responses": OPTIONS, "items": KEY, "items_2": KEY.replace("B", "C")}, "answer_key of item Q2"),
        ({"responses": "student_id,Q1\n"}, "no answers were found"),
        ({"items": KEY}, "no responses file"),
        ({"responses": "pupil_name,Q1\nAnn,1\n"}, "no column student_id"),
        ({"responses": "student_id,item_id,corect\n1,Q1,1\n"}, "If corect is that column"),
        ({"responses": WIDE, "toml": 'rooster = "a"'}, "Did you mean roster"),
        ({"responses": "student_id,answers\n1,ABC\n"}, "Set enem_year and booklet"),
    ],
)
def test_refusals_name_the_cause(steps, files, message):
    with pytest.raises(InputError, match=message):
        steps.load(**files)


TITLES = [
    "Q1",
    "Q2",
    "item_id",
    "correct",
    "answer",
    "answers",
    "class",
    "date",
    "order",
    "colour",
    "area",
    "MT",
]
TEXTS = ["", "0", "1", "1", "A", "b", "Q1", "NA", ".", "2025-01-31", "01/02/25", "azul", "MT", "AB", "A" * 45]


@settings(
    max_examples=120, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(
    titles=st.lists(st.sampled_from(TITLES), unique=True, max_size=4),
    rows=st.lists(st.lists(st.sampled_from(TEXTS), min_size=5, max_size=5), max_size=5),
    extra=st.sampled_from(
        [{}, {"items": KEY}, {"more": LONG}, {"toml": "year = 2018\nbooklet = 'blue'\narea = 'MT'"}]
    ),
)
def test_any_file_loads_with_every_row_accounted_for_or_is_refused(steps, enem, titles, rows, extra):
    lines = [["student_id", *titles], *(row[: len(titles) + 1] for row in rows)]
    with suppress(InputError):  # an account that does not balance raises RuntimeError
        loaded = steps.load(enem, responses="".join(",".join(line) + "\n" for line in lines), **extra)
        assert loaded.assessment.students


def test_real_tests(steps, shared_data):
    def content(name):
        return (shared_data / "responses" / name).read_bytes()

    sat12 = steps.load(responses=content("sat12_options.csv"), items=content("sat12_items.csv"))
    key = [line.split(b",")[1] for line in content("sat12_items.csv").split()[1:]]
    sheets = [line.split(b",")[1:] for line in content("sat12_options.csv").split()[1:]]
    assert sum(sat12.marks.values()) == sum(
        a == b for sheet in sheets for a, b in zip(sheet, key, strict=True)
    )
    log = steps.load(responses=content("assistments_2009.csv.gz"))
    assert len(log.marks) + len(log.quarantine) == 224_218
