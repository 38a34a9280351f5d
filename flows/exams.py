"""ENEM years, mock exams and schools' own tests.

Each has two subflows. Every assessment is measured before any is given recommendations, since those draw on
all ENEM years' items, on the papers that tests reserve, and on pupils' practice.
"""

from collections.abc import Callable
from dataclasses import replace

from expectations import exams as suites
from expectations.measurement import ITEMS, REPAIRS, SCORES
from expectations.teaching import TEACHING_SUITES
from tasks.exams.assembled import Assembled
from tasks.exams.load_enem import assemble_enem_year, load_enem_file, open_years
from tasks.exams.load_practice import (
    DATASET,
    MatchedPractice,
    PracticeAnswers,
    by_assessment,
    load_practice_file,
    match_practice,
    published_practice,
    require_known,
)
from tasks.exams.load_school import (
    SHEETS,
    assemble_school_test,
    blueprint_of,
    load_school_file,
    open_tests,
    reserved_papers,
    roster_of,
    with_role,
)
from tasks.exams.measurement.calibrate import calibrate_items
from tasks.exams.measurement.check_booklets import check_booklets
from tasks.exams.measurement.diagnose import diagnose_items
from tasks.exams.measurement.measured import UNREGISTERED, Measured, as_published, register_irt_model
from tasks.exams.measurement.score import score_shard
from tasks.exams.measurement.settings import MeasurementSettings
from tasks.exams.measurement.summarise import summarise_scores
from tasks.exams.teaching.item_bank import Digested, build_item_bank
from tasks.exams.teaching.recommend import describe_recommender, mark_practice, recommend_shard
from tasks.exams.teaching.settings import TeachingSettings
from tasks.exams.teaching.train import FALLBACK, MACHINE, ROLES, package_recommender, train_boltzmann
from tasks.registry.candidate import Champion
from tasks.registry.register import register
from tasks.runtime.ingest import load
from tasks.runtime.run import DatasetRun, Run
from tasks.runtime.subflow import subflow
from tasks.runtime.validate import stage, validate
from warehouse.errors import InputError
from warehouse.responses.assessment import Assessment
from warehouse.sources.enem.layout import is_enem
from warehouse.store.outputs import Output

Exams = dict[str, Measured]


def exams(run: Run, measurement: MeasurementSettings, teaching: TeachingSettings) -> None:
    years, tests = open_years(run), open_tests(run)
    tonight = measure_year.map(years, measurement)
    enem = {year.name: found for year in years if (found := tonight.get(year.name) or as_published(year))}
    measured = enem | _measure_in_order(tests, enem, measurement)

    practice = {}
    for dataset in run.open({DATASET: run.inbox("practice")}, kind=DATASET):
        practice = by_assessment(load_practice(dataset, measured) or published_practice(dataset))
    recommend.map([*years, *tests], measured, practice, teaching)


@subflow
def measure_year(year: DatasetRun, settings: MeasurementSettings) -> Measured:
    """Load and check an ENEM year, calibrate its items, and score its candidates."""
    number = int(year.name.rpartition("-")[2])
    sources = load(year, load_enem_file, number, roster=lambda _: year.name)
    assessment = assemble_enem_year(year, number, sources)
    checked = validate(year, [*year.loaded, assessment], suites.ITEM_PARAMETERS, suites.ANSWER_SHEETS)
    stage(year, checked)
    return _measure(year, assessment, {}, None, settings)


@subflow
def measure_test(
    test: DatasetRun, enem: Exams, measured: Callable[[str], Measured], settings: MeasurementSettings
) -> Measured:
    """Load and check a school's test or mock exam, calibrate its items, and score its pupils."""
    sources = load(test, load_school_file, roster=roster_of)
    blueprint = blueprint_of(sources, f"inbox/assessments/{test.name}")
    # Only the years that it names, so that loading another year reruns nothing here.
    years = {name: year.assessment for name, year in enem.items() if name in blueprint.years}
    assessment = assemble_school_test(test, with_role(sources, "responses"), blueprint, years)
    stage(test, validate(test, [*test.loaded, assessment]))

    lenders, booklets = {name: measured(name).model for name in assessment.result.lenders}, None
    if (assessment.path / SHEETS).exists():
        year = enem[assessment.result.source_assessments[0]]
        booklets = check_booklets(test, assessment, year.assessment, year.model)
    return _measure(test, assessment, lenders, booklets, settings)


