"""Published values: INEP's scores in the years that need repair, and the LSAT parameters."""

import numpy as np
import pandas as pd
import pytest

from trilha.simulate.enem import simulate_enem


@pytest.fixture(scope="module")
def published(new_site, shared_data):
    site, enem = new_site(), shared_data / "enem"
    for file in (
        "microdata/MICRODADOS_ENEM_2018.csv",
        "items/ITENS_PROVA_2018.csv",
        "resaved/enem_2019_acre.csv.gz",
        "items/ITENS_PROVA_2019.csv",
    ):
        site.put(f"enem/{file}", enem / file)
    for name in ("lsat6", "lsat7"):
        site.put(f"assessments/{name}/responses.csv", shared_data / "responses" / f"{name}.csv")
    site.put("assessments/sat12/responses.csv", shared_data / "responses" / "sat12_options.csv")
    site.put("assessments/sat12/items.csv", shared_data / "responses" / "sat12_items.csv")
    assert not site.run().failures
    return site


def test_every_area_reproduces_the_official_scores(published):
    shares = published.query(
        "SELECT avg(coalesce(abs(score - official_score) < 0.11, false)::INT) FROM marts.student_scores "
        "WHERE official_score IS NOT NULL GROUP BY assessment_id, area"
    )
    assert len(shares) == 8
    assert min(shares) >= (0.999,)


def test_the_repair_of_2018_is_the_known_one(published):
    repairs = "SELECT item_id, curve_of_item_id FROM marts.score_repairs WHERE assessment_id = 'enem-2018'"
    moved = {"111414": "111564", "111761": "111414", "111612": "111761"}
    assert dict(published.query(repairs)) == moved | {"111564": None, "111637": None}


@pytest.mark.parametrize(
    ("name", "second", "a", "other"),
    [
        ("lsat6", "b", [0.825, 0.723, 0.891, 0.689, 0.658], [-3.360, -1.370, -0.280, -1.866, -3.124]),
        ("lsat7", "-a * b", [0.988, 1.081, 1.706, 0.765, 0.736], [1.856, 0.808, 1.804, 0.486, 1.855]),
    ],
)
def test_lsat_parameters_are_those_of_ltm_and_mirt(published, name, second, a, other):
    found = published.query(
        f"SELECT a, {second} FROM marts.item_statistics WHERE assessment_id = ? ORDER BY item_id", name
    )
    np.testing.assert_allclose(found, np.transpose([a, other]), atol=0.01)


def test_the_miskeyed_item_of_sat12_is_found(published):
    doubtful = "SELECT item_id, suggested_key FROM marts.item_statistics WHERE is_key_doubtful"
    assert published.query(f"{doubtful} AND assessment_id = 'sat12'") == [("Item.32", "3")]


def test_a_year_with_the_faults_of_2017_is_repaired(site, shared_data, tmp_path):
    """Simulated students answer by curves that the real item file gives to other items."""
    real, rng = shared_data / "enem" / "items" / "ITENS_PROVA_2017.csv", np.random.default_rng(1)
    items, curve = pd.read_csv(real, sep=";", encoding="latin-1", dtype=str), [f"NU_PARAM_{n}" for n in "ABC"]
    curves = items.drop_duplicates("CO_ITEM").set_index("CO_ITEM")[curve]
    for booklet, moved, left_out in (("391", 27, 2), ("395", 23, 1), ("403", 32, 1)):
        ids = rng.permutation(items["CO_ITEM"][items["CO_PROVA"] == booklet].tolist())[:moved]
        for item, other in zip(ids, np.roll(ids, 1), strict=True):
            items.loc[items["CO_ITEM"] == item, curve] = curves.loc[other].to_numpy()
        items.loc[items["CO_ITEM"].isin(ids[:left_out]), curve] = None
    items.to_csv(tmp_path / real.name, sep=";", encoding="latin-1", index=False)
    simulate_enem(site.workspace.inbox / "enem", 5000, 2017, item_file=tmp_path / real.name)
    site.put(f"enem/{real.name}", real)
    site.configure("[teaching]\nmost_traits = 1\n")
    assert not site.run().failures
    audit = site.query("SELECT area, repairs, share_reproduced FROM marts.score_audit ORDER BY area")
    assert audit == [("CH", 23, 1), ("CN", 27, 1), ("LC", 0, 1), ("MT", 32, 1)]
