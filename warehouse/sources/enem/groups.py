"""What the group codes mean in each year.

The meanings come from INEP's dictionaries and input scripts. Any other code stays raw.
"""

from collections.abc import Mapping

from warehouse.sources.files.cells import integer, is_missing
from warehouse.sources.files.table import InputTable

_RACE = {
    "0": "not declared",
    "1": "white",
    "2": "black",
    "3": "brown",
    "4": "asian",
    "5": "indigenous",
    "6": "not known",
}
_ADMINISTRATION = {"1": "public", "2": "public", "3": "public", "4": "private"}
_SCHOOL_TYPE = {
    **{year: {"1": "public", "2": "private"} for year in range(2012, 2015)},
    **{
        year: {"1": "not answered", "2": "public", "3": "private", "4": "abroad"}
        for year in range(2015, 2024)
    },
    # Code 3 stays raw: INEP calls it abroad, yet in the data it goes with municipal schools.
    2018: {"1": "not answered", "2": "public", "4": "private"},
}
_WAGES = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 20)
_INCOME = {
    "A": "A: no income",
    "B": "B: up to 1 minimum wage",
    **{
        band: f"{band}: {low} to {high} minimum wages"
        for band, low, high in zip("CDEFGHIJKLMNOP", _WAGES[:-1], _WAGES[1:], strict=True)
    },
    "Q": "Q: over 20 minimum wages",
}


def group_columns(table: InputTable, year: int) -> dict[str, tuple[str, Mapping[str, str]]]:
    """For each group that the file has: its column, and the labels of that column's codes."""
    sexes = {"F": "female", "M": "male"} | ({"0": "male", "1": "female"} if year == 2012 else {})
    school_type = [("TP_DEPENDENCIA_ADM_ESC", _ADMINISTRATION), ("ID_DEPENDENCIA_ADM", _ADMINISTRATION)]
    school_type.insert(0 if year in _SCHOOL_TYPE else 2, ("TP_ESCOLA", _SCHOOL_TYPE.get(year, {})))
    income = [("Q003", _INCOME)] if year == 2014 else [("Q006", _INCOME)] if 2015 <= year <= 2023 else []
    candidates: dict[str, list[tuple[str, Mapping[str, str]]]] = {
        "sex": [("TP_SEXO", sexes)],
        "race": [("TP_COR_RACA", _RACE)],
        "school_type": list(school_type),
        "exam_state": [(name, {}) for name in ("SG_UF_PROVA", "UF_PROVA", "UF_CIDADE_PROVA")],
        "income": [("Q007", {})] if year >= 2024 else list(income),
        "school": [(name, {}) for name in ("CO_ESCOLA", "COD_ESCOLA", "PK_COD_ENTIDADE")],
    }
    found = {
        group: [(column, labels) for name, labels in choices if (column := table.find(name))]
        for group, choices in candidates.items()
    }
    return {group: choices[0] for group, choices in found.items() if choices}


def label(text: str, labels: Mapping[str, str]) -> str | None:
    if is_missing(text) or text == ".":
        return None
    number = integer(text)
    code = str(number) if number is not None else text.upper() if len(text) <= 2 else text
    return labels.get(code, code)
