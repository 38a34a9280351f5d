"""The labelled corpus trains the models, and the champions screen students' texts. Each fails alone."""

from expectations import conditions as suites
from tasks.conditions.concern_training import can_read, concern_champion
from tasks.conditions.corpus import check_labels, load_labelled_file, split_corpus
from tasks.conditions.encoder_files import shipped_checksum
from tasks.conditions.queueing import phrases_on_failure, queue_for_review
from tasks.conditions.screening import screen_files, warn_of_texts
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
    screen_students.map([each for each in datasets if each.name == STUDENTS], settings)


@subflow
def train_on_corpus(dataset: DatasetRun, settings: ConditionSettings) -> None:
    """Load and split the labelled texts, train the condition model, and measure its champion."""
    sources = load(dataset, load_labelled_file)
    corpus = split_corpus(dataset, sources)
    stage(dataset, validate(dataset, [*dataset.loaded, corpus], suites.CORPUS))
    names = {source.source_id: source.name for source in sources}
    check_labels(dataset, corpus, names, settings.risk_labels, settings.harmless_labels)

    encoder = find_encoder(dataset.run.workspace, settings)
    trained = train_screener(dataset, corpus, sources, settings.of_training(), encoder, shipped_checksum())
    champion = register_screener(dataset, trained)
    figures = measure_champion(dataset, corpus, champion, settings.risk_labels)
    stage(dataset, validate(dataset, [figures]))


@subflow
def screen_students(dataset: DatasetRun, settings: ConditionSettings) -> None:
    """Load students' new texts, screen them with the phrases and the champions, and flag those to review."""
    if not (sources := load(dataset, load_texts_file, accumulates=True)):
        return
    new = new_texts_by_file(dataset, sources)
    texts = [*new.values()]
    with phrases_on_failure(dataset, new):
        stage(dataset, validate(dataset, [*dataset.loaded, *texts]))
        screener, concerns = champion_of(CORPUS, ROLE, dataset), concern_champion(dataset, settings)
        by_file = screen_files(dataset, new, screener, concerns, can_read(settings))
        screened = [output for outputs in by_file.values() for output in outputs]
        stage(dataset, validate(dataset, screened, suites.SCREENING, given=texts))
    queue, summary = queue_for_review(dataset, by_file), summarise(dataset, screened, screener)
    warn_of_texts(dataset, by_file, screener)
    stage(dataset, validate(dataset, [queue, summary], suites.SUMMARY))
