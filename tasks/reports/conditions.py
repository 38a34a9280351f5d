"""The texts' pages: how the champion does on the test texts, and the counts that analysts may see."""

from collections.abc import Iterator

from tasks.reports.blocks import Bars, DataTable, Matrix, Notice, Section, Subject
from warehouse.schema.conditions import CONFUSION, NOTICE, SUMMARY
from warehouse.schema.tables import Table

FIGURES = "SELECT {}, value, low, high, texts FROM marts.condition_metrics WHERE {} ORDER BY ALL"
ESTIMATE = ("Value", "95% low", "95% high", "Texts")


def sections(subject: Subject) -> Iterator[Section]:
    def publishes(table: Table) -> bool:
        return any(table.name in output.tables for output in subject.state.outputs)

    if publishes(CONFUSION):
        yield _trial(subject)
    if publishes(SUMMARY):
        yield _summary(subject)


def _trial(subject: Subject) -> Section:
    pairs = subject.rows("SELECT label, predicted_label, texts FROM marts.condition_confusion")
    counts = {(label, predicted): texts for label, predicted, texts in pairs}
    labels = sorted({label for pair in counts for label in pair})
    matrix = [[counts.get((label, predicted), 0) for predicted in labels] for label in labels]
    by_label = subject.rows(FIGURES.format("metric, part", "breakdown = 'label'"))
    titles = {"recall": "Recall of each label", "flagged": "Share of each label sent to review"}
    return Section(
        "Labels on the test texts",
        "The champion, on labelled texts that it was neither trained nor tuned on.",
        [
            Notice(NOTICE, "warn"),
            Matrix("Label (rows) and predicted label (columns)", labels, labels, matrix),
            *(
                Bars(title, [(label, value) for name, label, value, *_ in by_label if name == metric])
                for metric, title in titles.items()
            ),
            DataTable(("Figure", *ESTIMATE), subject.rows(FIGURES.format("metric", "breakdown = 'all'"))),
            DataTable(("Figure", "Label", *ESTIMATE), by_label, folded="Show each label's figures"),
        ],
    )


def _summary(subject: Subject) -> Section:
    rows = subject.rows("SELECT label, students FROM marts.condition_summary ORDER BY label")
    return Section(
        "Students by label",
        "Small counts are hidden, and all move in batches, so that two releases do not reveal one person.",
        [
            Notice(NOTICE, "warn"),
            DataTable(("Label", "Students"), [(label, "hidden" if n is None else n) for label, n in rows]),
        ],
    )
