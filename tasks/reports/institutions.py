"""A study's page: weights, grades, selection, the network and efficiency."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tasks.reports.blocks import Bars, DataTable, Figures, Matrix, Notice, Section, Subject
from tasks.reports.charts import Chart, Series
from warehouse.schema.institutions import GRADES

LISTED, PLOTTED, BINS = 200, 1500, 20
OF_STUDY = "FROM marts.institution_grades WHERE study_id = ?"


def sections(subject: Subject) -> Iterator[Section]:
    yield _grades(subject)
    yield _weights(subject)
    yield from _selection(subject)
    yield _network(subject)
    yield from _efficiency(subject)


def _rows(subject: Subject, sql: str) -> list[tuple]:
    return subject.rows(sql, subject.dataset)


def _histogram(name: str, values: Sequence[float]) -> Series:
    counts = Counter(min(int(value * BINS), BINS - 1) for value in values)
    return Series(name, [(at + 0.5) / BINS for at in range(BINS)], [counts[at] for at in range(BINS)], "bars")


def _grades(subject: Subject) -> Section:
    rows = _rows(
        subject,
        "SELECT institution_id, score, grade, grade_stability, versus_inputs, held_back_by, efficiency "
        f"{OF_STUDY} AND score IS NOT NULL ORDER BY score DESC, institution_id",
    )
    counts = Counter(row[2] for row in rows)
    drags = Counter(row[5] for row in rows if row[5])
    header = [
        "Institution",
        "Score",
        "Grade",
        "Stability",
        "Against its inputs",
        "Held back by",
        "Efficiency",
    ]
    return Section(
        "Grades",
        f"{len(rows):,} institutions have a score. {sum(row[3] < 0.8 for row in rows):,} of them keep their "
        "grade less than four times in five when the judgements shift by a step.",
        [
            Figures([(grade.capitalize(), counts[grade]) for grade in GRADES]),
            Chart("Scores", "Score", "Institutions", [_histogram("Score", [r[1] for r in rows])], (0, 1)),
            Bars("The output on which institutions lose the most", drags.most_common()),
            DataTable(header, rows[:LISTED], folded=f"Show the {min(LISTED, len(rows)):,} highest scores"),
        ],
    )


def _weights(subject: Subject) -> Section:
    rows = _rows(
        subject,
        "SELECT indicator || CASE WHEN is_lower_better THEN ' (less is better)' ELSE '' END, weight, "
        "weight_low, weight_high, consistency_ratio FROM marts.indicator_weights WHERE study_id = ? "
        "ORDER BY weight DESC, indicator",
    )
    ratio = rows[0][4]
    return Section(
        "Weights",
        "There are no judgements, so the outputs have equal weights."
        if ratio is None
        else f"From the experts' judgements. Their consistency ratio is {ratio:.3f}; the limit is 0.1.",
        [
            Bars("Weight of each output", [row[:2] for row in rows]),
            DataTable(
                ["Output", "Weight", "5th percentile", "95th percentile"],
                [row[:4] for row in rows],
                folded="Show how far they move when judgements shift",
            ),
        ],
    )


def _selection(subject: Subject) -> Iterator[Section]:
    rows = _rows(
        subject,
        "SELECT step, indicator, CASE WHEN is_kept THEN 'kept' ELSE 'dropped' END, entropy, novelty, "
        "mutual_information, folds_kept FROM marts.input_selection WHERE study_id = ? ORDER BY step",
    )
    if not rows:
        return
    kept, curve = [row for row in rows if row[2] == "kept"], [row[3] for row in rows]
    stop = Series("Where elimination stops", [len(rows) - len(kept)] * 2, [0, curve[0]], "guide")
    relevance = sorted(((row[1], row[5]) for row in kept), key=lambda pair: -pair[1])
    header = [
        "Step",
        "Input",
        "Outcome",
        "Entropy",
        "Novelty",
        "Information on the grade",
        "Folds that kept it",
    ]
    yield Section(
        "Inputs",
        f"{len(kept)} of {len(rows)} inputs are kept. The others add little that these do not hold.",
        [
            Chart(
                "Neighbourhood entropy",
                "Inputs dropped",
                "Bits",
                [Series("Entropy", range(len(curve)), curve), stop],
            ),
            Bars("Mutual information of each kept input with the grade, in bits", relevance),
            DataTable(header, rows, folded="Show the order of elimination"),
        ],
    )


def _network(subject: Subject) -> Section:
    ((status, learnt, order, *accuracies),) = _rows(
        subject,
        "SELECT prediction_status, learnt_grade, grade_order, accuracy, majority_accuracy, linear_accuracy, "
        "unselected_accuracy FROM marts.studies WHERE study_id = ?",
    )
    names = ("Network", "Majority class", "Linear model", "Network on every input")
    blocks: list[object] = [] if status == "ok" else [Notice(f"No grade is predicted: {status}.", "warn")]
    if accuracies[0] is not None:
        blocks.append(Bars("Cross-validated accuracy", list(zip(names, accuracies, strict=True))))
    if status == "ok":
        column = "known_grade" if learnt == "known_grade" else "grade"
        pairs = Counter(_rows(subject, f"SELECT {column}, predicted_grade {OF_STUDY}"))
        counts = [[pairs[actual, predicted] for predicted in order] for actual in order]
        blocks.append(Matrix("Grade (rows) and predicted grade (columns)", order, order, counts))
    lead = "Each grade is predicted from the institution's inputs, by a network that did not see it."
    return Section("Grades from inputs", lead, blocks)


def _efficiency(subject: Subject) -> Iterator[Section]:
    rows = _rows(
        subject,
        f"SELECT efficiency, variable_returns_efficiency, score {OF_STUDY} AND efficiency IS NOT NULL "
        "ORDER BY score, institution_id",
    )
    if not rows:
        return
    constant, variable, scores = zip(*rows, strict=True)
    every = len(rows) // PLOTTED + 1
    points = Series("Institution", scores[::every], constant[::every], "points")
    yield Section(
        "Efficiency",
        f"Of {len(rows):,} institutions, {constant.count(1):,} are efficient with constant returns to scale, "
        f"and {variable.count(1):,} with variable returns.",
        [
            Chart(
                "DEA efficiency",
                "Efficiency",
                "Institutions",
                [_histogram("Constant returns", constant)],
                (0, 1),
            ),
            Chart("Efficiency against score", "Score", "Efficiency", [points], (0, 1)),
        ],
    )
