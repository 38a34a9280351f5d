"""However ENEM's files are damaged, they give tables or an InputError, and no row goes missing."""

import random

import pytest

from tasks.exams.load_enem import score_as_inep
from trilha.simulate.enem import simulate_enem
from warehouse.database import connect
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.sources.enem import recognition
from warehouse.sources.enem.assembly import assemble_year
from warehouse.sources.enem.booklets import Papers
from warehouse.sources.enem.item_file import read_item_file
from warehouse.sources.enem.loaded import RowsFile
from warehouse.sources.enem.microdata import MicrodataLoader
from warehouse.sources.inbox import InboxFile
from warehouse.store.outputs import Draft
from warehouse.store.views import query

CELLS = (
    "",
    " ",
    ".",
    "NA",
    "0",
    "1",
    "2",
    "-1",
    "1.5",
    "1,5",
    "9" * 18,
    "9" * 45,
    "1e400",
    "é" * 45,
    "X",
    "LC",
    '"',
    "'",
    "A" * 50,
    "447",
    "2019",
)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return [path.read_text("latin-1") for path in simulate_enem(tmp_path_factory.mktemp("clean"), 150)]


def damaged(text, rng):
    rows = [line.split(";") for line in text.splitlines()]
    for _ in range(rng.randrange(4)):
        row, column, cell = rng.choice(rows[1:]), rng.randrange(min(45, len(rows[0]))), rng.choice(CELLS)
        match rng.randrange(8):
            case 0:
                rows = [each[:column] + each[column + 1 :] for each in rows]
            case 1 | 2:
                rows[1:] = [[*each[:column], cell, *each[column + 1 :]] for each in rows[1:]]
            case 3:
                rows.append(list(row))
            case 4:
                del row[column:]
            case _:
                row[column : column + 1] = [cell]
    text = "".join(";".join(row) + "\n" for row in rows)
    return text[: rng.randrange(len(text))] if rng.random() < 0.1 else text


def load(folder, texts):
    files = []
    for name, text in zip(("rows.csv", "items.csv"), texts, strict=True):
        files.append(
            InboxFile(folder / name, name, "", ((folder / name).write_text(text, "latin-1"), 0, 0, 0), "")
        )
        recognition.look(files[-1])
    printed, items = read_item_file(recognition.open_file(files[1]))
    assert items.read == len(printed) + len(items.quarantine)
    papers = Papers(printed)
    papers.require_whole("items.csv")

    loading, assembling = (Draft(folder / name) for name in ("load-0", "assemble-0"))
    loader = MicrodataLoader(recognition.open_file(files[0]), 2018, lambda: [2018])
    account, facts = loader.load(loading.path)
    file = RowsFile(
        "rows.csv", loading.commit().path, account.read, account.loaded, account.bad, facts["columns"]
    )
    assemble_year(assembling, 2018, 1, papers, [file], score_as_inep)
    return assembling.commit(), account.read - len(account.quarantine) - sum(map(len, file.set_aside))


def test_damage_gives_tables_or_a_refusal(clean, tmp_path):
    counts = "SELECT count(DISTINCT student_id), (SELECT count(*) FROM core.responses) FROM core.students"
    refused = []
    for seed in range(40):
        rng, folder = random.Random(seed), tmp_path / str(seed)
        folder.mkdir()
        try:
            output, kept = load(
                folder, [damaged(text, rng) if rng.random() < 0.7 else text for text in clean]
            )
        except InputError as refusal:
            refused.append(refusal.where)
            continue
        assessment = Assessment(output.path)
        blocks = [block for shard in assessment.shards for block in assessment.blocks(shard, chosen=True)]
        answers = sum((block.chosen >= 0).sum() for block in blocks)
        assert query(connect(), counts, [output]).fetchall() == [(kept, answers)], seed
    assert set(refused) == {"rows.csv", "items.csv"}
    assert len(refused) < 30
