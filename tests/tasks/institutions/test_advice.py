"""The steps from a study's table to its advice, each writing a real folder, with no night around them."""

import itertools

import numpy as np
import pandas as pd
import pytest

from expectations.institutions import TARGETS
from tasks.institutions.efficiency import measure_efficiency, read_efficiency
from tasks.institutions.scores import score_institutions
from tasks.institutions.size import find_size
from tasks.institutions.targets import read_scores
from tasks.institutions.weights import weigh_outputs
from tasks.runtime.context import StepContext
from tasks.runtime.step import plain
from trilha.simulate.institutions import simulate_size_and_merit
from warehouse.database import connect
from warehouse.schema.institutions import IMPROVEMENTS, LIKE_HAVE_NONE, SLACKS
from warehouse.sources.institutions.design import StudyDesign
from warehouse.sources.institutions.indicators import read_institutions
from warehouse.sources.institutions.study import AssembledStudy, write_study
from warehouse.store.views import query

CAPES_OUTPUTS = ["Dissertacoes", "Teses", "A1", "A2", "B1", "Conferencias", "Livros"]


class Judged:
    def __init__(self, folder, table, **keys):
        self.folder, self.notes, self.design = folder, "", StudyDesign(id="id", **keys)
        folder.mkdir()
        table.rename_axis("id").to_csv(folder / "table.csv")
        institutions, _ = read_institutions([(folder / "table.csv", "table.csv")], self.design)
        context = StepContext(folder / "study-0", "study", 0)
        write_study(context, "study", self.design, institutions)
        self.study = context.commit(facts={"design": plain(self.design)}).typed(AssembledStudy)
        self.weights = self.run(weigh_outputs, self.design.outputs, self.design.lower_is_better, [])
        self.scored = self.run(score_institutions, self.study, self.weights, self.run(find_size, self.study))
        self.grades = read_scores(self.scored).to_pandas().set_axis([*map(int, institutions)]).sort_index()
        self.advice = self.scored.read(IMPROVEMENTS).to_pandas().astype({"institution_id": int})

    def run(self, step, *arguments):
        context = StepContext(self.folder / f"{step.name}-0", "study", 0)
        result = step.function(context, *arguments)
        self.notes += "\n".join(text for text, _ in context.notes)
        return context.commit(facts=result and plain(result)).typed(step.result_type)

    def targets(self, output):
        return self.advice[self.advice.indicator == output].set_index("institution_id").filter(like="target_")


@pytest.fixture
def judge(tmp_path):
    numbers = itertools.count()
    return lambda table, **keys: Judged(tmp_path / str(next(numbers)), table, **keys)


@pytest.fixture
def universities():
    table, random = pd.DataFrame(simulate_size_and_merit(60)), np.random.default_rng(1)
    return table.assign(
        tier=pd.qcut(table.papers, 4, labels=False) + 1,  # follows the outputs more closely than staff does
        founded=random.integers(1850, 2010, 60),
        budget=(table.staff * random.lognormal(0, 0.5, 60)).mask(table.index % 2 == 0),
        employed=random.uniform(60, 95, 60).round(1),
    )


def test_size_is_the_count_that_outputs_follow_and_rates_are_left_alone(judge, universities):
    roles = {"inputs": ["tier", "founded", "budget", "staff"], "outputs": ["papers", "theses", "employed"]}
    judged = judge(universities, **roles, rates="theses")
    standing = judged.scored.result
    assert (standing.size_indicator, standing.outputs_for_size) == ("staff", ["papers"])
    assert standing.leading_score == "score_for_size"
    assert "Size is staff" in judged.notes
    alone = judged.advice[judged.advice.indicator != "papers"]
    assert (alone.level == alone.level_for_size).all()

    measured = judged.run(measure_efficiency, judged.study)
    assert np.isfinite(read_efficiency(measured)["efficiency"]).all()
    assert {"founded", "budget"}.isdisjoint(measured.read(SLACKS)["indicator"].to_pylist())
    assert "leaves out founded (a year), budget (30 empty or negative)" in judged.notes


def test_a_named_size_need_be_no_input_and_without_any_the_scores_agree(judge, universities):
    universities.loc[0, "staff"] = 0
    named = judge(universities, inputs="tier", outputs=["papers", "employed"], size="Staff").grades
    assert named.score_for_size.isna().tolist() == [True] + [False] * 59
    unsized = judge(universities, inputs="tier", outputs=["papers", "employed"])
    assert unsized.scored.result.size_indicator is None
    assert (unsized.grades.score == unsized.grades.score_for_size).all()


def test_an_output_that_no_like_institution_has_is_not_held_against_one(judge, universities):
    universities["patents"] = np.where(universities.staff.rank() > 25, universities.theses, 0)
    judged = judge(universities, inputs="staff", outputs=["papers", "patents"])
    smallest = universities.staff.idxmin()
    papers, patents = judged.advice[judged.advice.institution_id == smallest].itertuples()
    assert patents.exemption == LIKE_HAVE_NONE
    assert judged.targets("patents").loc[smallest].isna().all()
    assert judged.grades.score_for_size[smallest] == pytest.approx(papers.level_for_size)
    assert judged.grades.held_back_by[smallest] == "papers"


def test_the_check_on_targets_fails_one_beyond_reach(judge, universities):
    judged = judge(universities, inputs="staff", outputs=["papers", "theses"])
    (file,) = judged.scored.files(IMPROVEMENTS)
    verdicts = []
    for factor in (1, 10):
        judged.advice.assign(
            institution_id=judged.advice.institution_id.astype(str),
            target_alone_for_size=factor * judged.advice.target_alone_for_size,
        ).to_parquet(file)
        checked = query(connect(), TARGETS.select, [judged.study, judged.weights, judged.scored])
        verdicts += checked.aggregate("bool_and(is_within_reach)").fetchall()
    assert verdicts == [(True,), (False,)]


@pytest.mark.parametrize(
    "keys",
    [
        {"inputs": ["Docentes", "Inicio Doutorado", "Inicio Mestrado"]},
        {"inputs": ["Docentes"]},
        {"inputs": ["Docentes"], "applies_when": {"Teses": "Inicio Doutorado"}},
    ],
)
def test_capes_programmes_get_plans_that_work_and_no_theses_without_a_doctorate(judge, shared_data, keys):
    capes = pd.read_csv(shared_data / "institutions/capes_2010.csv")
    judged, without = (
        judge(capes, outputs=CAPES_OUTPUTS, **keys),
        capes.index[capes["Inicio Doutorado"].isna()],
    )
    assert len(without) == 542
    assert judged.targets("Teses").reindex(without).isna().all(axis=None)
    assert (
        judged.targets("Teses").target_together_for_size > capes.Teses[judged.targets("Teses").index]
    ).any()
    assert not (judged.grades.loc[without, ["held_back_by", "held_back_by_for_size"]] == "Teses").any(
        axis=None
    )

    worst = judged.grades.score_for_size.idxmin()
    plan = judged.advice[judged.advice.institution_id == worst].dropna(subset="target_together_for_size")
    capes.loc[worst, plan.indicator] = plan.target_together_for_size.to_numpy()
    again = judge(capes, outputs=CAPES_OUTPUTS, **keys)
    assert again.grades.grade_for_size[worst] == judged.grades.next_grade_for_size[worst]
