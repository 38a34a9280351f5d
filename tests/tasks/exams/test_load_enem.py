"""ENEM's files from the inbox to the core tables, in a night that stops after the input checks."""

import csv
import gzip
import io
import random
import zipfile
from collections import Counter

import numpy as np
import pytest

from expectations.exams import ANSWER_SHEETS, ITEM_PARAMETERS
from flows import exams
from models.irt.items import ItemParameters
from models.irt.scales import ENEM_SCALES
from models.irt.scoring import estimate_abilities
from tasks.exams.load_enem import assemble_enem_year, load_enem_file, open_years
from tasks.runtime.ingest import load
from tasks.runtime.subflow import subflow
from tasks.runtime.validate import stage, validate
from trilha.simulate.enem import simulate_enem
from warehouse.schema.exams.sheets import AREAS
from warehouse.sources.enem import microdata, recognition
from warehouse.sources.files import delimited

STUDENTS = 400
RESPONSES = (
    "SELECT student_id, item_id, answer, is_correct FROM core.responses WHERE assessment_id = ? ORDER BY ALL"
)


@subflow
def load_year(year):
    number = int(year.name[-4:])
    assessment = assemble_enem_year(
        year, number, load(year, load_enem_file, number, roster=lambda _: year.name)
    )
    stage(year, validate(year, [*year.loaded, assessment], ITEM_PARAMETERS, ANSWER_SHEETS))


@pytest.fixture(autouse=True, scope="module")
def _stop_after_loading():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exams, "exams", lambda run, *settings: load_year.map(open_years(run)))
        yield


def parse(path, separator=";"):
    with path.open(encoding="latin-1", newline="") as file:
        return list(csv.DictReader(file, delimiter=separator))


def saved(rows, separator=";", encoding="latin-1"):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=separator, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode(encoding)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    """The student rows and item rows of any simulated year, as lists of dicts."""
    folder = tmp_path_factory.mktemp("simulated")
    return lambda year=2018: [parse(path) for path in simulate_enem(folder, STUDENTS, year)]


def put(site, year, rows, items):
    site.put(f"enem/MICRODADOS_ENEM_{year}.csv", saved(rows))
    site.put(f"enem/ITENS_PROVA_{year}.csv", saved(items))


def present(rows):
    return [row for row in rows if all(row[f"TP_PRESENCA_{area}"] == "1" for area in AREAS)]


def responses(rows, items):
    """What core.responses should hold, worked out one answer at a time."""
    expected = []
    for row in rows:
        for area in (area for area in AREAS if row.get(f"TP_PRESENCA_{area}") == "1"):
            booklet = [
                i
                for i in items
                if i["CO_PROVA"] == row[f"CO_PROVA_{area}"] and i["TP_LINGUA"] in ("", row["TP_LINGUA"])
            ]
            booklet.sort(key=lambda item: int(item["CO_POSICAO"]))
            for item, mark in zip(booklet, row[f"TX_RESPOSTAS_{area}"].replace("99999", ""), strict=True):
                right = None if item["TX_GABARITO"] == "X" else mark == item["TX_GABARITO"]
                expected.append(
                    (row.get("NU_INSCRICAO") or row["NU_SEQUENCIAL"], item["CO_ITEM"], mark, right)
                )
    return sorted(expected, key=lambda each: each[:2])


def quarantined(site):
    return dict(site.query("SELECT line, reason FROM meta.quarantine"))


def failure_of(night, dataset):
    return "".join(each.text for each in night.findings if (each.kind, each.dataset) == ("failure", dataset))


def share_reproduced(assessment, area):
    """Of the sheets that are not blank, by booklet code."""
    items, at = assessment.items, assessment.areas.index(area)
    block = assessment.sample(assessment.students, area=area)
    block = block.rows(~block.blank[:, at])
    curves = ItemParameters(np.where(items.abandoned, np.nan, items.a), items.b, items.c)[block.items]
    scores = ENEM_SCALES[area].score(estimate_abilities(block.correct, curves).theta)
    is_close = np.abs(scores - block.official[:, at]) < 0.11
    codes = np.array([booklet.code for booklet in assessment.booklets])[block.booklet[:, at]]
    return {int(code): is_close[codes == code].mean() for code in np.unique(codes)}