def _measure(
    dataset: DatasetRun,
    assessment: Output[Assembled],
    lenders: dict[str, Champion],
    booklets: Output | None,
    settings: MeasurementSettings,
) -> Measured:
    fitted = calibrate_items(dataset, assessment, lenders, settings.sample, settings.most_steps)
    if fitted.result.untrained:
        model = Champion(UNREGISTERED, fitted)
        diagnosis = diagnose_items(dataset, assessment, model, None, 0)
        stage(dataset, validate(dataset, [fitted, diagnosis]))
        return Measured(assessment, model, diagnosis)

    model = register_irt_model(dataset, fitted)
    diagnosis = diagnose_items(dataset, assessment, model, booklets, settings.sample)
    shards = range(len(Assessment(assessment.path).shards))
    scores = score_shard.map(dataset, [(assessment, shard, model, booklets) for shard in shards])
    summary = summarise_scores(dataset, assessment, model, scores, settings.smallest_group)
    outputs = [diagnosis, *scores, summary, *filter(None, [booklets])]
    stage(dataset, validate(dataset, outputs, SCORES, REPAIRS, ITEMS, given=[assessment]))
    return Measured(assessment, model, diagnosis, tuple(scores))


def _measure_in_order(tests: list[DatasetRun], enem: Exams, settings: MeasurementSettings) -> Exams:
    """A test that is anchored to another has that one measured first."""
    waiting, done, chain = {test.name: test for test in tests}, dict(enem), []

    def measure(test: DatasetRun) -> None:
        chain.append(test.name)
        if found := measure_test(test, enem, lender, settings) or as_published(test):
            done[test.name] = found
        chain.pop()

    def lender(name: str) -> Measured:
        if name in chain:
            cause = f"its anchors lead back to itself: {' > '.join((*chain, name))}."
            raise InputError(chain[-1], cause, "Remove `anchor` from the first test's assessment.toml.")
        if name in waiting:
            measure(waiting.pop(name))
        if name not in done:
            step = f"Check the name, put {name} in the inbox or put it right, and run again."
            raise InputError(chain[-1], f"it takes curves from {name}, which has not been measured.", step)
        return done[name]

    while waiting:
        measure(waiting.pop(next(iter(waiting))))
    return done


@subflow
def load_practice(practice: DatasetRun, measured: Exams) -> Output[MatchedPractice]:
    """Load the answers that pupils gave after their exams, and match them to students and items."""
    sources = sorted(load(practice, load_practice_file), key=lambda source: source.name)
    matched = match_practice(
        practice, sources, {name: each.assessment for name, each in sorted(measured.items())}
    )
    require_known(practice, sources, matched.result)
    stage(practice, validate(practice, [*practice.loaded, matched]))
    return matched


@subflow
def recommend(
    dataset: DatasetRun, measured: Exams, practice: dict[str, PracticeAnswers], settings: TeachingSettings
) -> None:
    """Train an assessment's Boltzmann machine, and make each student's traits and study plan."""
    exam = measured[dataset.name]
    if not (assembled := exam.assessment.result).students:
        return
    roster = assembled.design.roster if assembled.design else dataset.name
    reserved = reserved_papers((each.assessment.result for each in measured.values()), roster)
    years = [replace(year, scores=()) for name, year in measured.items() if is_enem(name)]
    items = build_item_bank(dataset, exam, years, reserved)
    bank = Digested(items.result, items)
    if not (model := _train_and_register(dataset, exam, bank, settings)):
        return

    outputs: list[Output] = [describe_recommender(dataset, model, bank)]
    later: list[Digested | None] = [None] * len(exam.scores)
    if answers := practice.get(dataset.name):
        outputs.append(marked := mark_practice(dataset, exam.assessment, model, bank, answers))
        later = [Digested(digest, marked) if digest else None for digest in marked.result]
    shards = [
        (exam.assessment, n, exam.keys, scores, model, bank, later[n]) for n, scores in enumerate(exam.scores)
    ]
    outputs += recommend_shard.map(dataset, shards)
    stage(dataset, validate(dataset, outputs, *TEACHING_SUITES))


def _train_and_register(
    dataset: DatasetRun, exam: Measured, bank: Digested, settings: TeachingSettings
) -> Champion | None:
    """The Boltzmann machine, or the shrunken 1PL where no machine has passed its gates."""
    for kind in (MACHINE, FALLBACK):
        fitted = train_boltzmann(
            dataset, exam, kind, settings.sample_size, settings.most_traits, settings.neighbours
        )
        if fitted.result is None:
            dataset.say("Every sheet is blank or unscored, so there are no traits or study plans.")
            return None
        registration = register(
            dataset, ROLES[fitted.result], package_recommender(dataset, fitted, bank, settings)
        )
        if champion := registration.champion:
            if failed := registration.failed_gates:
                dataset.say(
                    f"Study plans come from the earlier {champion.model_version}: {failed}.", loud=True
                )
            return champion
    raise RuntimeError("the shrunken 1PL failed its gate")
