"""Reading one file of a school's test. What its cells mean is decided later, with the other files."""

import re
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from warehouse.errors import InputError
from warehouse.schema.exams.sheets import AREAS
from warehouse.sources.files import cells
from warehouse.sources.files.header import squeezed
from warehouse.sources.files.table import LINE, ROW_NAMES, InputTable

# Each column's name here, then the other titles that it goes by.
STUDENT = (
    "student_id",
    "student",
    "id_aluno",
    "aluno_id",
    "matricula",
    "nu_inscricao",
    "user_id",
    "pupil_id",
)
ITEM = ("item_id", "item", "question_id", "question", "questao", "id_item", "id_questao")
ANSWER = ("answer", "response", "resposta", "chosen", "option", "alternativa")
CORRECT = ("correct", "is_correct", "acerto", "acertou", "correto")
TIME = (
    *("answered_at", "timestamp", "submitted_at", "taken_at", "taken_on", "datetime", "date"),
    *("data_hora", "data", "carimbo_de_data_hora"),
)
ATTEMPT = ("attempt", "attempt_number", "tentativa", "order", "order_id", "ordem", "sequence")
GROUPS = (
    ("sex", "gender", "sexo", "genero"),
    ("race", "raca", "cor_raca", "raca_cor", "ethnicity"),
    ("school_type", "tipo_escola", "rede"),
    ("exam_state", "state", "uf", "estado"),
    ("income", "renda"),
    ("school", "school_id", "school_name", "escola"),
    ("class", "class_id", "classroom", "turma"),
)
YEAR = ("enem_year", "nu_ano", "ano_enem")
BOOKLET = (
    "booklet",
    "colour",
    "color",
    "booklet_colour",
    "booklet_color",
    "cor",
    "caderno",
    "co_prova",
    "tx_cor",
)
LANGUAGE = ("language", "lingua", "idioma", "tp_lingua", "foreign_language", "lingua_estrangeira")
AREA = ("area", "sg_area")
SHEET = ("sheet", "answers", "responses", "respostas", "tx_respostas", "answer_string")
ITEM_COLUMNS = (
    ("answer_key", "key", "gabarito", "tx_gabarito", "correct_answer", "correct_option", "answer"),
    (*AREA, "subject", "disciplina"),
    ("skill", "habilidade", "co_habilidade", "topic"),
    (*YEAR, "source_assessment_id", "item_assessment_id", "enem", "year", "ano"),
    ("enem_item", "enem_item_id", "co_item", "source_item_id"),
    BOOKLET,
    ("number", "enem_number", "question_number", "numero", "place", "position"),
    LANGUAGE,
)
_NOT_ITEMS = re.compile(
    r"(student|full|first|last|sur)?name|nome(doaluno|completo)?|aluno|email(address)?|phone|cpf|id|index|row"
    r"|no|num|numero|age|idade|birthdate|total|sum|(total)?score|nota|pontuacao|acertos|percent|grade|serie"
    r"|year|ano|teacher|professor|notes|comments?|obs|observacoes"
)
_KEY_ROWS = ("key", "answerkey", "gabarito")
_SUMMARY_ROWS = ("total", "totals", "totais", "sum", "soma", "mean", "average", "media")


@dataclass
class Shape:
    """What a responses file holds, besides its rows."""

    titles: list[str] = field(default_factory=list)  # of a wide file's columns `cell_0`, `cell_1`, ...
    key_row: list[str | None] = field(default_factory=list)
    free_text: list[str] = field(default_factory=list)  # titles of columns that were not stored
    unclear_dates: tuple[str, str] | None = None  # cause and next step, should the dates turn out to matter


def is_item_list(table: InputTable, file_name: str) -> bool:
    """Its header tells. The name only chooses which missing column to complain of."""
    if table.find(*STUDENT):
        return False
    has_items = bool(table.find(*ITEM, "co_item"))
    if has_items == file_name.startswith("responses") and file_name.startswith(("responses", "items")):
        table.require("student_id" if has_items else "item_id")
    return has_items


def read_items(table: InputTable) -> list[dict[str, Any]]:
    """One dict for each item, in the file's order, without its empty cells."""
    found = _found(table, ITEM_COLUMNS) | {"item_id": table.require(*ITEM, "co_item")}
    parameters = {name: table.find(name) for name in "abc"}
    # Columns A to E hold the options' wording, not a curve.
    curve = {} if table.find("d") or not parameters["b"] else {n: c for n, c in parameters.items() if c}
    rows = table.read([*found.values(), *curve.values()])
    rows = with_ids(table, rows, found["item_id"], "item_id")
    role = cells.each_distinct(rows[found["item_id"]], _role_of_row, pa.string())
    rows = table.keep(rows, pc.is_null(role), "a total, not an item", expected=True)
    columns = {name: _unless_missing(cells.ids(rows[column])) for name, column in found.items()}
    columns |= {"item_id": rows[found["item_id"]]}
    columns |= {name: cells.numbers(table, rows, column) for name, column in curve.items()}
    items: dict[str, dict[str, Any]] = {}
    for line, row in zip(rows[LINE].to_pylist(), pa.table(columns).to_pylist(), strict=True):
        item = {name: value for name, value in row.items() if value is not None}
        if item.get("a", 1) <= 0 or not 0 <= item.get("c", 0) < 1:
            raise InputError(
                table.name, f"line {line} is no item curve.", "Give a above 0, and c from 0 to 1."
            )
        if item["item_id"] not in items:
            items[item["item_id"]] = item
        elif items[item["item_id"]] == item:
            table.reject([line], "repeats an earlier row", expected=True)
        else:
            cause = f"line {line} describes item {item['item_id']} again, differently."
            raise InputError(table.name, cause, "Keep one row for each item.")
    return list(items.values())