def test_every_way_of_shipping_a_year_gives_its_answers(site, year):
    years = {number: year(number) for number in (2012, 2014, 2018, 2019, 2020, 2022, 2024, 2031)}
    expected = {number: responses(*files) for number, files in years.items()}

    rows, items = years[2012]
    older = {
        "TP_PRESENCA": "IN_PRESENCA",
        "CO_PROVA": "ID_PROVA",
        "NU_NOTA": "NU_NT",
        "TX_GABARITO": "DS_GABARITO",
    }
    put(site, 2012, [{older.get(k[:-3], k[:-3]) + k[-3:]: v for k, v in row.items()} for row in rows], items)

    rows, items = years[2014]  # absentees with a booklet and dots, and LC strings of both lengths
    for row in rows:
        if row["TP_PRESENCA_MT"] == "0":
            row.update(CO_PROVA_MT="207", TX_RESPOSTAS_MT="." * 45)
    for row in present(rows)[::2]:
        cut, marks = 5 * (row["TP_LINGUA"] == "0"), row["TX_RESPOSTAS_LC"]
        row["TX_RESPOSTAS_LC"] = marks[:cut] + "99999" + marks[cut:]
    put(site, 2014, rows, items)

    rows, items = years[2018]  # through pandas, and under names that mislead
    floats = ("CO_PROVA", "TP_PRESENCA", "TP_LINGUA", "TP_ESCOLA")
    rows = [
        {"": at} | {f" {k.lower()}": f"{v}.0" if v and k.startswith(floats) else v for k, v in row.items()}
        for at, row in enumerate(rows)
    ]
    site.put("enem/export 2017.csv.gz", gzip.compress(saved(rows, ",", "utf-8-sig")))
    items = [item | {"CO_ITEM": f"{int(item['CO_ITEM']):,}"} for item in items]
    site.put("enem/copied in 2026.csv", saved(items, ",", "utf-8"))

    site.put("enem/two years.csv", saved(years[2019][0] + years[2020][0]))
    site.put("enem/a.csv", saved(years[2019][1]))
    site.put("enem/b.csv", saved(years[2020][1]))

    rows, items = years[2022]  # an extract with no year, keys, scores or groups
    put(
        site,
        2022,
        [
            {k: v for k, v in row.items() if k.startswith(("NU_INS", "TP_PRE", "CO_PRO", "TX_RES", "TP_LIN"))}
            for row in rows
        ],
        items,
    )

    rows, items = years[2024]
    people = [{name: row[name] for name in ("NU_INSCRICAO", "NU_ANO", "TP_SEXO")} for row in rows]
    results = [{"NU_SEQUENCIAL": row.pop("NU_INSCRICAO"), "CO_ESCOLA": "1100"} | row for row in rows]
    members = {
        "DADOS/PARTICIPANTES_2024.csv": saved(people),
        "DADOS/RESULTADOS_2024.csv": saved(
            [{k: v for k, v in row.items() if k != "TP_SEXO"} for row in results]
        ),
        "DADOS/ITENS_PROVA_2024.csv": saved(items),
        "DICIONÁRIO/Dicionário_Microdados_Enem_2024.xlsx": b"PK",
        "PROVAS E GABARITOS/caderno.txt": "Leia o texto.",
        "LEIA-ME/Leia_Me.pdf": b"%PDF",
    }
    site.put("enem/microdados_enem_2024.zip", zipped(members))
    site.put("enem/PARTICIPANTES_2024.csv", saved(people))
    put(site, 2031, *years[2031])

    assert site.run().failures == []
    for number in years:
        assert site.query(RESPONSES, f"enem-{number}") == expected[number], number
    counts = site.query("SELECT roster, count(*) FROM core.students GROUP BY ALL ORDER BY ALL")
    assert counts == [(f"enem-{number}", STUDENTS) for number in years]
    assert quarantined(site) == {}
    assert site.query("SELECT DISTINCT sex, school FROM core.students WHERE roster = 'enem-2024'") == [
        (None, "1100")
    ]
    private = dict(
        site.query("SELECT roster, count(*) FROM core.students WHERE school_type = 'private' GROUP BY ALL")
    )
    for number in (2012, 2014, 2018, 2019, 2024):
        assert private[f"enem-{number}"] == sum(
            row["TP_DEPENDENCIA_ADM_ESC"] == "4" for row in years[number][0]
        )


