"""What a whole night flags, under default settings, of texts that no model learned from.

python -m benchmarks.screening FOLDER [--corpus seven_labels.csv boamente_pt.csv] [--keep WORKSPACE]

FOLDER holds pupil_texts_invented.csv (language, at_risk, text), essays_en.csv, essays_pt.csv and the corpora.
Of a corpus that the night learns from, only the test split is screened.
"""

import argparse
import csv
import random
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import trilha
from models.concerns.examples import LANGUAGES, PLAIN, examples
from trilha.simulate.texts import write_rows
from trilha.terminal import print_table
from warehouse.database import read_only
from warehouse.store.workspace import Workspace

BOAMENTE, ESSAYS = "boamente_pt.csv", 300
SETTINGS = '[conditions]\nrisk_labels = ["Suicidal", "1"]\n'
FIGURES = """
SELECT student_id, count(*), format('{:.1f}', 100 * avg(needs_review::INT)),
    count_if(flagged_by = 'phrase'), count_if(flagged_by = 'concern model'),
    count_if(flagged_by = 'condition model'), count_if(flagged_by = 'unread'), count_if(priority = 1),
    format('{:.1f}', 100 * count(predicted_label) / count(*)),
    format('{:.1f}', 100 * count(nullif(predicted_label, 'Normal')) / count(*))
FROM marts.condition_predictions GROUP BY 1 ORDER BY 1
"""
COLUMNS = "texts|count|% flagged|phrase|concern|condition|unread|imminent|% labelled|% not Normal"


def rows_of(file: Path) -> list[dict[str, str]]:
    with file.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def pupils_texts(folder: Path) -> Iterator[tuple[str, str]]:
    """Each text, after the name of its group."""
    for row in rows_of(folder / "pupil_texts_invented.csv"):
        yield f"short, {row['language']}, {'at risk' if row['at_risk'] == '1' else 'harmless'}", row["text"]
    chance = random.Random(0)
    for code, language in LANGUAGES.items():
        plain = [each.text for each in examples("test") if (each.genre, each.language) == (PLAIN, language)]
        yield from ((f"plain statements, {code}", text) for text in plain)
        essays = [row["text"] for row in rows_of(folder / f"essays_{code}.csv")][:ESSAYS]
        yield from ((f"essays, {code}", essay) for essay in essays)
        for at in range(2 * len(plain)):
            sentences = re.split(r"(?<=[.!?])\s+", essays[at % len(essays)])
            sentences.insert(chance.randrange(len(sentences)), f"{plain[at % len(plain)].rstrip('.')}.")
            yield f"essays with a plain statement, {code}", " ".join(sentences)


def corpus_texts(workspace: Workspace, folder: Path, corpora: list[str]) -> Iterator[tuple[str, str]]:
    if BOAMENTE not in corpora:
        posts = {row["text"]: row["label"] for row in rows_of(folder / BOAMENTE)}
        yield from ((f"all of Boamente, {label}", text) for text, label in posts.items())
    if corpora:
        with read_only(workspace.database(restricted=True)) as connection:
            test = "SELECT 'test split, ' || label, text FROM core.labelled_texts WHERE split = 'test'"
            yield from connection.sql(test).fetchall()


def measure(workspace: Workspace, folder: Path, corpora: list[str], settings: str) -> None:
    labelled = workspace.inbox / "texts/labelled"
    labelled.mkdir(parents=True, exist_ok=True)
    workspace.settings_file.write_text((SETTINGS if BOAMENTE in corpora else "[conditions]\n") + settings)
    for name in corpora:
        shutil.copyfile(folder / name, labelled / name)
    if corpora:
        print(trilha(workspace.root, "run").output)
    texts = [*pupils_texts(folder), *corpus_texts(workspace, folder, corpora)]
    rows = ((group, at, text) for at, (group, text) in enumerate(texts))
    write_rows(workspace.inbox / "texts/students/all.csv", ("student_id", "text_id", "text"), rows)
    print(trilha(workspace.root, "run").output)
    with read_only(workspace.database(restricted=True)) as connection:
        print_table(COLUMNS.split("|"), connection.sql(FIGURES).fetchall())
    with read_only(workspace.database()) as connection:
        macro_f1 = "SELECT value FROM marts.condition_metrics WHERE part = 'all' AND metric = 'macro_f1'"
        for (value,) in connection.sql(macro_f1).fetchall():
            print(f"Macro-F1 on the test split: {value:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--corpus", nargs="+", default=[])
    parser.add_argument("--setting", default="", help="a line of [conditions], such as 'seed = 1'")
    parser.add_argument("--keep", type=Path, help="a new folder for the workspace, to look at it afterwards")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(Workspace(options.keep or Path(scratch)), options.folder, options.corpus, options.setting)


if __name__ == "__main__":
    main()
