"""Whole nights, from the inbox to the published tables."""

import csv

import pytest

from trilha.simulate.enem_items import write_item_file
from trilha.simulate.school import write_class_test, write_mock_exam, write_practice
from warehouse.schema.exams.sheets import AREAS


def test_a_school_year(site):
    inbox = site.workspace.inbox
    (inbox / "enem").mkdir(exist_ok=True)
    item_files = {year: write_item_file(inbox / "enem", year) for year in (2018, 2019)}
    write_class_test(inbox / "assessments" / "quiz", students=60)
    write_mock_exam(inbox / "assessments" / "mock", item_files[2018], 2018)
    site.put("assessments/june/assessment.toml", 'enem_year = 2019\nareas = "MT"')
    write_practice(inbox / "practice" / "week.csv", "quiz")
    assert site.run().failures == []

    scores = "SELECT assessment_id, count(score) FROM marts.student_scores GROUP BY 1 ORDER BY 1"
    assert site.query(scores) == [("mock", 30), ("quiz", 60)]
    assert site.query("SELECT count(DISTINCT student_id) FROM marts.practice_progress") == [(10,)]
    offered = "SELECT * FROM marts.student_recommendations WHERE item_assessment_id = 'enem-2019'"
    assert site.query(offered) == []

    site.put("assessments/quiz/responses_late.csv", "student_id,Q2\n001,*\n")
    site.put("practice/typos.csv", "assessment_id,student_id,item_id,correct\nquiz,1,Q1,1\n")
    quiz, practice = site.run().failures
    assert "responses.csv and inbox/assessments/quiz/responses_late.csv" in quiz
    assert "typos.csv: 1 of 1 rows are bad" in practice
    assert site.query(scores) == [("mock", 30), ("quiz", 60)]


def test_thirty_real_sheets_get_their_official_scores(site, shared_data):
    def rows(path):
        return list(csv.DictReader(path.read_text("latin-1").splitlines(), delimiter=";"))

    item_file = shared_data / "enem" / "items" / "ITENS_PROVA_2023.csv"
    colours = {row["CO_PROVA"]: row["TX_COR"] for row in rows(item_file)}
    everyone = rows(shared_data / "enem" / "microdata" / "MICRODADOS_ENEM_2023.csv")
    pupils = [row for row in everyone if all(row[f"TP_PRESENCA_{area}"] == "1" for area in AREAS)][:30]
    lines = [
        ["student_id", "language", *(f"{name}_{area}" for area in AREAS for name in ("colour", "answers"))]
    ]
    for row in pupils:
        sheets = ((colours[row[f"CO_PROVA_{area}"]], row[f"TX_RESPOSTAS_{area}"]) for area in AREAS)
        lines.append([row["NU_INSCRICAO"], row["TP_LINGUA"], *(cell for sheet in sheets for cell in sheet)])
    site.put("enem/items.csv", item_file)
    site.put("assessments/mock/responses.csv", "".join(",".join(line) + "\n" for line in lines))
    site.put("assessments/mock/assessment.toml", "enem_year = 2023")
    assert site.run().failures == []

    scores = site.query("SELECT student_id || area, score FROM marts.student_scores")
    official = {row["NU_INSCRICAO"] + area: float(row[f"NU_NOTA_{area}"]) for row in pupils for area in AREAS}
    assert dict(scores) == pytest.approx(official, abs=0.1)
