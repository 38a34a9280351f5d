"""Each folder of inbox/institutions/ is a study."""

from expectations import institutions as suites
from tasks.institutions.efficiency import measure_efficiency
from tasks.institutions.grades import grade_institutions, register_grader
from tasks.institutions.load import assemble_study, institutions_in, load_study_file, sort_out
from tasks.institutions.scores import score_institutions
from tasks.institutions.size import find_size
from tasks.institutions.training import train_grader
from tasks.institutions.weights import weigh_outputs
from tasks.runtime.ingest import load
from tasks.runtime.run import DatasetRun, Run
from tasks.runtime.subflow import subflow
from tasks.runtime.validate import stage, validate


def institutions(run: Run) -> None:
    grade_study.map(run.open(run.subfolders("institutions")))


@subflow
def grade_study(dataset: DatasetRun) -> None:
    """Load a study, weigh its outputs, score its institutions and train the network that predicts grades."""
    folder = sort_out(dataset, load(dataset, load_study_file, members=institutions_in))
    design = folder.design
    study = assemble_study(dataset, design, folder.tables)
    weights = weigh_outputs(dataset, design.outputs, design.lower_is_better, folder.judgements)
    stage(dataset, validate(dataset, [study, weights], suites.WEIGHTS))

    scores = score_institutions(dataset, study, weights, find_size(dataset, study))
    efficiency = measure_efficiency(dataset, study)
    trained = train_grader(dataset, study, None if design.known_grade else scores)
    champion = register_grader(dataset, trained)
    grades = grade_institutions(dataset, study, weights, scores, efficiency, trained, champion)
    outputs = [scores, efficiency, trained, grades]
    stage(dataset, validate(dataset, outputs, *suites.RESULTS, given=[study, weights]))
