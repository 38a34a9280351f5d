"""The night's job as an analyst would write it: `python analyst.py YEAR_FOLDER OUT_FOLDER [SAMPLE]`.

It calibrates and scores each area and lists ten items a student from their neighbours' answers. It does no
audit, checks, registry or report. With SAMPLE it calibrates on that many students, as Trilha does.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import theta
from sklearn.neighbors import NearestNeighbors

AREAS = ("CN", "CH", "LC", "MT")
NEIGHBOURS, TARGET, CHUNK = 100, 0.6, 10_000


def marked(rows: pd.DataFrame, items: pd.DataFrame, area: str) -> pd.DataFrame:
    """Right and wrong by item id, for those present at the regular sitting."""
    present = rows[rows[f"TP_PRESENCA_{area}"] == 1]
    regular = present[f"CO_PROVA_{area}"].value_counts().index[:4]
    parts = []
    for (booklet, language), group in present.groupby([f"CO_PROVA_{area}", "TP_LINGUA"]):
        if booklet in regular:
            paper = items[(booklet == items.CO_PROVA) & (items.TP_LINGUA.fillna(language) == language)]
            paper = paper.sort_values("CO_POSICAO")
            sheets = group[f"TX_RESPOSTAS_{area}"].str.replace("9", "").to_numpy("U45")
            right = sheets.view("U1").reshape(-1, 45) == paper.TX_GABARITO.to_numpy("U1")
            scored = (paper.IN_ITEM_ABAN != 1).to_numpy()
            parts.append(pd.DataFrame(right[:, scored], group.index, paper.CO_ITEM[scored], dtype="float32"))
    return pd.concat(parts)


def main(year: Path, out: Path, sample: int | None) -> None:
    columns = [f"{name}_{area}" for name in ("TP_PRESENCA", "CO_PROVA", "TX_RESPOSTAS") for area in AREAS]
    rows = pd.read_csv(
        year / "MICRODADOS_ENEM_2018.csv",
        sep=";",
        encoding="latin-1",
        usecols=["NU_INSCRICAO", "TP_LINGUA", *columns],
        index_col="NU_INSCRICAO",
    )
    items = pd.read_csv(year / "ITENS_PROVA_2018.csv", sep=";", encoding="latin-1")
    answers = {area: marked(rows, items, area) for area in AREAS}
    scores = {}
    for area, right in answers.items():
        fitted_on = right.sample(sample, random_state=0) if sample else right
        ability, _ = theta.fit(fitted_on.to_numpy(), "3PL").score(right.to_numpy())
        scores[area] = pd.Series(np.asarray(ability), right.index)
    abilities = pd.DataFrame(scores)
    abilities.to_parquet(out / "scores.parquet")

    everything = pd.concat(answers.values(), axis=1).reindex(abilities.index)
    right = everything.fillna(everything.mean()).to_numpy("float32")
    overall = abilities.mean(axis=1).to_numpy()[:, None]
    search, lists = NearestNeighbors(n_neighbors=NEIGHBOURS, n_jobs=-1).fit(overall), []
    for start in range(0, len(overall), CHUNK):
        success = (
            search.kneighbors_graph(overall[start : start + CHUNK]).astype("float32") @ right / NEIGHBOURS
        )
        lists.append(everything.columns.to_numpy()[np.argsort(abs(success - TARGET), axis=1)[:, :10]])
    recommended = {"student_id": abilities.index.repeat(10), "item_id": np.concatenate(lists).ravel()}
    pd.DataFrame(recommended).to_parquet(out / "recommendations.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else None)
