"""The labelled corpus trains the text model, and the champion screens students' texts. Each fails alone."""

from prefect import flow

from expectations import conditions as suites
from flows.settings import Settings
from tasks.build import Build
from tasks.conditions.corpus import read_labelled, split_corpus
from tasks.conditions.screening import queue_for_review, screen_files
from tasks.conditions.students import new_texts_by_file, read_student_texts, warn_of_documents
from tasks.conditions.summary import summarise
from tasks.conditions.training import measure_champion, train_and_register
from tasks.registry.register import champion
from tasks.sources import load_sources
from tasks.validate import validate
from warehouse.schema.conditions import CORPUS, ROLE, STUDENTS


@flow(validate_parameters=False)
def conditions(build: Build, settings: Settings) -> None:
    found = {CORPUS: build.inbox("texts/labelled"), STUDENTS: build.inbox("texts/students")}
    scopes = {scope.dataset: scope for scope in build.open("conditions", found, private=True)}
    warn_of_documents(build)

    if scope := scopes.get(CORPUS):
        with scope.attempt():
            sources = load_sources(scope, read_labelled)
            corpus = split_corpus(scope, sources)
            validate(scope, [*(source.output for source in sources), corpus], suites.CORPUS)
            serving = train_and_register(scope, corpus, sources, settings.conditions)
            validate(scope, [measure_champion(scope, corpus, serving, settings.conditions.risk_labels)])

    if scope := scopes.get(STUDENTS):
        with scope.attempt():
            sources = load_sources(scope, read_student_texts, accumulate=True)
            if not sources:
                return
            texts = new_texts_by_file(scope, sources)
            validate(scope, [*(source.output for source in sources), *texts.values()])
            model = champion(scope, ROLE, CORPUS)
            screened = screen_files(scope, texts, model)
            validate(scope, screened, suites.SCREENING, given=[*texts.values()])
            queue_for_review(scope, screened)
            validate(scope, [summarise(scope, screened, model)], suites.SUMMARY)
