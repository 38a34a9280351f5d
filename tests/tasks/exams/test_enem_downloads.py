"""INEP's downloads as they come, zipped and unpacked, through whole nights."""

import io
import shutil
from pathlib import PurePosixPath

import openpyxl

from trilha.simulate.enem import simulate_enem

NAMES = (
    "DADOS/RESULTADOS_2025.csv",
    "DADOS/ITENS_PROVA_2025.csv",
    "DADOS/PARTICIPANTES_2025.csv",
    "DADOS/QUEST_HAB_ESTUDO.csv",
    "DADOS/Thumbs.db",
    "DICIONÁRIO/Dicionário_2025.xlsx",
    "DICIONÁRIO/~$Dicionário_2025.xlsx",
    "INPUTS/INPUT_SPSS_RESULTADOS_2025.sps",
    "PROVAS E GABARITOS/CAD_1_AZUL.pdf",
    "PROVAS E GABARITOS/CAD_9_LARANJA_DOSVOX.txt",
)
SHARE_REPRODUCED = (
    "SELECT avg(coalesce(abs(score - official_score) < 0.11, false)::INT) "
    "FROM marts.student_scores WHERE official_score IS NOT NULL GROUP BY assessment_id"
)


def content_of(name, rows, items):
    name = PurePosixPath(name.lower())
    if name.suffix == ".csv":
        if name.stem.startswith(("quest", "participantes")):
            return b"NU_INSCRICAO;TP_RESPOSTA;Q001\n1;1;B\n2;0;\n"
        return (items if name.stem.startswith("itens") else rows).read_bytes()
    if name.suffix in (".xlsx", ".ods"):
        book = openpyxl.Workbook()
        book.active.append(["NU_INSCRICAO", "Número de inscrição"])
        book.save(saved := io.BytesIO())
        return saved.getvalue()
    if name.suffix == ".txt":
        return 'Questão 1. Leia, com atenção:\r\n"O rio corre; a mata, não.\r\n'.encode("latin-1") * 90
    return (
        b"INPUT\nNU_INSCRICAO\nTX_RESPOSTAS_CN\n" if name.suffix in (".r", ".sas", ".sps") else b"\xd0\0" * 99
    )


def download(site, year, names, rows, items, zipped):
    for name in names:
        site.put(f"enem/microdados_enem_{year}/{name}", content_of(name, rows, items))
    if zipped:
        folder = site.workspace.inbox / "enem" / f"microdados_enem_{year}"
        shutil.make_archive(folder, "zip", folder)
        shutil.rmtree(folder)


def test_a_download_runs_two_nights_in_a_row(site, tmp_path):
    for year, zipped in ((2024, True), (2025, False)):
        names = [name.replace("2025", str(year)) for name in NAMES]
        download(site, year, names, *simulate_enem(tmp_path, 100, year), zipped)
    for _ in range(2):
        assert site.run().failures == []
        assert site.query("SELECT count(*) FROM core.students GROUP BY roster") == [(100,), (100,)]


def test_real_rows_among_every_real_name_get_their_official_scores(site, shared_data):
    real = shared_data / "enem"
    listing = [line.partition("/") for line in (real / "folder_listing.txt").read_text().splitlines()]
    for rows in (real / "microdata_1k").iterdir():
        year = int(rows.stem[-4:])
        # With the other years' documentation too, so that every name is tried.
        names = [name for of, _, name in listing if int(of) == year or not name.endswith(f"{of}.csv")]
        download(site, year, names, rows, real / "items" / f"ITENS_PROVA_{year}.csv", year in (2009, 2024))
    for _ in range(2):
        assert site.run().failures == []
    assert site.query("SELECT count(*) FROM core.students GROUP BY roster") == [(1000,)] * 4
    assert site.query(SHARE_REPRODUCED) == [(1,)] * 4
