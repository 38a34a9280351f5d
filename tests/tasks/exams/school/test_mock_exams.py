import pyarrow.parquet as pq
import pytest

from tasks.exams.load_school import SHEETS, Reserved, reserved_papers
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment

BLUE_MT = 'enem_year = 2018\nbooklet = "blue"\nareas = "MT"\n'


@pytest.fixture(scope="module")
def paper(enem):
    """(item ids, a sheet that is right but for a blank second answer) of a regular booklet."""
    year = Assessment(enem["enem-2018"].path)

    def booklet(area, colour="Azul", language=0):
        found = next(
            each
            for each in year.booklets
            if (each.area, each.colour, each.sitting) == (area, colour, 0) and each.language in (-1, language)
        )
        letters = [year.options[key] if key > 0 else "A" for key in year.items.key[found.items]]
        return list(year.items.item_id[found.items]), "".join([letters[0], ".", *letters[2:]])

    return booklet


def wrong(loaded):
    return {pair for pair, correct in loaded.marks.items() if correct is False}


def test_every_layout_gives_the_same_marks(steps, enem, paper):
    ids, sheet = paper("MT")
    cells = ",".join(sheet).replace(".", "")
    pointed = "item_id,enem_item\n" + "".join(f"P{n},{item}\n" for n, item in enumerate(ids))
    numbered = "item_id,number\n" + "".join(f"P{n},{136 + n}\n" for n in range(45))
    layouts = [
        {"responses": f"student_id,answers\n007,{sheet}\n", "toml": BLUE_MT},
        {"responses": f"student_id,respostas\n007,{sheet[:20].lower()} {sheet[20:]}\n", "toml": BLUE_MT},
        {"responses": f"student_id,answers\n007,{sheet}\n", "toml": "enem_year = 2018\nbooklet = 459"},
        {"responses": f"student_id,answers_mt\n007,{sheet}\n", "toml": "year = 2018\nbooklet = [447, 459]"},
        {"responses": f"student_id,booklet,answers\n007,459,{sheet}\n", "toml": "enem_year = 2018"},
        {"responses": f"student_id,cor,MT\n007,AZUL,{sheet}\n", "toml": "year = 2018"},
        {"responses": f"student_id,NU_ANO,SG_AREA,CO_PROVA,TX_RESPOSTAS\n007,2018,MT,459,{sheet}\n"},
        {
            "responses": f"student_id,{','.join(f'Q{n}' for n in range(136, 181))}\n007,{cells}\n",
            "toml": BLUE_MT,
        },
        {"responses": f"student_id,{','.join(map(str, range(1, 46)))}\n007,{cells}\n", "toml": BLUE_MT},
        {
            "responses": "student_id,item_id,answer\n"
            + "".join(f"007,{136 + n},{letter}\n" for n, letter in enumerate(sheet) if letter != "."),
            "toml": 'enem_year = 2018\nbooklet = {MT = "azul"}',
        },
        {"responses": f"student_id,answers\n007,{sheet}\n", "items": pointed, "toml": "enem_year = 2018"},
        {"responses": f"student_id,answers\n007,{sheet}\n", "items": numbered, "toml": BLUE_MT},
    ]
    for files in layouts:
        loaded = steps.load(enem, **files)
        assert loaded.assessment.kind == "mock"
        assert set(loaded.assessment.items.item_id) == set(ids)
        assert set(loaded.assessment.items.source_assessment_id) == {"enem-2018"}
        assert wrong(loaded) == {("007", ids[1])}
        assert reserved_papers([loaded.output.result], "default") == Reserved([("enem-2018", "MT")], [])


def test_a_paper_announced_for_a_roster_without_pupils_is_kept_from_everyone(steps, enem):
    announced = steps.load(enem, toml=f'{BLUE_MT}roster = "north"').output.result
    north = steps.load(responses="student_id,Q1\n1,1\n", toml='roster = "north"').output.result
    awaited = Reserved([], [("enem-2018", "MT")])
    assert reserved_papers([announced], "south") == awaited
    assert reserved_papers([announced, north], "north") == awaited
    assert reserved_papers([announced, north], "south") == Reserved([], [])


def test_each_row_may_name_its_colour_and_language(steps, enem, paper):
    (english, blue), (spanish, yellow) = paper("LC"), paper("LC", "Amarela", 1)
    loaded = steps.load(
        enem,
        responses=f"student_id,colour,language,answers_lc\n1,blue,Inglês,{blue}\n2,amarelo,1.0,{yellow}\n"
        f"3,yellow,,99999{yellow}\n4,azul,,{blue[:5]}99999{blue[5:]}\n5,,,\n",
        toml="enem_year = 2018",
    )
    assert wrong(loaded) == {("1", english[1]), ("2", spanish[1]), ("3", spanish[1]), ("4", english[1])}
    assert len(loaded.assessment.items) == 50
    assert pq.read_table(loaded.output.path / SHEETS)["student_id"].to_pylist() == ["1", "2", "3", "4"]


def test_one_string_for_the_whole_exam_follows_the_printed_order(steps, enem, paper):
    papers = [paper(area) for area in ("LC", "CH", "CN", "MT")]
    loaded = steps.load(
        enem,
        responses=f"student_id,answers\n1,{''.join(sheet for _, sheet in papers)}\n",
        toml='enem_year = 2018\nbooklet = "azul"\nlanguage = "English"',
    )
    assert wrong(loaded) == {("1", ids[1]) for ids, _ in papers}


@pytest.mark.parametrize(
    ("column", "sheet", "toml", "message"),
    [
        ("answers", "A" * 44, BLUE_MT, "does not have 45 letters"),
        ("answers", "F" * 45, BLUE_MT, "not A to E"),
        ("answers", "A" * 45, BLUE_MT.replace("blue", "gold"), "booklet is none of azul"),
        ("answers", "A" * 45, BLUE_MT.replace("2018", "2019"), "Put ITENS_PROVA_2019.csv"),
        ("answers", "A" * 45, "year = 2018\nbooklet = 'azul'", "no area is named"),
        ("answers_lc", "A" * 45, "year = 2018\nbooklet = 'azul'", "no language"),
        ("answers_mt", "A" * 45, "year = 2018", "nothing says which booklet"),
        ("answers_mt", "A" * 45, "booklet = 'azul'", "no year"),
    ],
)
def test_refusals_name_the_cause(steps, enem, column, sheet, toml, message):
    with pytest.raises(InputError, match=message):
        steps.load(enem, responses=f"student_id,{column}\n1,{sheet}\n", toml=toml)
