"""From a study's folder to its checked tables."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa

from tasks.runtime.context import StepContext
from tasks.runtime.run import DatasetRun
from tasks.runtime.step import step
from warehouse.errors import InputError
from warehouse.sources.files.header import key
from warehouse.sources.files.toml import read_toml
from warehouse.sources.inbox import InboxFile
from warehouse.sources.institutions.design import StudyDesign
from warehouse.sources.institutions.indicators import count_rows, institution_ids, read_institutions
from warehouse.sources.institutions.judgements import is_matrix
from warehouse.sources.institutions.study import AssembledStudy, write_study
from warehouse.store.manifest import LoadedFile, Source

COPY = "content"
JUDGEMENT_WORDS = ("judg", "julg")


@dataclass(frozen=True)
class StudyFile(LoadedFile):
    role: str  # design, matrix or table

    @property
    def is_description(self) -> bool:
        return self.role != "table"


@dataclass(frozen=True)
class Folder:
    design: StudyDesign
    tables: list[Source]
    judgements: list[Source]


def sort_out(dataset: DatasetRun, sources: list[Source[StudyFile]]) -> Folder:
    folder = f"inbox/institutions/{dataset.name}"
    designs, chosen = [source for source in sources if source.loaded.role == "design"], _designs(sources)
    if len(chosen) != 1:
        step = (
            'Add one, with the columns\' names: id = "school", inputs = ["staff"], outputs = ["graduates"].'
        )
        raise InputError(folder, "it has no study.toml.", step)
    design = read_toml(*stored(chosen[0]), StudyDesign)

    ignored = {name.casefold() for name in design.ignore}
    if strays := ignored - {_file_name(source) for source in sources}:
        dataset.say(f"study.toml ignores {', '.join(sorted(strays))}, but the study has no such file.")
    used = [source for source in sources if _file_name(source) not in ignored]
    for source in used:
        if source in designs and source not in chosen:
            dataset.say(f"{source.name} is not used: the study follows {chosen[0].name}.")
    tables, judgements = ([s for s in used if s.loaded.role == role] for role in ("table", "matrix"))
    if not tables:
        raise InputError(
            folder, "it has no table of indicators.", "Add indicators.csv, with one row an institution."
        )
    # A revised matrix saved under a new name would otherwise count as a second expert, unnoticed.
    present = {file.identity for file in dataset.files}
    for group in (tables, judgements):
        if len(group) > 1 and (gone := [_file_name(s) for s in group if s.identity not in present]):
            hint = f'ignore = ["{gone[0]}"] in study.toml leaves a file out'
            dataset.say(f"Still counted, though no longer in the inbox: {', '.join(gone)}. {hint}.")
    return Folder(design, tables, judgements)


def institutions_in(source: Source[StudyFile], sources: list[Source[StudyFile]]) -> pa.Array:
    """Their ids, where study.toml names an id and the table has its columns."""
    with suppress(InputError):
        for design in _designs(sources) if source.loaded.role == "table" else ():
            return pa.array(
                institution_ids(*stored(source), read_toml(*stored(design), StudyDesign)), pa.string()
            )
    return pa.array([], pa.string())


def _designs(sources: list[Source[StudyFile]]) -> list[Source[StudyFile]]:
    designs = [source for source in sources if source.loaded.role == "design"]
    return [source for source in designs if _file_name(source) == "study.toml"] or designs


def stored(source: Source) -> tuple[Path, str]:
    """A source's copy in the store, and the name to show for it."""
    return source.output.path / COPY, source.name


@step
def load_study_file(context: StepContext, file: InboxFile) -> StudyFile:
    """The file is kept whole, since a later study.toml may ask for other columns of it."""
    copy = shutil.copyfile(file.path, context.path / COPY)
    inside = PurePosixPath(*PurePosixPath(file.name.lower()).parts[3:])
    if ".toml" in inside.suffixes:
        return StudyFile("design")
    is_named_so = any(word in key(str(inside)) for word in JUDGEMENT_WORDS)
    if not inside.name.startswith("indica") and (is_named_so or is_matrix(copy, file.name)):
        return StudyFile("matrix")
    return StudyFile("table", rows_read=count_rows(copy, file.name))


@step
def assemble_study(context: StepContext, design: StudyDesign, tables: list[Source]) -> AssembledStudy:
    institutions, set_aside = read_institutions([stored(source) for source in tables], design)
    for source, rows in zip(tables, set_aside, strict=True):
        context.quarantine(rows, source)
    if count := sum(rows.num_rows for rows in set_aside):
        context.say(f"Rows set aside, and so not graded: {count:,}. meta.quarantine has their lines.")
    write_study(context, context.dataset, design, institutions)

    empty = np.isnan(np.array([i.values for i in institutions.values()], dtype=float)).sum(axis=0)
    if empty.any():
        counts = [f"{name} {count:,}" for name, count in zip(design.indicators, empty, strict=True) if count]
        context.say(f"Empty cells, none read as zero: {', '.join(counts)}.")
    return AssembledStudy(design)


def _file_name(source: Source) -> str:
    return PurePosixPath(source.name).name.casefold()
