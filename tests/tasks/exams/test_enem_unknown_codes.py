"""Sheets whose booklet code the item file lacks. Each year of one night is a case."""

import hashlib

import numpy as np
import pandas as pd
import pytest

from trilha.simulate.enem import simulate_enem

CODES, KEYS = (
    [f"{name}_{area}" for area in ("CN", "CH", "LC", "MT")] for name in ("CO_PROVA", "TX_GABARITO")
)
STUDENTS = 300
SCORES = (
    "SELECT count(*), count(*) FILTER (abs(score - official_score) < 0.11) FROM marts.student_scores "
    "WHERE assessment_id = ? AND official_score > 0"
)


def read(path):
    return pd.read_csv(path, sep=";", encoding="latin-1", dtype=str)


def recoded(rows, recode, share=1):
    rows, some = rows.copy(), np.arange(len(rows)) % 10 < 10 * share
    rows.loc[some, CODES] = rows.loc[some, CODES].map(recode, na_action="ignore")
    return rows


def hashed(code):
    return hashlib.sha1(code.encode()).hexdigest()


def put(site, year, rows, items):
    site.put(f"enem/RESULTADOS_{year}.csv", rows.to_csv(sep=";", index=False))
    site.put(f"enem/ITENS_PROVA_{year}.csv", items.to_csv(sep=";", index=False))


def assert_whole_and_reproduced(site, year, students=STUDENTS):
    name = f"enem-{year}"
    assert site.query("SELECT count(*) FROM core.students WHERE assessment_id = ?", name) == [(students,)]
    [(sheets, reproduced)] = site.query(SCORES, name)
    assert reproduced == sheets > 2 * students


@pytest.fixture(scope="module")
def night(new_site, tmp_path_factory):
    site, folder = new_site(), tmp_path_factory.mktemp("simulated")

    def year(number, **options):
        return [read(path) for path in simulate_enem(folder, STUDENTS, number, **options)]

    rows, items = year(2025)
    put(site, 2025, recoded(rows, lambda code: str(int(code) + 136), 0.3), items)
    rows, items = year(2016)
    put(site, 2016, recoded(rows, hashed).drop(columns="NU_ANO"), items)
    rows, items = year(2020)
    put(site, 2020, recoded(rows, hashed).drop(columns=KEYS), items)
    rows, items = year(2021)
    put(site, 2021, recoded(rows, hashed).filter(regex="^(?!TX_GABARITO|NU_NOTA)"), items)
    rows, items = year(2014)
    put(site, 2014, recoded(rows, hashed), items[items["CO_PROVA"] != "207"])

    # Booklet 1100 is an adapted copy of 1067, with the same key and five other items.
    rows, items = year(2022)
    adapted = items[items["CO_PROVA"] == "1067"].copy()
    swapped = adapted.index[adapted["IN_ITEM_ABAN"] == "0"][:5]
    adapted.loc[swapped, "CO_ITEM"] += "0"
    adapted.loc[swapped, "NU_PARAM_B"] = "-0.5"
    items = pd.concat([items, adapted.assign(CO_PROVA="1100", TX_COR="Laranja")])
    pd.concat([items[items["SG_AREA"] != "MT"], adapted]).to_csv(folder / "adapted.csv", index=False)
    theirs, _ = year(2022, seed=1, item_file=folder / "adapted.csv")
    theirs = theirs[theirs["CO_PROVA_MT"].notna()].head(20).assign(CO_PROVA_MT="1100")
    theirs["NU_INSCRICAO"] += "0"
    put(site, 2022, recoded(pd.concat([rows, theirs], ignore_index=True), hashed), items)
    return site, {each.dataset: each.text for each in site.run().findings if each.kind == "failure"}


@pytest.mark.parametrize("year", [2025, 2016])
def test_a_booklet_is_found_by_its_key(night, year):
    assert_whole_and_reproduced(night[0], year)


def test_official_scores_choose_among_booklets_that_share_a_key(night):
    site, _ = night
    assert_whole_and_reproduced(site, 2022, STUDENTS + 20)
    assert site.query("SELECT sheets FROM core.booklets WHERE booklet_code = 1100") == [(20,)]


def test_without_keys_official_scores_find_the_booklets_that_enough_sheets_show(night):
    site, _ = night
    reasons = site.query("SELECT reason FROM meta.quarantine WHERE dataset = 'enem-2020'")
    assert len(reasons) < 5
    assert all("has no key" in reason for (reason,) in reasons)
    assert_whole_and_reproduced(site, 2020, STUDENTS - len(reasons))


@pytest.mark.parametrize(
    ("year", "cause", "step"),
    [
        (2021, "is not a number, and the row has no key", "again with INEP's TX_GABARITO_* columns"),
        (2014, "no booklet in the item file has the key", "Put the whole of ITENS_PROVA_2014.csv"),
    ],
)
def test_a_refusal_says_what_would_find_the_booklet(night, year, cause, step):
    failure = night[1][f"enem-{year}"]
    assert cause in failure
    assert step in failure


@pytest.mark.parametrize("share", [0.3, 1])
def test_belem_loads_whole_with_the_real_item_file(site, shared_data, tmp_path, share):
    real = shared_data / "enem" / "items" / "ITENS_PROVA_2025.csv"
    items = read(real)
    # Where each area's four colours start in the item file, and in the student rows.
    firsts = {1520: 1583, 1529: 1595, 1502: 1607, 1511: 1619}
    codes = {str(ours + n): str(theirs + n) for ours, theirs in firsts.items() for n in range(4)}
    items[items["CO_PROVA"].isin(codes)].to_csv(tmp_path / "belem.csv", index=False)
    belem = read(simulate_enem(tmp_path, 1000, 2025, item_file=tmp_path / "belem.csv")[0])
    rows = read(simulate_enem(tmp_path, 1000, 2025, item_file=real)[0])
    rows = pd.concat([recoded(belem, codes.get).head(int(1000 * share)), rows]).drop_duplicates(
        "NU_INSCRICAO"
    )
    put(site, 2025, rows.drop(columns="NU_ANO"), items)
    assert site.run().failures == []
    assert_whole_and_reproduced(site, 2025, 1000)
    used = site.query("SELECT DISTINCT booklet_code::TEXT FROM core.booklets WHERE sheets > 0")
    assert {code for (code,) in used} >= codes.keys()
