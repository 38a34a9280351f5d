"""From a study's folder to its checked tables."""

import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from tasks.build import Scope
from tasks.sources import load_sources, quarantine
from tasks.steps import Work, step
from warehouse.errors import InputError
from warehouse.sources.files.header import key
from warehouse.sources.files.toml import read_toml
from warehouse.sources.inbox import InboxFile
from warehouse.sources.institutions.design import StudyDesign
from warehouse.sources.institutions.indicators import count_rows, read_institutions
from warehouse.sources.institutions.judgements import is_matrix
from warehouse.sources.institutions.study import write_study
from warehouse.store.manifest import Source
from warehouse.store.outputs import Facts

COPY = "content"
JUDGEMENT_WORDS = ("judg", "julg")


@dataclass(frozen=True)
class Folder:
    design: StudyDesign
    tables: list[Source]
    judgements: list[Source]


def load_folder(scope: Scope) -> Folder:
    sources = load_sources(scope, keep_study_file)
    folder = f"inbox/institutions/{scope.dataset}"
    designs = [source for source in sources if source.output.facts["role"] == "design"]
    chosen = [source for source in designs if _file_name(source) == "study.toml"] or designs
    if len(chosen) != 1:
        step = (
            'Add one, with the columns\' names: id = "school", inputs = ["staff"], outputs = ["graduates"].'
        )
        raise InputError(folder, "it has no study.toml.", step)
    design = read_toml(*stored(chosen[0]), StudyDesign)

    ignored = {name.casefold() for name in design.ignore}
    if strays := ignored - {_file_name(source) for source in sources}:
        scope.say(f"study.toml ignores {', '.join(sorted(strays))}, but the study has no such file.")
    used = [source for source in sources if _file_name(source) not in ignored]
    for source in used:
        if source in designs and source not in chosen:
            scope.say(f"{source.name} is not used: the study follows {chosen[0].name}.")
    tables, judgements = ([s for s in used if s.output.facts["role"] == role] for role in ("table", "matrix"))
    if not tables:
        raise InputError(
            folder, "it has no table of indicators.", "Add indicators.csv, with one row an institution."
        )
    # A revised matrix saved under a new name would otherwise count as a second expert, unnoticed.
    present = {file.identity for file in scope.files}
    for group in (tables, judgements):
        if len(group) > 1 and (gone := [_file_name(s) for s in group if s.identity not in present]):
            hint = f'ignore = ["{gone[0]}"] in study.toml leaves a file out'
            scope.say(f"Still counted, though no longer in the inbox: {', '.join(gone)}. {hint}.")
    return Folder(design, tables, judgements)


def stored(source: Source) -> tuple[Path, str]:
    """A source's copy in the store, and the name to show for it."""
    return source.output.path / COPY, source.name


@step(version=1)
def keep_study_file(work: Work, file: InboxFile) -> Facts:
    """The file is kept whole, since a later study.toml may ask for other columns of it."""
    copy = shutil.copyfile(file.path, work.path / COPY)
    inside = PurePosixPath(*PurePosixPath(file.name.lower()).parts[3:])
    if ".toml" in inside.suffixes:
        return {"role": "design"}
    is_named_so = any(word in key(str(inside)) for word in JUDGEMENT_WORDS)
    if not inside.name.startswith("indica") and (is_named_so or is_matrix(copy, file.name)):
        return {"role": "matrix"}
    return {"role": "table", "rows_read": count_rows(copy, file.name)}


@step(version=1)
def assemble_study(work: Work, design: StudyDesign, tables: list[Source]) -> Facts:
    institutions, set_aside = read_institutions([stored(source) for source in tables], design)
    for source, rows in zip(tables, set_aside, strict=True):
        quarantine(work, rows, source)
    if count := sum(rows.num_rows for rows in set_aside):
        work.say(f"Rows set aside, and so not graded: {count:,}. meta.quarantine has their lines.")
    write_study(work, work.dataset, design, institutions)

    empty = np.isnan(np.array([i.values for i in institutions.values()], dtype=float)).sum(axis=0)
    if empty.any():
        counts = [f"{name} {count:,}" for name, count in zip(design.indicators, empty, strict=True) if count]
        work.say(f"Empty cells, none read as zero: {', '.join(counts)}.")
    return {"design": design.model_dump(mode="json")}


def _file_name(source: Source) -> str:
    return PurePosixPath(source.name).name.casefold()
