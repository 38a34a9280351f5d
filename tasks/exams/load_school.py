"""Loading a school's own test or mock exam from `inbox/assessments/NAME/`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal

import pyarrow.compute as pc
import pyarrow.parquet as pq

from tasks.exams.assembled import Assembled, PastPaper
from tasks.runtime.context import StepContext
from tasks.runtime.run import DatasetRun, Run
from tasks.runtime.step import step
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.responses.saving import write_assessment
from warehouse.sources.enem.layout import is_enem
from warehouse.sources.files.account import Tally
from warehouse.sources.files.table import open_table
from warehouse.sources.files.toml import read_toml
from warehouse.sources.inbox import InboxFile
from warehouse.sources.school import assembly as school
from warehouse.sources.school import columns as school_columns
from warehouse.sources.school.cells import ResponseFile
from warehouse.sources.school.design import AssessmentDesign, enem_id
from warehouse.sources.school.marking import Item
from warehouse.sources.school.mock_papers import PastExam, paper_id
from warehouse.store.manifest import LoadedFile, Source
from warehouse.store.outputs import Output

ROWS = "rows.parquet"
SHEETS = "sheets.parquet"


@dataclass(frozen=True)
class Reserved:
    """The papers that are kept out of a roster's study plans."""

    sat: Sequence[PastPaper] = ()  # whoever sat one may still review their misses in it
    awaited: Sequence[PastPaper] = ()  # somebody has yet to sit it


@dataclass(frozen=True)
class SchoolFile(LoadedFile):
    role: Literal["design", "items", "responses"]
    rows_bad: int = 0
    design: AssessmentDesign | None = None
    items: list[Item] = field(default_factory=list)
    shape: school_columns.Shape = field(default_factory=school_columns.Shape)
    years: list[str] = field(default_factory=list)
    names_booklets: bool = False

    @property
    def is_description(self) -> bool:
        return self.role != "responses"


@dataclass(frozen=True)
class Blueprint:
    """What the small files say: assessment.toml, the items, and the year of a whole past paper."""

    design: AssessmentDesign
    items: list[Item]
    paper: str | None

    @property
    def years(self) -> set[str | None]:
        return {self.paper, *map(paper_id, self.items)}


def open_tests(run: Run) -> list[DatasetRun]:
    """Each folder of `inbox/assessments/`, and each test whose files have left it."""
    found = run.subfolders("assessments")
    for name in filter(is_enem, list(found)):
        cause, step = f"{name} is the name of INEP's own data.", f"Rename the folder, as in mock-{name}."
        run.refuse(InputError(f"inbox/assessments/{name}", cause, step))
        del found[name]
    return run.open(found, among=lambda name: not is_enem(name))


def reserved_papers(assessments: Iterable[Assembled], roster: str) -> Reserved:
    """A roster with no pupils yet may be misspelt or unnamed, so its papers are kept from everyone."""
    tests = [(test.design, test) for test in assessments if test.design]
    with_pupils = {design.roster for design, test in tests if test.students}
    sat: set[PastPaper] = set()
    awaited: set[PastPaper] = set()
    for design, test in tests:
        if design.roster == roster or not (design.roster in with_pupils or is_enem(design.roster)):
            awaited |= design.reserved_papers
            (sat if test.students else awaited).update(test.papers_used)
    return Reserved(sorted(sat, key=str), sorted(awaited, key=str))


@step
def load_school_file(context: StepContext, file: InboxFile) -> SchoolFile:
    name = PurePosixPath(file.name.lower())
    if ".toml" in name.suffixes:
        return SchoolFile("design", design=read_toml(file.path, file.name, AssessmentDesign))
    expect = (*school_columns.STUDENT, *school_columns.ITEM, *school_columns.CORRECT)
    table = open_table(file.path, file.name, file.member, (*expect, "id", "aluno", "co_item", "answer_key"))
    if school_columns.is_item_list(table, name.name):
        loaded = SchoolFile("items", items=school_columns.read_items(table))
        account = table.account(len(loaded.items))
    else:
        rows, shape = school_columns.read_responses(table)
        account, columns = table.account(rows.num_rows), rows.column_names
        repetitive = [name for name in columns if not name.startswith(("_", "time", "sheet"))]
        pq.write_table(rows, context.path / ROWS, write_statistics=False, use_dictionary=repetitive)
        named = pc.unique(rows["enem_year"]).drop_null().to_pylist() if "enem_year" in columns else []
        years, names_booklets = (
            sorted({*filter(None, map(enem_id, named))}),
            any(c.startswith("booklet") for c in columns),
        )
        loaded = SchoolFile("responses", shape=shape, years=years, names_booklets=names_booklets)
    context.quarantine(account.quarantine)
    return replace(loaded, rows_read=account.read, rows_bad=account.bad)


