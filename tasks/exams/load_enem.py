"""From the files in `inbox/enem/` to one checked Assessment for each year."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from tasks.exams.assembled import Assembled
from tasks.runtime.context import StepContext
from tasks.runtime.ingest import recognise
from tasks.runtime.run import DatasetRun, Run
from tasks.runtime.step import step
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.sources.enem import recognition
from warehouse.sources.enem.assembly import assemble_year
from warehouse.sources.enem.booklets import Papers
from warehouse.sources.enem.item_file import read_item_file, read_printed, save_printed
from warehouse.sources.enem.layout import WHERE_TO_PUT, dataset_name, is_enem
from warehouse.sources.enem.loaded import EnemFile, RowsFile
from warehouse.sources.enem.recognition import ITEMS, NO_ANSWERS, ROWS
from warehouse.sources.inbox import InboxFile
from warehouse.store.manifest import Source

_INEP_NAME = re.compile(
    r"inbox/enem/(?:.*/)?(?:microdados_enem|itens_prova|resultados)_(20\d\d)[^/]*\.(?:csv|zip|gz)$",
    re.IGNORECASE,
)


def open_years(run: Run) -> list[DatasetRun]:
    """Each ENEM year with files in the inbox or the store. A file of no year is refused."""
    inbox = run.inbox("enem")
    looks = list(zip(inbox, recognise(run, inbox, recognition.look), strict=True))
    tables = [
        (file.inside(t["member"]), t) for file, found in looks if isinstance(found, list) for t in found
    ]
    sat: dict[int, set[int]] = {}
    for _, found in tables:
        for year in found["years"] if found["kind"] == ROWS else ():
            sat.setdefault(year, set()).update(found["booklets"])

    files: dict[str, list[InboxFile]] = {}
    for file, found in tables:
        if found["kind"] == NO_ANSWERS:
            _require_answers(run, file, found["years"], [dataset_name(year) for year in sat])
            continue
        dated = (
            found["years"]
            if found["kind"] == ROWS
            else recognition.years_of_items(file.name, found["booklets"], sat)
        )
        for year in dated:
            files.setdefault(dataset_name(year), []).append(file)
        if not dated:
            step = (
                "Name it ITENS_PROVA_<year>.csv."
                if found["kind"] == ITEMS
                else "Copy the whole file again, with NU_ANO."
            )
            run.refuse(InputError(file.name, "none of its rows shows it to be of a year from 2009 on.", step))
    years = run.open(files, among=is_enem)
    for file, found in looks:
        if isinstance(found, InputError):
            _hold_back(run, years, file, found)
    return years


def _hold_back(run: Run, years: list[DatasetRun], file: InboxFile, damage: InputError) -> None:
    """A file too damaged to show its year fails the year that its name points to."""
    named = _INEP_NAME.match(damage.where)
    theirs = [
        year
        for year in years
        if (named and year.name == dataset_name(int(named[1])))
        or any(f"{source.name}/".startswith(f"{file.name}/") for source in year.stored)
    ]
    for year in theirs:
        year.obstacle = year.obstacle or damage
    if not any(year.obstacle is damage and year.is_due for year in theirs):
        run.refuse(damage)


@step
def load_enem_file(context: StepContext, file: InboxFile, year: int) -> EnemFile:
    table = recognition.open_file(file)
    counts: dict[str, int] = {}
    if (kind := recognition.kind_of(table) or ROWS) == ITEMS:
        printed, account = read_item_file(table)
        save_printed(printed, context.path)
    else:
        from warehouse.sources.enem.microdata import MicrodataLoader  # imports numba

        loader = MicrodataLoader(table, year, cache(lambda: recognition.years_in(file)))
        account, counts = loader.load(context.path)
        if scored := counts.pop("absent_with_score"):
            context.say(f"{scored:,} scores belong to candidates who were not present. They were left out.")
    context.quarantine(account.quarantine)
    return EnemFile(kind, rows_read=account.read, **counts)


@step
def assemble_enem_year(context: StepContext, year: int, sources: Sequence[Source[EnemFile]]) -> Assembled:
    row_sources = [source for source in sources if source.loaded.kind == ROWS]
    item_sources = [source for source in sources if source not in row_sources]
    if not item_sources:
        raise InputError(
            row_sources[0].name,
            "its rows use booklets that no item file describes.",
            f"Put ITENS_PROVA_{year}.csv {WHERE_TO_PUT}",
        )
    papers = Papers(read_printed({source.name: source.output.path for source in item_sources}))
    papers.require_whole(", ".join(source.name for source in item_sources))

    files = [RowsFile.of(source) for source in row_sources]
    students, moved = assemble_year(context, year, context.number, papers, files, score_as_inep)
    for source, file in zip(row_sources, files, strict=True):
        if file.set_aside:
            context.quarantine(pa.concat_tables(file.set_aside), source)
    if files and not students:
        context.say("No student in the files has a sheet that can be scored.", loud=True)
    if moved:
        context.say(
            f"{moved:,} sheets were read as the booklet whose key they carry or whose scores they get, "
            "since the item file lacks their CO_PROVA or gives it another key.",
            loud=True,
        )
    if overruled := _overruled_keys(Assessment(context.path)):
        listed = ", ".join(overruled[:5]) + (", ..." if len(overruled) > 5 else "")
        context.say(
            f"The student rows overrule the item file's key for {listed}. core.items has both.", loud=True
        )
    return Assembled(students)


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


def _require_answers(run: Run, file: InboxFile, years: list[int], with_rows: list[str]) -> None:
    """A file of demographics alone is passed over once its year's answers are here."""
    stored = [
        name
        for name, state in run.published.items()
        if is_enem(name) and any(s.output.typed(EnemFile).result.kind == ROWS for s in state.sources)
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
    run.refuse(
        InputError(
            file.name,
            "it describes candidates but holds no answers (TX_RESPOSTAS_*), so nothing can be scored.",
            f"Put {needed} and ITENS_PROVA_{year or '<year>'}.csv {WHERE_TO_PUT}",
        )
    )