def read_responses(table: InputTable) -> tuple[pa.Table, Shape]:
    """One row for each of the file's, as text but for `time` and `attempt`. Names are left out."""
    student = table.find(*STUDENT, "id", "aluno") or (ROW_NAMES if table.has_row_names else None)
    student = student or table.require("student_id")
    found = _found(table, (*GROUPS, YEAR, BOOKLET, LANGUAGE, AREA, TIME, ATTEMPT))
    for area in map(str.lower, AREAS):
        found |= _found(table, [[f"{name}_{area}" for name in names] for names in (BOOKLET, SHEET)])
        found |= _found(table, [[f"sheet_{area}", *(f"{area}_{name}" for name in SHEET)]])
    if table.find(*ITEM) and not table.find(*ANSWER, *CORRECT, "score"):
        table.require("correct", "answer")
    if table.find(*ITEM):
        found |= _found(table, (ITEM, ANSWER, (*CORRECT, "score")))
    else:
        found |= _found(table, [(*SHEET, "answer", "resposta")])
    is_wide = not any(name.startswith(("item_id", "sheet")) for name in found)
    if is_wide and table.find(*CORRECT) and len(table.columns) - len(found) <= 3:
        table.require("item_id")
    others = [name for name in table.columns if name not in (student, *found.values())] if is_wide else []
    others = [name for name in others if not _NOT_ITEMS.fullmatch(name.replace("_", ""))]

    rows = table.read([student, *found.values(), *others])
    rows, shape = with_ids(table, rows, student, "student_id"), Shape()
    key_rows = rows.slice(0, 0)
    if "item_id" in found:
        rows = with_ids(table, rows, found["item_id"], "item_id")
    else:
        role = cells.each_distinct(rows[student], _role_of_row, pa.string())
        key_rows = rows.filter(pc.equal(role, "key")) if is_wide else key_rows
        rows = table.keep(rows, pc.is_null(role), "a key or a total, not a student", expected=True)

    columns = {"student_id": rows[student], LINE: rows[LINE]}
    columns |= {name: rows[column] for name, column in found.items()}
    if columns.pop(TIME[0], None) is not None:
        try:
            columns["time"] = cells.timestamps(table, rows, found[TIME[0]])
        except InputError as refusal:
            shape.unclear_dates = (refusal.cause, refusal.next_step)
    if "attempt" in columns:
        columns["attempt"] = cells.integers(columns["attempt"])
    for name in others:
        if name.upper() in AREAS and (pc.mean(pc.utf8_length(rows[name])).as_py() or 0) > 20:
            columns[f"sheet_{name}"] = rows[name]
        elif _is_free_text(rows[name]):
            shape.free_text.append(table.titles[name])
        else:
            columns[f"cell_{len(shape.titles)}"] = rows[name]
            shape.titles.append(table.titles[name])
            shape.key_row.append(key_rows[name][0].as_py() if key_rows.num_rows == 1 else None)
    return pa.table(columns), shape


def with_ids(table: InputTable, rows: pa.Table, column: str, shown: str) -> pa.Table:
    """The rows that have an id in this column, with the ids made exact."""
    rows = table.keep(rows, pc.is_valid(rows[column]), f"no {shown}")
    rows = rows.set_column(rows.column_names.index(column), column, cells.ids(rows[column]))
    return table.keep(
        rows, pc.is_valid(rows[column]), f"a spreadsheet has rounded the {shown}, as in 1.8E+11"
    )


def _found(table: InputTable, columns: Any) -> dict[str, str]:
    return {names[0]: column for names in columns if (column := table.find(*names))}


def _role_of_row(student_id: str) -> str | None:
    name = squeezed(student_id) if student_id[-1].isalpha() else ""
    return "key" if name in _KEY_ROWS else "summary" if name in _SUMMARY_ROWS else None


def _unless_missing(column: pa.Array) -> pa.Array:
    return pc.if_else(cells.missing(column), None, column)


def _is_free_text(column: pa.ChunkedArray) -> bool:
    """Answers repeat from student to student. Names, addresses and remarks do not."""
    distinct = pc.unique(column).drop_null()
    is_long = (pc.mean(pc.utf8_length(distinct)).as_py() or 0) > 5
    return is_long and len(distinct) > max(8, (len(column) - column.null_count) / 2)
