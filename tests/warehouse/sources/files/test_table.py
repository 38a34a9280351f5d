import csv
import gzip
import io
import json
import zipfile
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from warehouse.errors import InputError
from warehouse.sources.files import delimited, limits
from warehouse.sources.files.source import members
from warehouse.sources.files.table import LINE, ROW_NAMES, open_table, sheets

HEADER = ["student_id", "town", "note"]
ROWS = [["007", "São João", 'said “yes”, "no"; both'], ["12", "Belém", "two\nlines"], ["A-3", None, "x"]]


def text(rows=(HEADER, *ROWS), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return buffer.getvalue()


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**pages):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, rows in pages.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def open_document(rows):
    def cell(value):
        lines = "".join(f"<text:p>{line}</text:p>" for line in (value or "").split("\n"))
        return f'<table:table-cell office:value-type="string">{lines}</table:table-cell>'

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    content = f'<office:document><table:table table:name="a">{body}</table:table></office:document>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped(**{"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def parquet(**columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer)
    return buffer.getvalue()


@pytest.fixture
def table(tmp_path):
    def opened(content, **options):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(tmp_path / "file", "inbox/file", **options)

    return opened


def values(table, columns=None):
    return [list(row.values()) for row in table.read(columns).drop_columns(LINE).to_pylist()]


SAVED = {
    "clean": text(),
    "semicolons": text(delimiter=";"),
    "tabs": text(delimiter="\t"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "windows": text(delimiter=";").replace("\n", "\r\n").encode("cp1252"),
    "old mac": text().replace("\n", "\r"),
    "bom": text().encode("utf-8-sig"),
    "utf-16": text(delimiter="\t").encode("utf-16"),
    "utf-16 without a bom": text().encode("utf-16-le"),
    "utf-16 big-endian": text().encode("utf-16-be"),
    "mixed encodings": text([HEADER, ROWS[0]]).encode("cp1252") + text(ROWS[1:]).encode(),
    "no last line end": text().rstrip(),
    "sep line": "sep=;\n" + text(delimiter=";"),
    "title": "Results, first term\n\n" + text(),
    "padded title": text([["Results", "", ""], ["Exported", "today", ""], ["", "", ""], HEADER, *ROWS]),
    "header as words": text([[" Student ID", "TOWN ", "Note"], *ROWS]),
    "empty rows": text([HEADER, [], ROWS[0], ["", "", ""], ROWS[1], [" "], ROWS[2], ["", ""], []]),
    "index column": text([["", *HEADER], *([at, *row] for at, row in enumerate(ROWS))]),
    "row numbers without a title": text([HEADER, *([at, *row] for at, row in enumerate(ROWS, 1))]),
    "trailing separators": text([HEADER, *([*row, ""] for row in ROWS)]),
    "typed with spaces": "\n".join(", ".join(text([[c]]).strip() for c in row) for row in (HEADER, *ROWS)),
    "gzip": gzip.compress(text().encode()),
    "zip": zipped(**{"data/a.csv": text(), "__MACOSX/._a.csv": "x", "about.pdf": "x"}),
    "xlsx": workbook(
        notes=[["Read me"]], data=[["Results"], [], HEADER, ROWS[0], [12, *ROWS[1][1:]], ROWS[2]]
    ),
    "ods": open_document([HEADER, *ROWS]),
    "parquet": parquet(**dict(zip(HEADER, zip(*ROWS, strict=True), strict=True))),
    "json lines": "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS),
}


@pytest.mark.parametrize("expect", [(), ["student_id"]])
@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_rows(table, way, expect):
    opened = table(SAVED[way], expect=expect)
    assert opened.columns == HEADER
    assert values(opened) == ROWS
    assert opened.account(loaded=3).read == 3


@pytest.mark.parametrize("chunk", [40, 2**20])
def test_lines_are_those_of_the_file(table, monkeypatch, chunk):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", chunk)
    opened = table(
        'Title\n\nid,note\n1,"a\nb\nc"\n\n2,5" tall\n3\n4,x,y\nid,note\n5,"say ""hi"""\n' + "6,x\n" * 9
    )
    rows = opened.read()
    assert rows[LINE].to_pylist()[:4] == [4, 8, 12, 13]
    assert rows["note"].to_pylist()[:3] == ["a\nb\nc", '5" tall', 'say "hi"']
    assert opened.account(rows.num_rows, bad_share=0.2).quarantine.to_pylist() == [
        {"line": 9, "reason": "fewer cells than the header's 2"},
        {"line": 10, "reason": "more cells than the header's 2"},
        {"line": 11, "reason": "repeats the header"},
    ]


def test_a_row_is_a_row_though_the_wanted_cells_are_empty(table):
    assert values(table("a,b\n,1\n,\n2,2\n"), ["a"]) == [[None], ["2"]]


def test_typed_numbers_and_dates_keep_their_digits(table):
    assert values(table(parquet(id=[180007186625.0, None, 1.5]))) == [["180007186625"], [None], ["1.5"]]
    assert values(table('{"id": 12345678901234567890}\n{"id": 1, "late": true}\n')) == [
        ["12345678901234567890", None],
        ["1", "true"],
    ]
    cells = [["id", "at"], [180007186625, datetime(2024, 2, 1, 9, 30)]]
    assert values(table(workbook(data=cells))) == [["180007186625", "2024-02-01 09:30:00"]]


def test_merged_cells_and_a_stray_far_cell(table):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["class", "id"], ["9A", 1], [None, 2]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(saved)
    assert values(table(saved.getvalue())) == [["9A", "1"], ["9A", "2"]]
    book.active["XFD9000"] = "x"
    book.save(saved := io.BytesIO())
    with pytest.raises(InputError, match="reaches cell XFD9000"):
        table(saved.getvalue())


SECRET = "a private sentence"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'7' * 64}\nsize 1234\n"
BROKEN = {
    "cut mid-row": (f"id,text,label\n1,{SECRET},x\n2,{SECRET}", "middle of line 3"),
    "cut in a quote": (f'id,text\n1,x\n2,"{SECRET}', "quote opened on line 3"),
    "quote closed by a later row": (f'id,text\n1,"{SECRET}\n2,x\n3,"{SECRET}"\n', "quote opened on line 2"),
    "cut json": (f'{{"id": 1}}\n{{"id": 2, "text": "{SECRET}', "middle of line 2"),
    "cut zip": (SAVED["zip"][:-30], "corrupt"),
    "damaged zip": (SAVED["zip"][:50] + b"\0\0\0\0" + SAVED["zip"][54:], "corrupt"),
    "cut gzip": (SAVED["gzip"][:-9], "corrupt"),
    "cut workbook": (SAVED["xlsx"][:2000], "corrupt"),
    "cut parquet": (SAVED["parquet"][:-9], "corrupt"),
    "cut utf-16": (SAVED["utf-16"][:-1], "cut short"),
    "lfs pointer": (POINTER, "download is incomplete"),
    "zipped lfs pointer": (zipped(**{"a.csv": POINTER}), "download is incomplete"),
    "empty": ("\n\n", "empty"),
    "pdf": (b"%PDF-1.7", "not a table"),
    "doubled column": ("id,text,Text\n1,a,b\n", "text appears twice"),
    "two tables in a zip": (zipped(**{"a.csv": text(), "b.csv": text()}), "holds 2 tables"),
    "two sheets": (workbook(a=[HEADER, *ROWS], b=[HEADER, *ROWS]), "2 sheets hold a table"),
    "long row": ("id,text\n1," + "x" * 5 * 2**20 + "\n", "line 2 is longer than"),
    "many columns": (",".join(f"c{n}" for n in range(20_001)), "more than 20,000 columns"),
}