def test_bad_rows_are_quarantined_by_line_and_the_others_load(site, year):
    rows, items = year()
    sat = present(rows)
    faults = {
        "does not hold 45": {"TX_RESPOSTAS_MT": "ABC"},
        "holds a mark": {"TX_RESPOSTAS_CH": "Z" * 45},
        "TX_RESPOSTAS_CN is empty": {"TX_RESPOSTAS_CN": ""},
        "is shifted": {"TX_RESPOSTAS_LC": "A99999" + "A" * 44},
        "nines": {"TX_RESPOSTAS_LC": "99999" + "A" * 40},
        "TP_LINGUA does not name": {"TP_LINGUA": "0", "TX_RESPOSTAS_LC": "99999" + "A" * 45},
        "TP_PRESENCA_MT is not": {"TP_PRESENCA_MT": "7"},
        "empty beside answers": {"TP_PRESENCA_MT": ""},
        "not a score": {"NU_NOTA_MT": "high"},
        "from 0 to 1200": {"NU_NOTA_CN": "5342"},
        "CO_PROVA_CH is empty": {"CO_PROVA_CH": ""},
        "describes booklet 499": {"CO_PROVA_MT": "499", "TX_GABARITO_MT": "B" * 45},
        "is not the key": {"TX_GABARITO_CN": "A" * 45},
        "rounded by a spreadsheet": {"NU_INSCRICAO": "1.8E+11"},
        "stray year": {"NU_ANO": "2081"},
    }
    expected = {}
    for row, (reason, fault) in zip(sat, faults.items(), strict=False):
        row.update(fault)
        expected[rows.index(row) + 2] = reason
    expected |= dict.fromkeys((rows.index(sat[-1]) + 2, STUDENTS + 2), "two rows that disagree")
    expected[STUDENTS + 3] = "repeats an earlier row"
    rows += [sat[-1] | {"NU_NOTA_MT": "400.1"}, sat[-2]]
    put(site, 2018, rows, items)

    assert site.run().failures == []
    found = quarantined(site)
    assert found.keys() == expected.keys()
    assert all(expected[line] in reason for line, reason in found.items())
    kept = [row for line, row in enumerate(rows, 2) if line not in expected]
    assert site.query(RESPONSES, "enem-2018") == responses(kept, items)
    assert site.query("SELECT count(*) FROM core.students") == [(len(rows) - len(found),)]


def test_overlapping_extracts_add_up_and_a_disagreement_names_both(site, year, monkeypatch):
    monkeypatch.setattr(microdata, "SHARD_STUDENTS", 60)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 20_000)
    rows, items = year()
    site.put("enem/items.csv", saved(items))
    site.put("enem/north.csv", saved([{k: v for k, v in row.items() if k != "Q006"} for row in rows[:250]]))
    site.put("enem/south.csv", saved(rows[:149:-1], ",", "utf-8"))
    night = site.run()
    assert night.failures == []
    assert site.query(RESPONSES, "enem-2018") == responses(rows, items)
    assert Counter(quarantined(site).values()) == {"another file has the same row": 100}
    assert site.query("SELECT count(income) FROM core.students") == [(250,)]

    assessment = site.assessment("enem-2018")
    assert len(assessment.shards) > 2
    assert (
        sum(len(block) for shard in assessment.shards for block in assessment.blocks(shard))
        == assessment.students
    )

    changed = present(rows[:100])[0] | {"TX_RESPOSTAS_MT": "A" * 45}
    site.put("enem/west.csv", saved([changed]))
    [failure] = site.run().failures
    assert all(words in failure for words in ("north.csv", "west.csv", "MT answers"))
    assert changed["NU_INSCRICAO"] not in failure
    assert site.query(RESPONSES, "enem-2018") == responses(rows, items)


