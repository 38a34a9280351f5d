"""Loading a school's own test or mock exam from `inbox/assessments/NAME/`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import PurePosixPath

import pyarrow.compute as pc
import pyarrow.parquet as pq

from tasks.build import Scope
from tasks.sources import load_sources, quarantine
from tasks.steps import Work, step
from tasks.validate import validate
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
from warehouse.store.manifest import Source
from warehouse.store.outputs import Facts, Output

ROWS = "rows.parquet"
SHEETS = "sheets.parquet"


PastPaper = tuple[str, str | None]
"""An ENEM year's id, and one of its areas or None for all."""


@dataclass(frozen=True)
class Reserved:
    """The papers that are kept out of a roster's study plans."""

    sat: Sequence[PastPaper] = ()  # whoever sat one may still review their misses in it
    awaited: Sequence[PastPaper] = ()  # somebody has yet to sit it


@dataclass(frozen=True)
class Plan:
    """What the small files say: assessment.toml, the items, and the year of a whole past paper."""

    design: AssessmentDesign
    items: list[Item]
    paper: str | None


def load_school_test(scope: Scope, enem: Mapping[str, Output]) -> Output:
    """Load, check and stage one folder. The output opens as an `Assessment`; `enem` has the loaded years."""
    sources = load_sources(scope, read_school_file, roster=lambda sources: _design(sources).roster)
    responses = with_role(sources, "responses")
    plan = plan_of(sources, f"inbox/assessments/{scope.dataset}")
    # Only the years that it names, so that loading another year reruns nothing here.
    years = {name: enem[name] for name in sorted(enem) if name in (plan.paper, *map(paper_id, plan.items))}
    assembled = assemble_school_test(scope, responses, plan, years)
    validate(scope, [*(source.output for source in sources), assembled])
    return assembled


def design_of(assembled: Output) -> AssessmentDesign:
    return AssessmentDesign.model_validate(assembled.facts["design"])


def reserved_papers(outputs: Iterable[Output], roster: str) -> Reserved:
    """A roster with no pupils yet may be misspelt or unnamed, so its papers are kept from everyone."""
    tests = [(design_of(output), output.facts) for output in outputs if "design" in output.facts]
    with_pupils = {design.roster for design, facts in tests if facts["students"]}
    sat: set[PastPaper] = set()
    awaited: set[PastPaper] = set()
    for design, facts in tests:
        if design.roster == roster or not (design.roster in with_pupils or is_enem(design.roster)):
            awaited |= design.reserved_papers
            (sat if facts["students"] else awaited).update(map(tuple, facts["papers_used"]))
    return Reserved(sorted(sat, key=str), sorted(awaited, key=str))


@step(version=1)
def read_school_file(work: Work, file: InboxFile) -> Facts:
    name = PurePosixPath(file.name.lower())
    if ".toml" in name.suffixes:
        design = read_toml(file.path, file.name, AssessmentDesign)
        return {"role": "design", "design": design.model_dump(mode="json")}
    expect = (
        *school_columns.STUDENT,
        *school_columns.ITEM,
        *school_columns.CORRECT,
        "id",
        "aluno",
        "co_item",
        "answer_key",
    )
    table = open_table(file.path, file.name, file.member, expect)
    if school_columns.is_item_list(table, name.name):
        items = school_columns.read_items(table)
        account = table.account(len(items))
        facts: Facts = {"role": "items", "items": items}
    else:
        rows, shape = school_columns.read_responses(table)
        account = table.account(rows.num_rows)
        pq.write_table(
            rows, work.path / ROWS, write_statistics=False, use_dictionary=_repetitive(rows.column_names)
        )
        years = (
            pc.unique(rows["enem_year"]).drop_null().to_pylist() if "enem_year" in rows.column_names else []
        )
        facts = {
            "role": "responses",
            "shape": asdict(shape),
            "years": sorted({*filter(None, map(enem_id, years))}),
        }
        facts["names_booklets"] = any(column.startswith("booklet") for column in rows.column_names)
    quarantine(work, account.quarantine)
    return facts | {"rows_read": account.read, "rows_bad": account.bad}


