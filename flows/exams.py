"""ENEM years, mock exams and schools' own tests: load, validate, measure, teach."""

from prefect import flow

from flows.settings import Settings
from tasks.build import Build
from tasks.exams.load import assembled, is_enem, open_exams
from tasks.exams.load_enem import load_enem_year
from tasks.exams.measurement.pipeline import measure_all
from tasks.exams.practice import load_practice
from tasks.exams.school import load_school_test
from tasks.exams.teaching.teach import teach_all


@flow(validate_parameters=False)
def exams(build: Build, settings: Settings) -> None:
    # ENEM years come first: mock exams are made of their items.
    scopes = open_exams(build)
    for scope in scopes:
        with scope.attempt():
            if is_enem(scope.dataset):
                load_enem_year(scope)
            else:
                load_school_test(scope, assembled(build, only_enem=True))
    measure_all(scopes, assembled(build), settings.measurement)
    assessments = assembled(build)
    teach_all(build, scopes, assessments, load_practice(build, assessments), settings.teaching)
