"""From the files in `inbox/enem/` to one checked Assessment for each year."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from expectations.exams import ANSWER_SHEETS, ITEM_PARAMETERS
from tasks.build import Build, Scope
from tasks.sources import load_sources, quarantine
from tasks.steps import Work, step
from tasks.validate import validate
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.sources.enem import recognition
from warehouse.sources.enem.assembly import assemble_year
from warehouse.sources.enem.booklets import Papers
from warehouse.sources.enem.item_file import read_item_file, read_printed, save_printed
from warehouse.sources.enem.layout import WHERE_TO_PUT, dataset_name
from warehouse.sources.enem.loaded import LoadedFile
from warehouse.sources.enem.recognition import ITEMS, NO_ANSWERS, ROWS
from warehouse.sources.inbox import InboxFile
from warehouse.store.manifest import Source
from warehouse.store.outputs import Facts, Output

_INEP_NAME = re.compile(
    r"inbox/enem/(?:.*/)?(?:microdados_enem|itens_prova|resultados)_(20\d\d)[^/]*\.(?:csv|zip|gz)$",
    re.IGNORECASE,
)


def enem_files(build: Build) -> dict[str, list[InboxFile]]:
    """The item files and student rows of each year, by dataset. A file of no year is refused."""
    tables = [
        (file.inside(found["member"]), found)
        for file in build.inbox("enem")
        for found in build.recognise(file, recognition.look) or ()
    ]
    sat: dict[int, set[int]] = {}
    for _, found in tables:
        for year in found["years"] if found["kind"] == ROWS else ():
            sat.setdefault(year, set()).update(found["booklets"])

    files: dict[str, list[InboxFile]] = {}
    for file, found in tables:
        if found["kind"] == NO_ANSWERS:
            _require_answers(build, file, found["years"], [dataset_name(year) for year in sat])
            continue
        years = (
            found["years"]
            if found["kind"] == ROWS
            else recognition.years_of_items(file.name, found["booklets"], sat)
        )
        for year in years:
            files.setdefault(dataset_name(year), []).append(file)
        if not years:
            step = (
                "Name it ITENS_PROVA_<year>.csv."
                if found["kind"] == ITEMS
                else "Copy the whole file again, with NU_ANO."
            )
            build.refuse(
                InputError(file.name, "none of its rows shows it to be of a year from 2009 on.", step)
            )
    return files


def hold_back_damaged(build: Build, years: list[Scope]) -> None:
    """A file too damaged to show its year fails the year that its name points to."""
    for refusal in list(build.refusals):
        named = _INEP_NAME.match(refusal.where)
        theirs = [
            scope
            for scope in years
            if (named and scope.dataset == dataset_name(int(named[1])))
            or any(f"{source.name}/".startswith(f"{refusal.where}/") for source in scope.sources)
        ]
        if sound := [scope for scope in theirs if not scope.failure]:
            build.refusals.remove(refusal)
            for scope in sound:
                scope.fail(refusal)


def load_enem_year(scope: Scope) -> Output:
    """The year, staged for the release. Its folder opens as an Assessment."""
    year = int(scope.dataset.rpartition("-")[2])
    sources = load_sources(scope, load_enem_file, year, roster=lambda _: scope.dataset)
    assembled = assemble_enem_year(scope, year, sources)
    validate(scope, [*(source.output for source in sources), assembled], ITEM_PARAMETERS, ANSWER_SHEETS)
    return assembled


@step(version=1)
def load_enem_file(work: Work, file: InboxFile, year: int) -> Facts:
    table = recognition.open_file(file)
    kind = recognition.kind_of(table)
    facts: Facts = {}
    if kind == ITEMS:
        printed, account = read_item_file(table)
        save_printed(printed, work.path)
    else:
        from warehouse.sources.enem.microdata import MicrodataLoader  # imports numba

        account, facts = MicrodataLoader(table, year, cache(lambda: recognition.years_in(file))).load(
            work.path
        )
        if scored := facts.pop("absent_with_score"):
            work.say(f"{scored:,} scores belong to candidates who were not present. They were left out.")
    quarantine(work, account.quarantine)
    return {"kind": kind, "rows_read": account.read, **facts}


@step(version=1)
def assemble_enem_year(work: Work, year: int, sources: Sequence[Source]) -> Facts:
    row_sources = [source for source in sources if source.output.facts["kind"] == ROWS]
    item_sources = [source for source in sources if source not in row_sources]
    if not item_sources:
        raise InputError(
            row_sources[0].name,
            "its rows use booklets that no item file describes.",
            f"Put ITENS_PROVA_{year}.csv {WHERE_TO_PUT}",
        )
    papers = Papers(read_printed({source.name: source.output.path for source in item_sources}))
    papers.require_whole(", ".join(source.name for source in item_sources))

    files = [LoadedFile.of(source) for source in row_sources]
    facts = assemble_year(work, year, work.number, papers, files, score_as_inep)
    for source, file in zip(row_sources, files, strict=True):
        if file.set_aside:
            quarantine(work, pa.concat_tables(file.set_aside), source)
    if files and not facts["students"]:
        work.say("No student in the files has a sheet that can be scored.", loud=True)
    if moved := facts["sheets_matched_by_key"]:
        work.say(
            f"{moved:,} sheets were read as the booklet whose key they carry or whose scores they get, "
            "since the item file lacks their CO_PROVA or gives it another key.",
            loud=True,
        )
    if overruled := _overruled_keys(Assessment(work.path)):
        listed = ", ".join(overruled[:5]) + (", ..." if len(overruled) > 5 else "")
        work.say(
            f"The student rows overrule the item file's key for {listed}. core.items has both.", loud=True
        )
    return facts


def score_as_inep(area: str, correct: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Right answers (sheets, 45) and curves (45, 3) -> scores (sheets,)."""
    from models.irt.items import ItemParameters
    from models.irt.scales import ENEM_SCALES
    from models.irt.scoring import estimate_abilities  # imports torch

    abilities = estimate_abilities(correct.astype(np.int8), ItemParameters.from_rows(curves))
    return ENEM_SCALES[area].score(abilities.theta)


def _overruled_keys(assessment: Assessment) -> list[str]:
    items = assessment.items
    return [
        f"{assessment.areas[items.area[at]]} item {items.item_id[at]}"
        for at, key in enumerate(items.key)
        if key >= 0 and assessment.options[key] != items.published_key[at]
    ]


def _require_answers(build: Build, file: InboxFile, years: list[int], with_rows: list[str]) -> None:
    """A file of demographics alone is passed over once its year's answers are here."""
    stored = [
        name
        for name, state in build.before.items()
        if any(s.output.facts.get("kind") == ROWS for s in state.sources)
    ]
    answered = {*with_rows, *stored}
    if answered & {dataset_name(year) for year in years} if years else answered:
        return
    year = years[0] if years else None
    needed = (
        "MICRODADOS_ENEM_<year>.csv"
        if not year
        else f"RESULTADOS_{year}.csv"
        if year >= 2024
        else f"MICRODADOS_ENEM_{year}.csv"
    )
    build.refuse(
        InputError(
            file.name,
            "it describes candidates but holds no answers (TX_RESPOSTAS_*), so nothing can be scored.",
            f"Put {needed} and ITENS_PROVA_{year or '<year>'}.csv {WHERE_TO_PUT}",
        )
    )
