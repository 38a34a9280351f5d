"""The real load steps, run one after another without the rest of a night."""

import json
import tempfile
from pathlib import Path

import pytest

from tasks.exams import load_enem
from tasks.exams import load_school as school
from tasks.runtime.context import StepContext
from tasks.runtime.step import plain
from trilha.simulate.enem_items import write_item_file
from warehouse.database import connect
from warehouse.responses.assessment import Assessment
from warehouse.schema.meta import QUARANTINED
from warehouse.sources.inbox import InboxFile
from warehouse.store.manifest import Source
from warehouse.store.views import query


class Steps:
    def __init__(self, root):
        self.root, self.connection = root, connect()

    def run(self, step, *inputs, dataset="quiz"):
        target = Path(tempfile.mktemp(dir=self.root, prefix="step-"))
        context = StepContext(target, dataset, 1)
        try:
            facts = json.loads(json.dumps(step.function(context, *inputs), default=plain))
            return context.commit(facts=facts, notes=context.notes, inputs=[]).typed(step.result_type)
        finally:
            context.discard()

    def source(self, reader, name, content, *inputs):
        path = Path(tempfile.mktemp(dir=self.root))
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(
            name,
            "",
            name,
            self.run(reader, InboxFile(path, name, "", (path.stat().st_size, 0, 0, 0), ""), *inputs),
        )

    def enem_year(self, item_file, year):
        source = self.source(load_enem.load_enem_file, item_file.name, item_file.read_bytes(), year)
        return self.run(load_enem.assemble_enem_year, year, [source], dataset=f"enem-{year}")

    def load(self, enem=None, toml=None, **files):
        """`responses="..."` stands for responses.csv."""
        named = {f"{name}.csv": content for name, content in files.items()}
        named |= {"assessment.toml": toml} if toml else {}
        sources = [self.source(school.load_school_file, name, content) for name, content in named.items()]
        responses, plan = school.with_role(sources, "responses"), school.blueprint_of(sources, "quiz")
        output = self.run(school.assemble_school_test, responses, plan, enem or {})
        return Loaded(self, sources, output)


class Loaded:
    def __init__(self, steps, sources, output):
        self.steps, self.sources, self.output = steps, sources, output
        self.assessment = Assessment(output.path)
        self.notes = " ".join(text for text, _ in output.record["notes"])

    def sql(self, sql):
        return query(self.steps.connection, sql, [self.output]).fetchall()

    @property
    def marks(self):
        rows = self.sql("SELECT student_id, item_id, is_correct FROM core.responses")
        return {(student, item): correct for student, item, correct in rows}

    @property
    def quarantine(self):
        outputs = [*(source.output for source in self.sources), self.output]
        tables = [output.read(QUARANTINED) for output in outputs if output.files(QUARANTINED)]
        return sorted((row["line"], row["reason"]) for table in tables for row in table.to_pylist())


@pytest.fixture(scope="session")
def steps(tmp_path_factory):
    return Steps(tmp_path_factory.mktemp("steps"))


@pytest.fixture(scope="session")
def enem(steps):
    return {"enem-2018": steps.enem_year(write_item_file(steps.root, 2018), 2018)}
