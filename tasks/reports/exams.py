"""An assessment's page: scores and their audit, items, traits and recommendations."""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from models.irt.items import ItemParameters
from tasks.reports.blocks import Badge, Bars, DataTable, Figures, Section, Subject
from tasks.reports.charts import Chart, Series

AREAS_DRAWN, CURVES_DRAWN, LISTED, TRAITS_SAMPLED = 8, 100, 100, 250_000
THETAS = [step / 4 for step in range(-12, 19)]
VERDICT_TONES = {
    "reproduced": "good",
    "repaired": "warn",
    "partly reproduced": "bad",
    "not reproduced": "bad",
}
OURS = "WHERE assessment_id = $1"

# The storage tables, by a range of keys: their views would join every student's id first.
KEYS = f"SELECT min(student_key), max(student_key) FROM storage.students {OURS}"
SCORES = f"""
SELECT area, bin, students FROM (
    SELECT area_index, floor(tenths / 200) * 20 + 10 AS bin, count(*) AS students FROM storage.scores
    WHERE student_key BETWEEN $2 AND $3 AND se_tenths IS NOT NULL GROUP BY ALL
) JOIN marts.score_scales USING (area_index) {OURS} ORDER BY ALL
"""
TRAITS = f"""
SELECT coalesce(trait, 'Overall'), bin, students FROM (
    SELECT position, (floor(value * 4) + 0.5) / 4 AS bin, count(*) AS students FROM (
        SELECT unnest(range(len(traits) + 1)) AS position, unnest(list_prepend(overall, traits)) AS value
        FROM storage.lessons WHERE student_key BETWEEN $2 AND $3 AND student_key % $4 = 0
    ) GROUP BY ALL
) LEFT JOIN (FROM marts.traits {OURS}) USING (position) ORDER BY position, bin
"""


def sections(subject: Subject) -> Iterator[Section]:
    [keys] = _rows(subject, KEYS)
    yield from _scores(subject, keys)
    yield from _audit(subject)
    yield from _items(subject)
    yield from _traits(subject, keys)
    yield from _recommendations(subject)


def _rows(subject: Subject, sql: str, *more: object) -> list[tuple]:
    return subject.rows(sql, subject.dataset, *more)


def _grouped(rows: list[tuple]) -> dict[str, list[tuple[Any, ...]]]:
    """Sorted rows of (name, ...) as each name's columns."""
    return {name: list(zip(*some, strict=True))[1:] for name, some in groupby(rows, itemgetter(0))}


def _scores(subject: Subject, keys: tuple) -> Iterator[Section]:
    rows = _rows(subject, SCORES, *keys)
    if not rows:
        return
    span = (min(row[1] for row in rows) - 20, max(row[1] for row in rows) + 20)
    [(students, items)] = _rows(subject, f"SELECT students, items FROM core.assessments {OURS}")
    areas = list(_grouped(rows).items())
    reliability = _rows(
        subject,
        "SELECT area, sitting, students, reliability, cronbach_alpha, mean_se, share_unusual "
        f"FROM marts.test_reliability {OURS} AND students >= 10 ORDER BY area, sitting",
    )
    header = ("Area", "Sitting", "Students", "Reliability", "Alpha", "Mean standard error", "Share unusual")
    yield Section(
        "Scores",
        "In bands of 20 points, leaving out blank sheets and scores that are withheld.",
        [
            Figures([("Students", students), ("Items", items), ("Areas", len(areas))]),
            *(
                Chart(area, "Score", "Students", [Series(area, bins, counts, "bars")], span)
                for area, (bins, counts) in areas[:AREAS_DRAWN]
            ),
            DataTable(header, reliability),
        ],
    )


def _audit(subject: Subject) -> Iterator[Section]:
    audit = _rows(
        subject,
        "SELECT area, verdict, sheets, share_as_published, share_reproduced, repairs, withheld "
        f"FROM marts.score_audit {OURS} AND sheets > 0 ORDER BY area",
    )
    if not audit:
        return
    rows = [
        (area, Badge(verdict, VERDICT_TONES.get(verdict, "quiet")), *rest) for area, verdict, *rest in audit
    ]
    blocks = [
        DataTable(("Area", "Verdict", "Sheets", "As published", "As scored", "Repairs", "Withheld"), rows)
    ]
    repairs = _rows(
        subject,
        "SELECT area, item_id, booklet_code::VARCHAR, change, curve_of_item_id, published_key, answer_key "
        f"FROM marts.score_repairs {OURS} ORDER BY ALL",
    )
    if repairs:
        header = ("Area", "Item", "Booklet", "Change", "Curve of", "Published key", "Key used")
        blocks.append(DataTable(header, repairs, folded=f"Show the repairs ({len(repairs):,})"))
    lead = "The share of sheets within 0.1 of the official score: by the published item file, and as scored."
    yield Section("Audit of the official scores", lead, blocks)


