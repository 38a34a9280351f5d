import csv

import numpy as np

from trilha.simulate.enem import simulate_enem


def test_the_same_seed_gives_the_same_year_with_every_kind_of_candidate(tmp_path):
    first, second = (simulate_enem(tmp_path / name, 4000, other_years=[2019]) for name in "ab")
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]
    assert [path.name for path in first][1:] == ["ITENS_PROVA_2018.csv", "ITENS_PROVA_2019.csv"]
    rows = list(csv.DictReader(first[0].read_text("latin-1").splitlines(), delimiter=";"))
    assert len({row["NU_INSCRICAO"] for row in rows}) == 4000
    assert {(row["TP_PRESENCA_LC"], row["TP_PRESENCA_MT"]) for row in rows} == {
        ("0", "0"),
        ("1", "0"),
        ("1", "1"),
        ("2", "2"),
    }
    assert {row["NU_NOTA_MT"] for row in rows if row["TX_RESPOSTAS_MT"] == "." * 45} == {"0"}
    scores = np.array([[row["NU_NOTA_CH"], row["NU_NOTA_LC"]] for row in rows if row["NU_NOTA_CH"]], float)
    assert 0.5 < np.corrcoef(scores[scores.all(axis=1)].T)[0, 1] < 0.85


def test_the_layout_is_ineps_and_its_item_files_can_be_used(tmp_path, shared_data):
    real = shared_data / "enem"
    rows, _ = simulate_enem(tmp_path, 300, item_file=real / "items" / "ITENS_PROVA_2018.csv")
    ours, theirs = (path.read_text("latin-1").splitlines() for path in (rows, real / "microdata" / rows.name))
    assert ours[0] == theirs[0]

    def keys(lines):
        return {(row["CO_PROVA_LC"], row["TX_GABARITO_LC"]) for row in csv.DictReader(lines, delimiter=";")}

    assert len(keys(ours) & keys(theirs)) >= 5