@pytest.mark.parametrize("way", BROKEN)
def test_a_broken_file_is_refused_by_name_and_without_its_text(table, way):
    content, cause = BROKEN[way]
    with pytest.raises(InputError, match=cause) as refused:
        table(content).read()
    assert str(refused.value).startswith("inbox/file")
    assert SECRET not in str(refused.value)


def test_a_missing_column_suggests_the_near_one_and_quotes_no_cell(table):
    with pytest.raises(InputError, match="If Studnet_id is that column"):
        table("Studnet_id,x\n1,2\n").require("student_id")
    with pytest.raises(InputError, match="no column text") as refused:
        table(f"{SECRET},x\nmore,y\n").require("text")
    assert SECRET not in str(refused.value)
    assert table("StudentID,x\n1,2\n").find("pupil", "student_id") == "studentid"


def test_limits_on_rows_and_unpacked_size(table, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 2)
    with pytest.raises(InputError, match="more than 2 rows"):
        table(text()).read()
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 50)
    for way in ("zip", "gzip"):
        with pytest.raises(InputError, match="once unpacked"):
            table(SAVED[way]).read()


def test_the_account_must_balance_and_bad_rows_are_limited(table):
    opened = table("id\n" + "".join(f"{n}\n" for n in range(100)))
    rows = opened.read()
    opened.reject(rows[LINE][:50], "absent", expected=True)
    opened.reject(rows[LINE][45:55], "odd")
    assert opened.account(loaded=45).bad == 5
    with pytest.raises(RuntimeError, match="100 rows were read"):
        opened.account(loaded=44)
    opened.reject([101], "odd")
    with pytest.raises(InputError, match=r"6 of 100 rows are bad.*odd \(6, first on line 52\)"):
        opened.account(loaded=44)


def test_members_sheets_row_names_and_padding(table, tmp_path):
    opened = table(zipped(**{"a.csv": text(), "b.txt": "x\n1\n"}), member="b.txt")
    assert members(tmp_path / "file", "file") == ["a.csv", "b.txt"]
    assert (opened.name, values(opened)) == ("inbox/file/b.txt", [["1"]])
    assert values(table(workbook(a=[["x"], [1]], b=[["x"], [2]]), sheet="b")) == [["2"]]
    assert sheets(tmp_path / "file", "file") == ["a", "b"]
    triangle = table(",a,b\na,1\nb,3,1", pad=True)
    assert values(triangle, [ROW_NAMES, "a", "b"]) == [["a", "1", None], ["b", "3", "1"]]
