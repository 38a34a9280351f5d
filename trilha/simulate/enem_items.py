"""Invented ENEM item files, in INEP's layout and with curves like INEP's."""

from pathlib import Path

import numpy as np

from warehouse.schema.exams.sheets import AREAS, PLACES
from warehouse.sources.enem.layout import BOOKLET_CODES, REGULAR_FROM

HEADER = (
    "CO_POSICAO;SG_AREA;CO_ITEM;TX_GABARITO;CO_HABILIDADE;IN_ITEM_ABAN;TX_MOTIVO_ABAN;"
    "NU_PARAM_A;NU_PARAM_B;NU_PARAM_C;TX_COR;CO_PROVA;TP_LINGUA;IN_ITEM_ADAPTADO"
)
COLOURS = ("Azul", "Amarela", "Rosa", "Cinza")
FIRST_POSITION = {"LC": 1, "CH": 46, "CN": 91, "MT": 136}
MEAN_DIFFICULTY = {"CN": 1.4, "CH": 1.1, "LC": 0.8, "MT": 1.9}
SKILLS = 30


def write_item_file(folder: Path, year: int = 2018, seed: int = 0) -> Path:
    """A regular sitting in four colours, with one annulled item, and a reapplication in one."""
    rng = np.random.default_rng([seed, year])
    last = max(BOOKLET_CODES)
    first_code = REGULAR_FROM.get(year, BOOKLET_CODES[last].stop + 100 * (year - last))
    lines, next_id = [HEADER], 900_000 + 1000 * (year % 100)
    for sitting, colours in enumerate((COLOURS, COLOURS[:1])):
        for number, area in enumerate(AREAS):
            # Five English items and five Spanish ones share LC's first five places.
            languages = ["0"] * 5 + ["1"] * 5 if area == "LC" else []
            items = _items(
                rng,
                area,
                range(next_id, next_id + PLACES + len(languages) // 2),
                sitting == 0 and area == "MT",
            )
            next_id += len(items)
            for shade, colour in enumerate(colours):
                code = first_code + 16 * sitting + len(colours) * number + shade
                rows = [
                    (place, items[start + item], languages[start] if start < len(languages) else "")
                    for start, places in _sections(bool(languages))
                    for place, item in zip(places, rng.permutation(len(places)), strict=True)
                ]
                lines += [
                    f"{FIRST_POSITION[area] + place};{area};{item};{colour};{code};{language};0"
                    for place, item, language in rows
                ]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"ITENS_PROVA_{year}.csv"
    path.write_text("\n".join(lines) + "\n", encoding="latin-1")
    return path


def _sections(has_languages: bool) -> list[tuple[int, range]]:
    """Each run of items that booklets shuffle among itself: its first item, and its places."""
    return [(0, range(5)), (5, range(5)), (10, range(5, PLACES))] if has_languages else [(0, range(PLACES))]


def _items(rng: np.random.Generator, area: str, ids: range, annul_last: bool) -> list[str]:
    """The cells from CO_ITEM to NU_PARAM_C."""
    a = rng.lognormal(np.log(2.1), 0.35, len(ids))
    b = rng.normal(MEAN_DIFFICULTY[area], 0.85, len(ids))
    c = rng.beta(6, 29, len(ids))
    keys, skills = rng.choice(list("ABCDE"), len(ids)), rng.permutation(len(ids)) % SKILLS + 1
    items = [f"{id_};{keys[i]};{skills[i]};0;;{a[i]:.5f};{b[i]:.5f};{c[i]:.5f}" for i, id_ in enumerate(ids)]
    if annul_last:
        items[-1] = f"{ids[-1]};X;{skills[-1]};1;Anulação simulada;;;"
    return items