def test_blocks_and_samples_do_not_depend_on_row_order_or_files(new_site, year):
    rows, items = year()
    whole, split = new_site(), new_site()
    put(whole, 2018, rows, items)
    shuffled = random.Random(0).sample(rows, len(rows))
    put(split, 2018, shuffled[:90], items[::-1])
    split.put("enem/rest.csv", saved(shuffled[90:]))
    assert whole.run().failures == split.run().failures == []
    one, other = (site.assessment("enem-2018") for site in (whole, split))

    for options in ({}, {"area": "LC", "per_booklet": 9}):
        first, second = (each.sample(50, chosen=True, **options) for each in (one, other))
        assert (np.diff(first.draw.astype(float)) > 0).all()
        for name in ("draw", "items", "correct", "chosen", "official", "booklet", "blank", "language"):
            np.testing.assert_array_equal(getattr(first, name), getattr(second, name))
    everyone = np.bincount(one.sample(STUDENTS, area="LC").booklet[:, 2])
    assert (np.bincount(first.booklet[:, 2]) >= np.minimum(everyone, 9)).all()

    ids = dict(split.query("SELECT student_key, student_id FROM core.students"))
    decoded = [
        (
            ids[block.student_key[row]],
            other.items.item_id[block.items[column]],
            other.options[block.chosen[row, column]],
            [False, True, None][block.correct[row, column]],
        )
        for shard in other.shards
        for block in other.blocks(shard, chosen=True, cells=10_000)
        for row, column in np.argwhere(block.chosen >= 0)
    ]
    assert sorted(decoded, key=lambda each: each[:2]) == responses(rows, items)
    assert all(share == 1 for area in AREAS for share in share_reproduced(other, area).values())

    gone = present(rows)[0]["NU_INSCRICAO"]
    assert split.command("forget", gone).exit_code == 0
    left = other.sample(STUDENTS)
    assert len(left) == other.students - 1
    assert all(share == 1 for share in share_reproduced(other, "MT").values())
    assert split.query(RESPONSES, "enem-2018") == responses(
        [r for r in rows if r["NU_INSCRICAO"] != gone], items
    )


