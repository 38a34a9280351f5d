"""ENEM years, mock exams and schools' own tests: load, validate, measure, teach."""

from functools import partial

from prefect import flow

from flows.settings import Settings
from tasks.build import Build
from tasks.exams.load import assembled, open_exams
from tasks.exams.load_enem import load_enem_year
from tasks.exams.measurement.pipeline import measure, measure_in_order
from tasks.exams.practice import load_practice
from tasks.exams.school import load_school_test
from tasks.exams.teaching.teach import teach_all
from warehouse.sources.enem.layout import is_enem


@flow(validate_parameters=False)
def exams(build: Build, settings: Settings) -> None:
    # ENEM years come first: mock exams are made of their items.
    scopes = open_exams(build)
    years = [scope for scope in scopes if is_enem(scope.dataset)]
    school_tests = [scope for scope in scopes if scope not in years]
    build.each(years, load_enem_year)
    build.each(school_tests, partial(load_school_test, enem=assembled(build, only_enem=True)))

    build.each(years, partial(measure, assembled=assembled(build), settings=settings.measurement))
    measure_in_order(school_tests, assembled(build), settings.measurement)

    assessments = assembled(build)
    teach_all(build, scopes, assessments, load_practice(build, assessments), settings.teaching)
