"""Each folder of inbox/institutions/ is a study."""

from prefect import flow

from expectations import institutions as suites
from flows.settings import Settings
from tasks.build import Build, Scope
from tasks.institutions.efficiency import measure_efficiency
from tasks.institutions.grades import publish_grades, register_grader
from tasks.institutions.load import assemble_study, load_folder
from tasks.institutions.scores import score_institutions
from tasks.institutions.training import train_grader
from tasks.institutions.weights import weigh_outputs
from tasks.validate import validate


@flow(validate_parameters=False)
def institutions(build: Build, settings: Settings) -> None:
    build.each(build.open("institutions", build.subfolders("institutions")), evaluate_study)


def evaluate_study(scope: Scope) -> None:
    folder = load_folder(scope)
    design = folder.design
    study = assemble_study(scope, design, folder.tables)
    weights = weigh_outputs(scope, design.outputs, design.lower_is_better, folder.judgements)
    validate(scope, [study, weights], suites.WEIGHTS)

    scores = score_institutions(scope, study, weights)
    efficiency = measure_efficiency(scope, study)
    trained = train_grader(scope, study, None if design.known_grade else scores)
    champion = register_grader(scope, trained)
    grades = publish_grades(scope, study, weights, scores, efficiency, trained, champion)
    validate(scope, [scores, trained, grades], suites.GRADES, suites.TARGETS, given=[study, weights])