def test_faults_that_no_repair_could_mend_are_refused_each_in_its_own_year(site, year):
    def without_keys(rows):
        return [{k: v for k, v in row.items() if not k.startswith("TX_GABARITO")} for row in rows]

    def rotated(text):
        return text[5:] + text[:5]

    def rekeyed(items):
        return [item | {"TX_GABARITO": "BCDEAX"["ABCDEX".index(item["TX_GABARITO"])]} for item in items]

    def absentees_present(rows, items):
        code = present(rows)[0]["CO_PROVA_MT"]
        sheet = {"TP_PRESENCA_MT": "1", "CO_PROVA_MT": code, "TX_RESPOSTAS_MT": "." * 45, "NU_NOTA_MT": "0"}
        return [row | sheet if row["TP_PRESENCA_MT"] == "0" else row for row in rows], items

    def lc_shifted(rows, items):
        return [row | {"TX_RESPOSTAS_LC": rotated(row["TX_RESPOSTAS_LC"])} for row in rows], items

    def unscored(rows):
        return [{k: v for k, v in row.items() if not k.startswith("NU_NOTA")} for row in rows * 2]

    faults = {
        2010: ("rises with the official score", lambda rows, items: (without_keys(rows), rekeyed(items))),
        2011: ("is not the key that the item file gives", lambda rows, items: (rows, rekeyed(items))),
        2012: ("sheets are blank", absentees_present),
        2014: ("rises with the official score", lc_shifted),
        2015: (
            "is shifted",
            lambda rows, items: ([r | {"TX_RESPOSTAS_LC": r["TX_RESPOSTAS_LC"][:45]} for r in rows], items),
        ),
        2016: ("a score of zero", lambda rows, items: ([row | {"NU_NOTA_CH": "0"} for row in rows], items)),
        2017: (
            "NU_PARAM_A runs",
            lambda rows, items: (rows, [i | {"NU_PARAM_A": i["NU_PARAM_A"].replace(".", "")} for i in items]),
        ),
        2018: (
            "no item file describes booklet 447",
            lambda rows, items: (rows, [i for i in items if i["CO_PROVA"] != "447"]),
        ),
        2019: (
            "cut short",
            lambda rows, items: (rows, sorted(items, key=lambda i: int(i["CO_POSICAO"]))[:-100]),
        ),
        2020: (
            "no column TP_PRESENCA_MT",
            lambda rows, items: (
                [{k: v for k, v in r.items() if k != "TP_PRESENCA_MT"} for r in rows],
                items,
            ),
        ),
        2021: (
            "better than guessing",
            lambda rows, items: (
                [r | {"NU_INSCRICAO": at} for at, r in enumerate(without_keys(unscored(rows)))],
                rekeyed(items),
            ),
        ),
    }
    for number, (_, spoil) in faults.items():
        put(site, number, *spoil(*year(number)))
    site.put("enem/rows.csv", saved(year(2022)[0]))
    rows, items = year(2023)
    put(site, 2023, rows, items)
    site.put("enem/other items.csv", saved([items[0] | {"NU_PARAM_B": "0.5"}, *items[1:]]))
    site.put("enem/PARTICIPANTES_2024.csv", "NU_INSCRICAO;NU_ANO;TP_SEXO\n1;2024;F\n")
    site.put("enem/marks.csv", "name,mark\na,1\n")
    site.put("enem/corrupt.zip", zipped({"DADOS/a.csv": saved(rows)})[:-500])
    site.put("enem/ITENS_PROVA_2025.csv", saved(year(2025)[1]))

    night = site.run()
    for number, (words, _) in faults.items():
        assert words in failure_of(night, f"enem-{number}"), number
    assert "Put ITENS_PROVA_2022.csv" in failure_of(night, "enem-2022")
    assert all(name in failure_of(night, "enem-2023") for name in ("ITENS_PROVA_2023.csv", "other items.csv"))
    refused = {
        f.text.partition(":")[0].rpartition("/")[2]: f.text for f in night.findings if f.kind == "refusal"
    }
    assert refused.keys() == {"PARTICIPANTES_2024.csv", "marks.csv", "corrupt.zip"}
    assert "RESULTADOS_2024.csv" in refused["PARTICIPANTES_2024.csv"]
    assert site.query("SELECT assessment_id, students, items FROM core.assessments") == [
        ("enem-2025", 0, 370)
    ]


def test_a_file_too_damaged_to_recognise_holds_back_its_year_alone(site, year):
    rows, items = year()
    cut = zipped({"DADOS/rows.csv": saved(rows)})[:-200]
    site.put("enem/microdados_enem_2018.zip", cut)
    site.put("enem/ITENS_PROVA_2018.csv", saved(items))
    site.put("enem/north.csv", saved(year(2019)[0]))
    site.put("enem/ITENS_PROVA_2019.csv", saved(year(2019)[1]))
    night = site.run()
    assert night.failures == [failure_of(night, "enem-2018")]
    assert "microdados_enem_2018.zip" in night.failures[0]
    assert site.query("SELECT DISTINCT assessment_id FROM core.items") == [("enem-2019",)]

    site.put("enem/north.csv", cut)
    assert "north.csv" in failure_of(site.run(), "enem-2019")


