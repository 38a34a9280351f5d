"""The labelled corpus trains the text model, and the champion screens students' texts. Each fails alone."""

from expectations import conditions as suites
from tasks.conditions.corpus import load_labelled_file, split_corpus
from tasks.conditions.screening import queue_for_review, screen_files
from tasks.conditions.settings import ConditionSettings
from tasks.conditions.students import load_texts_file, new_texts_by_file, warn_of_documents
from tasks.conditions.summary import summarise
from tasks.conditions.training import find_encoder, measure_champion, register_screener, train_screener
from tasks.registry.register import champion_of
from tasks.runtime.ingest import load
from tasks.runtime.run import DatasetRun, Run
from tasks.runtime.subflow import subflow
from tasks.runtime.validate import stage, validate
from warehouse.schema.conditions import CORPUS, ROLE, STUDENTS


def conditions(run: Run, settings: ConditionSettings) -> None:
    found = {CORPUS: run.inbox("texts/labelled"), STUDENTS: run.inbox("texts/students")}
    datasets = run.open(found, is_private=True)
    warn_of_documents(run)
    train_on_corpus.map([each for each in datasets if each.name == CORPUS], settings)
    screen_students.map([each for each in datasets if each.name == STUDENTS])


@subflow
def train_on_corpus(dataset: DatasetRun, settings: ConditionSettings) -> None:
    """Load and split the labelled texts, train the text model, and measure the champion on the test split."""
    sources = load(dataset, load_labelled_file)
    corpus = split_corpus(dataset, sources)
    stage(dataset, validate(dataset, [*dataset.loaded, corpus], suites.CORPUS))

    # Where an encoder's folder lies changes nothing: `find_encoder` gives its content.
    encoder = find_encoder(dataset.run.workspace, settings)
    rest = settings.model_copy(update={"encoder": None})
    champion = register_screener(dataset, train_screener(dataset, corpus, sources, rest, encoder))
    figures = measure_champion(dataset, corpus, champion, settings.risk_labels)
    stage(dataset, validate(dataset, [figures]))


@subflow
def screen_students(dataset: DatasetRun) -> None:
    """Load students' new texts, screen them with the champion, and flag those that need review."""
    if not (sources := load(dataset, load_texts_file, accumulates=True)):
        return
    new = new_texts_by_file(dataset, sources)
    texts = [*new.values()]
    stage(dataset, validate(dataset, [*dataset.loaded, *texts]))

    champion = champion_of(CORPUS, ROLE, dataset)
    screened = screen_files(dataset, new, champion)
    stage(dataset, validate(dataset, screened, suites.SCREENING, given=texts))
    queue, summary = queue_for_review(dataset, screened), summarise(dataset, screened, champion)
    stage(dataset, validate(dataset, [queue, summary], suites.SUMMARY))
