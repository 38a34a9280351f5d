"""From its item file alone, each year gives mock exams by colour and items for practice."""

import pandas as pd
import pytest

from tasks.exams.measurement.audit import FAULTY_AREAS
from tasks.exams.teaching.item_bank import build_item_bank
from tasks.exams.teaching.model_files import ITEM_BANK
from trilha.simulate.enem_items import write_item_file
from warehouse.schema.exams.sheets import AREAS
from warehouse.sources.school.mock_papers import PastExam

# From INEP's dictionaries: the first of the four regular codes in CN, CH, LC and MT. 2025's are reported.
REGULAR = {
    2009: (49, 53, 57, 61),
    2010: (89, 85, 93, 97),
    2011: (121, 117, 125, 129),
    2012: (141, 137, 145, 149),
    2013: (171, 167, 175, 179),
    2014: (199, 195, 203, 207),
    2015: (235, 231, 239, 243),
    2016: (291, 295, 299, 303),
    2017: (391, 395, 399, 403),
    2018: (447, 451, 455, 459),
    2019: (503, 507, 511, 515),
    2020: (597, 567, 577, 587),
    2021: (909, 879, 889, 899),
    2022: (1085, 1055, 1065, 1075),
    2023: (1221, 1191, 1201, 1211),
    2024: (1419, 1383, 1395, 1407),
    2025: (1483, 1447, 1459, 1471),
}
MOCKS = (2009, 2013, 2016, 2024, 2025)


def read(path):
    return pd.read_csv(path, sep=";", encoding="latin-1")


def test_a_colour_names_the_regular_booklet_even_where_another_sitting_has_lower_codes(site, tmp_path):
    for year in (2011, 2024, 2025):
        items = read(write_item_file(tmp_path, year))
        if year == 2024:
            items.loc[items["CO_PROVA"] > 1398, "CO_PROVA"] -= 70
        site.put(f"enem/ITENS_PROVA_{year}.csv", items.to_csv(index=False))
    site.run()
    years = {name: site.assessment(name) for name in site.datasets}
    blue = [
        years[name].booklets[PastExam(years, name, "mock").booklet("MT", "blue", -1)].code
        for name in sorted(years)
    ]
    assert blue == [129, 1395, 1459]


@pytest.fixture(scope="module")
def real(new_site, shared_data):
    """Every real item file, and some mock exams, with one flawless pupil for each regular colour."""
    site, expected, colours = new_site(), {}, {}
    for year, firsts in REGULAR.items():
        items = read(site.put(f"enem/{year}.csv", shared_data / "enem" / "items" / f"ITENS_PROVA_{year}.csv"))
        items = items[items["TP_LINGUA"] != 1] if "TP_LINGUA" in items else items
        pupils = [{"student_id": f"{year}-{shade}"} for shade in range(4)]
        for area, first in zip(AREAS, firsts, strict=True):
            for shade, pupil in enumerate(pupils):
                booklet = items[items["CO_PROVA"] == first + shade].sort_values("CO_POSICAO")
                pupil[f"colour_{area}"] = booklet["TX_COR"].iloc[0]
                pupil[f"answers_{area}"] = "".join(booklet["TX_GABARITO"]).replace("X", "A")
                colours[f"enem-{year}", area, pupil[f"colour_{area}"]] = first + shade
            expected[f"enem-{year}", area] = {str(int(item)) for item in booklet["CO_ITEM"].dropna()}
        if year in MOCKS:
            site.put(f"assessments/mock-{year}/responses.csv", pd.DataFrame(pupils).to_csv(index=False))
            toml = f'enem_year = {year}\nlanguage = "English"\nroster = "class-{year}"'
            site.put(f"assessments/mock-{year}/assessment.toml", toml)
    night = site.run()
    assert night.failures == []
    return site, colours, expected


def is_faulty(name, area):
    return area in FAULTY_AREAS.get(int(name[-4:]), ())


def test_every_real_year_knows_its_regular_booklets_by_colour(real):
    site, colours, _ = real
    years = {f"enem-{year}": site.assessment(f"enem-{year}") for year in REGULAR}
    assert len(colours) == len(REGULAR) * len(AREAS) * 4
    for (name, area, colour), code in colours.items():
        found = PastExam(years, name, "mock").booklet(area, colour, 0 if area == "LC" else -1)
        assert years[name].booklets[found].code == code, (name, area, colour)


def test_real_years_give_mock_exams_in_every_regular_colour(real):
    site, _, _ = real
    assert site.query("SELECT DISTINCT assessment_id, item_id FROM core.responses WHERE NOT is_correct") == []
    scores = site.query(
        "SELECT assessment_id, area, count(*), count(score) FROM marts.student_scores GROUP BY ALL"
    )
    assert len(scores) == len(MOCKS) * len(AREAS)
    assert [row[2:] for row in scores] == [(4, 0 if is_faulty(*row[:2]) else 4) for row in scores]


def test_real_years_give_practice_unless_their_curves_are_faulty(real):
    site, _, expected = real
    bank = pd.concat(
        pd.read_parquet(output.path / ITEM_BANK)
        for name in ("mock-2016", "mock-2024")
        for output in site.datasets[name].used
        if output.step == build_item_bank.name
    ).query("is_candidate and language != 1 and item_assessment_id == paper")
    for (name, area), regular in expected.items():
        offered = set(bank.query("paper == @name and area == @area")["item_id"])
        assert {item for item in offered if item.isdigit()} <= regular, (name, area)
        assert not offered if is_faulty(name, area) else len(offered) >= 40, (name, area)