@step
def assemble_school_test(
    context: StepContext, responses: list[Source[SchoolFile]], plan: Blueprint, enem: dict[str, Output]
) -> Assembled:
    where, design = f"inbox/assessments/{context.dataset}", plan.design
    files, years = [_stored(source) for source in responses], {n: Assessment(o.path) for n, o in enem.items()}
    if plan.paper and not files:
        test = school.announced_paper(PastExam(years, plan.paper, where), design)
        context.say("There are no responses yet. Meanwhile its paper is kept out of the study plans.")
    elif plan.paper:
        test = school.past_paper(files, PastExam(years, plan.paper, where), design, where)
    else:
        test = school.own_test(files, [dict(item) for item in plan.items], design, years, where)
    for source, account in zip(responses, test.accounts, strict=True):
        context.quarantine(account.quarantine, source)
    for note in test.notes:
        context.say(note, loud=True)
    if test.sheets is not None:
        pq.write_table(test.sheets, context.path / SHEETS)
    summary = write_assessment(
        context,
        assessment_id=context.dataset,
        roster=design.roster,
        kind=test.kind,
        number=context.number,
        items=test.items,
        students=test.students,
        answers=test.answers,
        options=test.options,
    )
    taken = test.items.select(["source_assessment_id", "area"]).drop_null().to_pylist()
    dated = design.model_copy(update={"taken_on": design.taken_on or school.first_date(files)})
    return Assembled(
        summary["students"], dated, sorted(enem), sorted({tuple(item.values()) for item in taken})
    )


def with_role(sources: list[Source[SchoolFile]], role: str) -> list[Source[SchoolFile]]:
    return [source for source in sources if source.loaded.role == role]


def roster_of(sources: list[Source[SchoolFile]]) -> str:
    return _design(sources).roster


def _design(sources: list[Source[SchoolFile]]) -> AssessmentDesign:
    designs = with_role(sources, "design")
    if len(designs) > 1:
        where, step = " and ".join(each.name for each in designs), "Keep one, named assessment.toml."
        raise InputError(where, "a test can have only one settings file.", step)
    return next((each.loaded.design for each in designs if each.loaded.design), AssessmentDesign())


def blueprint_of(sources: list[Source[SchoolFile]], where: str) -> Blueprint:
    design, responses = _design(sources), with_role(sources, "responses")
    if not responses and design.enem_year:
        return Blueprint(design, [], f"enem-{design.enem_year}")
    if not responses:
        raise InputError(where, "there is no responses file.", "Add responses.csv, with a student_id column.")
    items = school.merged_items({each.name: each.loaded.items for each in with_role(sources, "items")})
    years = {year for source in responses for year in source.loaded.years}
    years |= {f"enem-{design.enem_year}"} if design.enem_year else set()
    points = any({"enem_item", "number", "enem_year"} & set(item) for item in items)
    names_booklets = design.booklet or any(each.loaded.names_booklets for each in responses)
    if design.booklet and not years and not any(map(paper_id, items)):
        raise InputError(
            where, "assessment.toml names a booklet and no year.", "Add a line such as enem_year = 2019."
        )
    if design.enem_year and items and (points or not names_booklets):
        return Blueprint(design, [{"enem_year": str(design.enem_year)} | item for item in items], None)
    if any(map(paper_id, items)) or not (design.enem_year or (years and names_booklets)):
        return Blueprint(design, items, None)
    if len(years) > 1:
        cause = f"its files name several years: {', '.join(sorted(years))}."
        raise InputError(where, cause, "Give each year's mock exam a folder of its own.")
    return Blueprint(design, [], years.pop())


def _stored(source: Source[SchoolFile]) -> ResponseFile:
    file, rows = source.loaded, pq.ParquetFile(source.output.path / ROWS).read()
    return ResponseFile(rows, file.shape, Tally(source.name, file.rows_read or 0, file.rows_bad))