def _items(subject: Subject) -> Iterator[Section]:
    curves = _rows(
        subject,
        f"SELECT area, item_id, a, b, c FROM marts.scoring_curves {OURS} AND a IS NOT NULL "
        "ORDER BY area, b, item_id",
    )
    blocks: list[object] = []
    for area, columns in list(_grouped(curves).items())[:AREAS_DRAWN]:
        items = list(zip(*columns, strict=True))
        drawn = items[:: math.ceil(len(items) / CURVES_DRAWN)]
        series = [
            Series(f"{item}: a {a:.2f}, b {b:.2f}, c {c:.2f}", THETAS, _curve(a, b, c), "thread")
            for item, a, b, c in drawn
        ]
        title = f"{area}: {len(drawn)}{f' of {len(items):,}' if len(drawn) < len(items) else ''} items"
        blocks.append(Chart(title, "Ability", "Chance of a right answer", series, (-3, 4.5), (0, 1)))
    doubtful = _rows(
        subject,
        "SELECT area, item_id, share_correct, item_rest_correlation, fit_rmsd, is_key_doubtful, "
        f"suggested_key FROM marts.item_statistics {OURS} AND (is_key_doubtful OR is_misfit) "
        "ORDER BY is_key_doubtful DESC, fit_rmsd DESC, item_id",
    )
    if doubtful:
        header = ("Area", "Item", "Share right", "Item-rest r", "Misfit", "Key in doubt", "Likelier key")
        folded = f"Show the worst of the items that misfit, or whose key is in doubt ({len(doubtful):,})"
        blocks.append(DataTable(header, doubtful[:LISTED], folded))
    if blocks:
        yield Section("Item curves", "The curves that make the scores. Point at one to see its item.", blocks)


def _curve(a: float, b: float, c: float) -> list[float]:
    return ItemParameters.from_rows([a, b, c]).probability(THETAS)[:, 0].tolist()


def _traits(subject: Subject, keys: tuple) -> Iterator[Section]:
    stride = 1 if keys[0] is None else 1 + (keys[1] - keys[0]) // TRAITS_SAMPLED
    shares = [
        Series(name, bins, [count / sum(counts) for count in counts])
        for name, (bins, counts) in _grouped(_rows(subject, TRAITS, *keys, stride)).items()
    ]
    if not shares:
        return
    overall, *each = shares
    bars = Series(overall.name, overall.xs, overall.ys, "bars")
    blocks: list[object] = [Chart("The overall trait", "Trait", "Share of students", [bars])]
    if len(each) > 1:
        blocks.append(Chart("Each trait", "Trait", "Share of students", each))
    lead = "What the model infers from each student's answers."
    yield Section("Traits", lead + (f" Drawn from one student in {stride}." if stride > 1 else ""), blocks)


def _recommendations(subject: Subject) -> Iterator[Section]:
    blocks: list[object] = []
    if bins := _rows(
        subject, f"SELECT expected, observed FROM marts.recommendation_calibration {OURS} ORDER BY bin"
    ):
        expected, observed = zip(*bins, strict=True)
        series = [
            Series("Perfect", (0, 1), (0, 1), "guide"),
            Series("Observed", expected, observed, "points"),
        ]
        blocks.append(Chart("Calibration", "Expected success", "Observed success", series, (0, 1), (0, 1)))
    for losses in _rows(
        subject,
        "SELECT log_loss, neighbours_log_loss, item_mean_log_loss "
        f"FROM marts.teaching_models {OURS} AND log_loss IS NOT NULL",
    ):
        names = ("The model", "Neighbours", "Each item's mean")
        blocks.append(Bars("Log-loss (less is better)", list(zip(names, losses, strict=True))))
    if blocks:
        lead = (
            "On answers that were held out. Points on the dashed line mean that expected success comes true."
        )
        yield Section("Recommendations", lead, blocks)
