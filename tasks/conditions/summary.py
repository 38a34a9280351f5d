"""The one table about students' labels that analysts see."""

import json
from dataclasses import dataclass, field

from tasks.registry.candidate import Champion
from tasks.runtime.context import StepContext
from tasks.runtime.run import DatasetRun
from tasks.runtime.step import step
from warehouse.schema.conditions import COUNTED, NO_LABEL, SUMMARY
from warehouse.schema.disclosure import REFRESH_STUDENTS, suppress
from warehouse.schema.tables import literal
from warehouse.store.manifest import kept_manifests
from warehouse.store.outputs import Output, scan


@dataclass(frozen=True)
class Published:
    """Not part of a fingerprint, or each summary would call for another."""

    summaries: list[Output] = field(compare=False)
    """Those of every kept release, the newest first: a rollback or a drop leaves them there to compare."""


def summarise(dataset: DatasetRun, screened: list[Output], champion: Champion | None) -> Output:
    states = (manifest.datasets.get(dataset.name) for manifest in kept_manifests(dataset.run.workspace))
    kept = (output for state in states if state for output in state.outputs if output.files(SUMMARY))
    return count_students(dataset, screened, champion, Published(list(dict.fromkeys(kept))))


@step
def count_students(
    context: StepContext, screened: list[Output], champion: Champion | None, published: Published
) -> None:
    label = f"coalesce(predicted_label, {literal(NO_LABEL)}) AS label"
    context.sql(f"SELECT roster, student_id, {label} FROM marts.student_conditions", *screened).to_table(
        "students"
    )
    # Also one that hid every count: that a count has come to be shown tells something too.
    for last in published.summaries:
        [(changed,)] = context.connection.execute(
            f"SELECT count(*) FROM students FULL JOIN {scan(last.files(COUNTED))} AS counted"
            " USING (roster, student_id) WHERE students.label IS DISTINCT FROM counted.label"
        ).fetchall()
        if changed < REFRESH_STUDENTS:
            context.write(SUMMARY, last.read(SUMMARY))
            context.write(COUNTED, last.read(COUNTED))
            return
    labels = json.loads((champion.folder / "screener.json").read_text())["labels"] if champion else []
    counts = dict.fromkeys([*labels, NO_LABEL], 0)
    counts |= context.connection.execute("SELECT label, count(*) FROM students GROUP BY label").fetchall()
    version = champion and champion.model_version
    rows = [
        {"label": label, "students": count, "is_suppressed": count is None, "model_version": version}
        for label, count in suppress(counts).items()
    ]
    context.write(SUMMARY, rows)
    context.write(COUNTED, context.connection.table("students"))
