"""What is passed over in a download and what is refused, alike in a zip and unpacked."""

import io
import zipfile

import openpyxl
import pytest

from warehouse.errors import InputError
from warehouse.sources.enem.recognition import look
from warehouse.sources.inbox import InboxFile

ITEMS = b"CO_POSICAO;SG_AREA;CO_ITEM;CO_PROVA\n1;MT;7;1471\n"
ROWS = b"NU_SEQUENCIAL;CO_PROVA_MT;TX_RESPOSTAS_MT\n1;%b;ABC\n"
PAPER = (
    'Questão 7.\r\n"A maré subiu, e a canoa, enfim, partiu.\r\na. dois; b. três\r\n'.encode("latin-1") * 40
)
SCRIPT = b"INPUT\nNU_INSCRICAO\nTX_RESPOSTAS_CN\n;\n"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:77\nsize 1234\n"


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.fixture
def unpacked(tmp_path):
    def found_in(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return look(InboxFile(path, f"inbox/enem/{name}", "", (len(content), 0, 0, 0), ""))

    return found_in


@pytest.fixture(params=["unpacked", "zipped"])
def found_in(request, unpacked):
    def zipped(name, content):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("DADOS/A.csv", ITEMS)
            archive.writestr(name, content)
        return [each for each in unpacked("year.zip", packed.getvalue()) if each["member"] == name]

    return zipped if request.param == "zipped" else unpacked


DOCUMENTATION = {
    "PROVAS E GABARITOS/LARANJA_DOSVOX_MT.txt": PAPER,
    "PROVAS e GABARITOS/respostas.txt": b"1;A\n2;B\n",
    "PROVAS E GABARITOS/not fetched.txt": POINTER,
    "CADERNOS/lido em voz alta.txt": PAPER,
    "DICIONÁRIO/Variáveis.xlsx": workbook(["Nome", "Tipo"], ["TX_RESPOSTAS_CN", "Texto"]),
    "Microdados_Dicionario.xlsx": workbook(["NU_INSCRICAO", "Texto"]),
    "INPUTS/INPUT_SAS_RESULTADOS_2031.sas": SCRIPT,
    "INPUTS/INPUT_STATA_RESULTADOS_2031.do": SCRIPT,
}
BAD_DATA = {
    "DADOS/RESULTADOS_2031.csv": (b"1;2031;ABC\n2;2031;CDE\n", "neither"),
    "DADOS/ITENS_PROVA_2031.csv": (b"", "empty"),
    "DADOS/MICRODADOS_ENEM_2015.csv": (POINTER, "download is incomplete"),
    "DADOS_ENEM_2012.txt": (b"Access to this page was denied", "neither"),
    "PROVAS E GABARITOS/rows.csv": (PAPER.replace(b'"', b""), "neither"),
    "inputs/marks.txt": (b"name\tmark\nAna Lima\t7\nRui Reis\t9\n", "neither"),
    "marks.xlsx": (workbook(["name", "mark"], ["Ana", 7]), "neither"),
}


@pytest.mark.parametrize("name", DOCUMENTATION)
def test_documentation_is_passed_over(found_in, name):
    assert found_in(name, DOCUMENTATION[name]) == []


@pytest.mark.parametrize("name", BAD_DATA)
def test_what_is_meant_as_data_is_refused_by_name(found_in, name):
    content, cause = BAD_DATA[name]
    with pytest.raises(InputError, match=cause) as refused:
        found_in(name, content)
    assert refused.value.where.endswith(name)


def test_a_pointer_named_as_a_zip_is_an_incomplete_download(unpacked):
    with pytest.raises(InputError, match="download is incomplete"):
        unpacked("microdados_enem_2025.zip", POINTER)


@pytest.mark.parametrize(
    ("name", "code", "years"),
    [
        ("inputs/Pará 2019.txt", b"1607", [2025]),
        ("train_2016.csv", b"9f3c", [2016]),
        ("train.csv", b"9f3c", []),
    ],
)
def test_rows_without_a_year_are_dated_by_their_codes_and_then_by_name(found_in, name, code, years):
    assert [each["years"] for each in found_in(name, ROWS % code)] == [years]
