"""Any input gives rows or an InputError, and the rows are those that the standard library's reader finds."""

import csv
import gzip
import io
import random
import zipfile
from contextlib import suppress

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from warehouse.errors import InputError
from warehouse.sources.files import cells, delimited
from warehouse.sources.files.table import LINE, open_table

seeded = settings(
    max_examples=250, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
PIECES = [*'a1é,,,;""\n\n\r \t.-/:', "\r\n", "2024", "NA", "\0"]


def read_all(path):
    table = open_table(path, "file")
    rows = table.read()
    account = table.account(rows.num_rows, bad_share=1)
    assert account.read == rows.num_rows + account.quarantine.num_rows
    for name in table.columns:
        for parser in (cells.integers, cells.booleans, cells.labels, cells.ids, cells.missing):
            assert len(parser(rows[name])) == rows.num_rows
        for parser in (cells.numbers, cells.timestamps):
            with suppress(InputError):
                assert len(parser(table, rows, name)) == rows.num_rows


@seeded
@given(
    content=st.binary(max_size=80)
    | st.lists(st.sampled_from(PIECES), max_size=60).map("".join).map(str.encode)
)
def test_any_bytes(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with suppress(InputError):
        read_all(tmp_path / "file")


@seeded
@given(
    body=st.lists(st.sampled_from([*'ab,,""\n\n', "\r\n", "\r"]), max_size=60).map("".join),
    chunk=st.integers(24, 80),
)
def test_rows_and_lines_agree_with_the_standard_reader(tmp_path, monkeypatch, body, chunk):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", chunk)
    content = f"sep=,\nid,name\n{body}\n"
    (tmp_path / "file").write_bytes(content.encode())
    reader, expected, line = csv.reader(io.StringIO(content, newline="")), [], 1
    for row in reader:
        texts = [cell.replace("\r\n", "\n").replace("\r", "\n").strip() or None for cell in row]
        if line > 2 and len(row) == 2 and any(set(text or "") - set(',"\n') for text in texts):
            expected.append({"id": texts[0], "name": texts[1], LINE: line})
        line = reader.line_num + 1
    with suppress(InputError):
        found = open_table(tmp_path / "file", "file", expect=["id"]).read().to_pylist()
        assert [row for row in found if row in expected] == expected
        assert len({row[LINE] for row in found}) == len(found)


def samples():
    rows = {"id": ["007", "8"], "score": [1.5, None], "note": ["a,b", "é"]}
    columnar, sheet, book = io.BytesIO(), io.BytesIO(), openpyxl.Workbook()
    pq.write_table(pa.table(rows), columnar)
    for row in (list(rows), *zip(*rows.values(), strict=True)):
        book.active.append(row)
    book.save(sheet)
    text = 'id;score;note\n007;1,5;"a;b"\n8;;é\n'
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.csv"), text, zipfile.ZIP_DEFLATED)
    json_lines = b'{"id": "007", "score": 1.5}\n{"id": 8, "note": ["a"]}\n'
    return (
        columnar.getvalue(),
        sheet.getvalue(),
        packed.getvalue(),
        gzip.compress(text.encode(), mtime=0),
        text.encode("utf-16"),
        json_lines,
    )


@pytest.mark.parametrize("kind", range(6))
def test_damaged_files(tmp_path, kind):
    rng, whole, refused = random.Random(kind), samples()[kind], 0
    for _ in range(120):
        content = bytearray(whole[: rng.randrange(1, len(whole))] if rng.random() < 0.2 else whole)
        content[rng.randrange(len(content))] = rng.randrange(256)
        (tmp_path / "file").write_bytes(content)
        try:
            read_all(tmp_path / "file")
        except InputError:
            refused += 1
    assert refused