@step(version=1)
def assemble_school_test(work: Work, responses: list[Source], plan: Plan, enem: dict[str, Output]) -> Facts:
    where, design = f"inbox/assessments/{work.dataset}", plan.design
    files, years = [_stored(source) for source in responses], {n: Assessment(o.path) for n, o in enem.items()}
    if plan.paper and not files:
        test = school.announced_paper(PastExam(years, plan.paper, where), design)
        work.say("There are no responses yet. Meanwhile its paper is kept out of the study plans.")
    elif plan.paper:
        test = school.past_paper(files, PastExam(years, plan.paper, where), design, where)
    else:
        test = school.own_test(files, [dict(item) for item in plan.items], design, years, where)
    for source, account in zip(responses, test.accounts, strict=True):
        quarantine(work, account.quarantine, source)
    for note in test.notes:
        work.say(note, loud=True)
    if test.sheets is not None:
        pq.write_table(test.sheets, work.path / SHEETS)
    summary = write_assessment(
        work,
        assessment_id=work.dataset,
        roster=design.roster,
        kind=test.kind,
        number=work.number,
        items=test.items,
        students=test.students,
        answers=test.answers,
        options=test.options,
    )
    taken = test.items.select(["source_assessment_id", "area"]).drop_null().to_pylist()
    dated = design.model_copy(update={"taken_on": design.taken_on or school.first_date(files)})
    return summary | {
        "design": dated.model_dump(mode="json"),
        "source_assessments": sorted(enem),
        "papers_used": sorted({tuple(item.values()) for item in taken}),
    }


def with_role(sources: list[Source], role: str) -> list[Source]:
    return [source for source in sources if source.output.facts["role"] == role]


def _design(sources: list[Source]) -> AssessmentDesign:
    designs = with_role(sources, "design")
    if len(designs) > 1:
        where, step = " and ".join(each.name for each in designs), "Keep one, named assessment.toml."
        raise InputError(where, "a test can have only one settings file.", step)
    return design_of(designs[0].output) if designs else AssessmentDesign()


def plan_of(sources: list[Source], where: str) -> Plan:
    design, responses = _design(sources), with_role(sources, "responses")
    if not responses and design.enem_year:
        return Plan(design, [], f"enem-{design.enem_year}")
    if not responses:
        raise InputError(where, "there is no responses file.", "Add responses.csv, with a student_id column.")
    items = school.merged_items(
        {each.name: each.output.facts["items"] for each in with_role(sources, "items")}
    )
    years = {year for source in responses for year in source.output.facts["years"]}
    years |= {f"enem-{design.enem_year}"} if design.enem_year else set()
    points = any({"enem_item", "number", "enem_year"} & set(item) for item in items)
    names_booklets = design.booklet or any(each.output.facts["names_booklets"] for each in responses)
    if design.booklet and not years and not any(map(paper_id, items)):
        raise InputError(
            where, "assessment.toml names a booklet and no year.", "Add a line such as enem_year = 2019."
        )
    if design.enem_year and items and (points or not names_booklets):
        return Plan(design, [{"enem_year": str(design.enem_year)} | item for item in items], None)
    if any(map(paper_id, items)) or not (design.enem_year or (years and names_booklets)):
        return Plan(design, items, None)
    if len(years) > 1:
        cause = f"its files name several years: {', '.join(sorted(years))}."
        raise InputError(where, cause, "Give each year's mock exam a folder of its own.")
    return Plan(design, [], years.pop())


def _stored(source: Source) -> ResponseFile:
    facts, path = source.output.facts, source.output.path / ROWS
    rows = pq.ParquetFile(path).read()
    return ResponseFile(
        rows,
        school_columns.Shape(**facts["shape"]),
        Tally(source.name, facts["rows_read"], facts["rows_bad"]),
    )


def _repetitive(columns: list[str]) -> list[str]:
    return [name for name in columns if not name.startswith(("_", "time", "sheet"))]
