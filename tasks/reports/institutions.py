"""A study's page: grades, weights, selection, the network and efficiency. Then each institution's."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tasks.reports.blocks import (
    Badge,
    Bars,
    DataTable,
    Figures,
    Link,
    Matrix,
    Notice,
    Section,
    Subject,
    page_name,
)
from tasks.reports.charts import Chart, Series
from tasks.reports.institution_page.layout import file_name, linked_pages
from tasks.reports.institution_page.phrases import ENGLISH, PORTUGUESE
from tasks.reports.institution_page.reading import read_study
from tasks.reports.institution_page.wording import STABLE
from warehouse.database import Row, named_rows
from warehouse.schema.institutions import FOR_SIZE, GRADES

PLOTTED, BINS = 1500, 20
TONES = dict(zip(GRADES, ("bad", "warn", "good", "good"), strict=True))


def sections(subject: Subject) -> Iterator[Section]:
    [study] = named_rows(subject.connection, "FROM marts.studies WHERE study_id = ?", [subject.dataset])
    suffix = FOR_SIZE if study["leading_score"] == "score_for_size" else ""
    lowest_first = (
        f"FROM marts.institution_grades WHERE study_id = ? ORDER BY score{suffix}, score, institution_id"
    )
    institutions = named_rows(subject.connection, lowest_first, [subject.dataset])
    yield _every_institution(subject, study, institutions, suffix)
    yield _grades(institutions, suffix)
    yield from _size(study, institutions)
    yield _weights(subject)
    yield from _selection(subject)
    yield _network(study, institutions)
    yield from _efficiency(institutions, suffix)


def subpages(subject: Subject) -> Iterator[tuple[str, str]]:
    return linked_pages(read_study(subject.connection, subject.dataset), f"../{page_name(subject.dataset)}")


def _rows(subject: Subject, sql: str) -> list[tuple]:
    return subject.rows(sql, subject.dataset)


def _histogram(name: str, values: Sequence[float]) -> Series:
    counts = Counter(min(int(value * BINS), BINS - 1) for value in values)
    return Series(name, [(at + 0.5) / BINS for at in range(BINS)], [counts[at] for at in range(BINS)], "bars")


def _every_institution(subject: Subject, study: Row, institutions: list[Row], suffix: str) -> Section:
    folder = subject.folder
    columns = {"Score": "score" + suffix, "Held back by": "held_back_by" + suffix}
    if study["outputs_for_size"]:
        columns |= {"Paper's grade": "grade"} if suffix else {"Grade for size": "grade_for_size"}
    columns |= {"Against its inputs": "versus_inputs", "Efficiency": "efficiency"}
    if any(row["name"] for row in institutions):
        columns = {"Id": "institution_id"} | columns
    rows = [
        [
            Link(
                row["name"] or row["institution_id"],
                f"{folder}/{file_name(ENGLISH['tag'], row['institution_id'])}",
            ),
            Badge(grade, TONES[grade]) if (grade := row["grade" + suffix]) else None,
            Link(PORTUGUESE["language"], f"{folder}/{file_name(PORTUGUESE['tag'], row['institution_id'])}"),
            *(row[column] for column in columns.values()),
        ]
        for row in institutions
    ]
    lead = f"All {len(rows):,}, from the lowest score up. Each has a page with its advice."
    if suffix:
        lead += f" The paper's score mostly follows {study['size_indicator']}, so these are grades for size."
    header = ["Institution", "Grade for size" if suffix else "Grade", "Page in", *columns]
    return Section("Institutions", lead, [DataTable(header, rows, scrolls=True)])


def _grades(institutions: list[Row], suffix: str) -> Section:
    def column(name: str) -> list:
        return [row[name + suffix] for row in institutions if row[name + suffix] is not None]

    scores, counts = column("score"), Counter(column("grade"))
    unstable = sum(share < STABLE for share in column("grade_stability"))
    return Section(
        "Grades for size" if suffix else "Grades",
        f"{len(scores):,} institutions have a score. {unstable:,} of them keep their "
        "grade less than four times in five when the judgements shift by a step.",
        [
            Figures([(grade.capitalize(), counts[grade]) for grade in GRADES]),
            Chart("Scores", "Score", "Institutions", [_histogram("Score", scores)], (0, 1)),
            Bars(
                "The output on which institutions lose the most",
                Counter(column("held_back_by")).most_common(),
            ),
        ],
    )


def _size(study: Row, institutions: list[Row]) -> Iterator[Section]:
    if not study["outputs_for_size"]:
        return
    size = study["size_indicator"]
    sized = sorted((row for row in institutions if row["size"]), key=lambda row: row["size"])
    plotted = sized[:: len(sized) // PLOTTED + 1]
    sizes = [row["size"] for row in plotted]
    charts = [
        Chart(
            title,
            size,
            "Score",
            [Series(title, sizes, [row[name] for row in plotted], "points")],
            None,
            (0, 1),
        )
        for title, name in (("The paper's score", "score"), ("Score for size", "score_for_size"))
    ]
    pairs = Counter((row["grade"], row["grade_for_size"]) for row in institutions)
    counts = [[pairs[papers, fair] for fair in GRADES] for papers in GRADES]
    yield Section(
        "Size",
        f"Size is {size}. Its rank correlation is {study['size_correlation']:.2f} with the paper's score, "
        f"and {study['size_correlation_for_size']:.2f} with the score for size, which judges these against "
        f"institutions of like size: {', '.join(study['outputs_for_size'])}.",
        [
            *charts,
            Matrix("The paper's grade (rows) and the grade for size (columns)", GRADES, GRADES, counts),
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


def _network(study: Row, institutions: list[Row]) -> Section:
    status, order = study["prediction_status"], study["grade_order"]
    names = {
        "Network": "accuracy",
        "Majority class": "majority_accuracy",
        "Linear model": "linear_accuracy",
        "Network on every input": "unselected_accuracy",
    }
    blocks: list[object] = [] if status == "ok" else [Notice(f"No grade is predicted: {status}.", "warn")]
    if study["uses_selection"] is False:
        names["Network on the selected inputs"] = "selected_accuracy"
        blocks.append(Notice("Selection cost accuracy, so the network takes every input.", "warn"))
    if study["accuracy"] is not None:
        blocks.append(Bars("Cross-validated accuracy", [(name, study[of]) for name, of in names.items()]))
    if status == "ok":
        pairs = Counter((row[study["learnt_grade"]], row["predicted_grade"]) for row in institutions)
        counts = [[pairs[actual, predicted] for predicted in order] for actual in order]
        blocks.append(Matrix("Grade (rows) and predicted grade (columns)", order, order, counts))
    learnt = "known grade" if study["learnt_grade"] == "known_grade" else "grade by the paper's score"
    lead = f"Each institution's {learnt} is predicted from its inputs, by a network that did not see it."
    return Section("Grades from inputs", lead, blocks)


def _efficiency(institutions: list[Row], suffix: str) -> Iterator[Section]:
    columns = ("efficiency", "variable_returns_efficiency", "score" + suffix)
    rows = [[row[name] for name in columns] for row in institutions if row["efficiency"] is not None]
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