def test_faults_that_the_files_explain_are_mended_and_told(site, year):
    rows, items = year()
    expected = responses(rows, items)
    wrong = items[0]["CO_ITEM"]
    misprinted = [
        i | {"TX_GABARITO": "AB"[i["TX_GABARITO"] == "A"]} if i["CO_ITEM"] == wrong else i for i in items
    ]
    early = [{k: v for k, v in item.items() if "PARAM" not in k and "ABAN" not in k} for item in items]
    for row in rows:
        row["CO_PROVA_MT"] = row["CO_PROVA_MT"].replace("459", "460")
        row["NU_NOTA_CN"] = row["NU_NOTA_CN"] or "0"
    put(site, 2018, rows, misprinted)
    site.put("enem/early.csv", saved(early))

    night = site.run()
    assert night.failures == []
    assert site.query(RESPONSES, "enem-2018") == expected
    assert site.query("SELECT item_id FROM core.items WHERE answer_key <> published_key") == [(wrong,)]
    assert site.query("SELECT count(published_a) FROM core.items") == [(369,)]
    notes = " ".join(note.text for note in night.findings)
    assert all(words in notes for words in (f"CN item {wrong}", "whose key they carry", "were not present"))


def test_a_large_file_is_read_whole_only_if_it_seems_to_hold_several_years(site, year, monkeypatch):
    monkeypatch.setattr(recognition, "FULLY_READ_BYTES", 0)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 20_000)
    (first, first_items), (second, second_items) = year(2018), year(2019)
    put(site, 2018, first + second, first_items)
    site.put("enem/ITENS_PROVA_2019.csv", saved(second_items))
    assert site.run().failures == []
    assert site.query("SELECT count(*) FROM core.students GROUP BY roster") == [(STUDENTS,)] * 2

    site.put("enem/packed.csv.gz", gzip.compress(saved(first + second)))
    assert "its own file" in failure_of(site.run(), "enem-2018")


def test_real_years_load_and_give_their_official_scores(site, shared_data):
    real = shared_data / "enem"
    for path in (*real.glob("items/*"), *real.glob("resaved/*"), *real.glob("microdata/[Mm]*")):
        site.put(f"enem/{path.name}", path)
    # Single sheets stand in for the years without a sample.
    sheets = {}
    for number, sheet in enumerate(parse(real / "scored_sheets.csv", ",")):
        row = {"NU_INSCRICAO": number, "NU_ANO": sheet["NU_ANO"], "TP_LINGUA": sheet["TP_LINGUA"]}
        for area in AREAS:
            row[f"TP_PRESENCA_{area}"] = int(area == sheet["SG_AREA"])
            row |= {
                f"{name}_{area}": sheet[name] * (area == sheet["SG_AREA"])
                for name in ("CO_PROVA", "TX_RESPOSTAS", "NU_NOTA")
            }
        sheets[number] = row
    site.put("enem/sheets.csv", saved(list(sheets.values())))

    night = site.run()
    assert night.failures == []
    years = {name: site.assessment(name) for name in site.datasets}
    assert len(years) == 17
    reasons = site.query(
        "SELECT dataset, count(*), count(DISTINCT reason) FROM meta.quarantine GROUP BY ALL ORDER BY ALL"
    )
    assert [each[:2] for each in reasons] == [("enem-2009", 40), ("enem-2013", 40)]

    # Where INEP's own parameters do not give its scores. The audit takes these up.
    unexplained = {("enem-2011", "CN"), ("enem-2013", "MT"), ("enem-2018", "CN"), ("enem-2019", "MT")}
    odd_booklets = {153, 154, 351, 352, 353, 354, 1549, 1551, 1552}
    for name, assessment in years.items():
        for area in AREAS if assessment.students else ():
            shares = share_reproduced(assessment, area)
            if (name, area) not in unexplained:
                assert all(share >= 0.999 for code, share in shares.items() if code not in odd_booklets), (
                    name,
                    area,
                )

    private = "SELECT roster, count(*) FROM core.students WHERE school_type = 'private' GROUP BY ALL"
    assert dict(site.query(private)).items() >= {"enem-2014": 785, "enem-2018": 117, "enem-2023": 43}.items()
    regular = site.query(
        "SELECT min(booklet_code) FROM core.booklets "
        "WHERE assessment_id = 'enem-2022' AND sitting = 0 GROUP BY area ORDER BY 1"
    )
    assert regular == [(1055,), (1065,), (1075,), (1085,)]
