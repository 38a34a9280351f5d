"""Teaching's part of the exam flow."""

from collections.abc import Mapping
from dataclasses import replace

from expectations.teaching import TEACHING_SUITES
from tasks.build import Build, Scope
from tasks.exams.measurement.pipeline import Measured, measured_in
from tasks.exams.practice import PracticeAnswers
from tasks.exams.school import design_of, reserved_papers
from tasks.exams.teaching.item_bank import Digested, build_item_bank
from tasks.exams.teaching.recommend import describe_recommender, mark_practice, recommend_shard
from tasks.exams.teaching.settings import TeachingSettings
from tasks.exams.teaching.train import FALLBACK, MACHINE, package_recommender, train_boltzmann
from tasks.registry.register import Champion, register
from tasks.validate import validate
from warehouse.sources.enem.layout import is_enem
from warehouse.store.outputs import Output

ROLES = {MACHINE: "boltzmann", FALLBACK: "teaching-1pl"}


def teach_all(
    build: Build,
    scopes: list[Scope],
    assembled: Mapping[str, Output],
    practice: Mapping[str, PracticeAnswers],
    settings: TeachingSettings,
) -> None:
    """After every assessment is measured, since each ENEM year's items are the others' bank."""
    measured = {name: found for name, state in build.states().items() if (found := measured_in(state))}
    years = [
        (assembled[name], replace(measured[name], scores=())) for name in sorted(measured) if is_enem(name)
    ]

    def teach_from_the_bank(scope: Scope) -> None:
        if assembled[name := scope.dataset].facts["students"]:
            roster = name if is_enem(name) else design_of(assembled[name]).roster
            reserved = reserved_papers(assembled.values(), roster)
            gathered = build_item_bank(scope, assembled[name], measured[name], years, reserved)
            bank = Digested(gathered.facts["digest"], gathered)
            teach(scope, assembled[name], measured[name], bank, practice.get(name), settings)

    build.each(scopes, teach_from_the_bank)


def teach(
    scope: Scope,
    assessment: Output,
    measured: Measured,
    bank: Digested,
    practice: PracticeAnswers | None,
    settings: TeachingSettings,
) -> None:
    """Fit, gate and register the assessment's model, then write traits and lists from the champion."""
    if not (champion := _champion(scope, assessment, measured, bank, settings)):
        return
    outputs = [describe_recommender(scope, champion, bank)]
    later: list[Digested | None] = [None] * len(measured.scores)
    if practice:
        outputs.append(marked := mark_practice(scope, assessment, champion, bank, practice))
        later = [Digested(digest, marked) if digest else None for digest in marked.facts["digests"]]
    outputs += recommend_shard.map(
        scope,
        [
            (assessment, shard, measured.keys, scores, champion, bank, later[shard])
            for shard, scores in enumerate(measured.scores)
        ],
    )
    validate(scope, outputs, *TEACHING_SUITES)


def _champion(
    scope: Scope, assessment: Output, measured: Measured, bank: Digested, settings: TeachingSettings
) -> Champion | None:
    """The Boltzmann machine, or the shrunken 1PL where no machine has passed its gates."""
    for kind in (MACHINE, FALLBACK):
        fitted = train_boltzmann(
            scope, assessment, measured, kind, settings.sample_size, settings.most_traits, settings.neighbours
        )
        if fitted.facts["kind"] is None:
            scope.say("Every sheet is blank or unscored, so there are no traits or study plans.")
            return None
        packaged = package_recommender(scope, fitted, bank, settings)
        registration = register(scope, ROLES[fitted.facts["kind"]], packaged)
        if champion := registration.champion:
            if failed := "; ".join(registration.failed_gates):
                scope.say(f"Study plans come from the earlier {champion.model_version}: {failed}.", loud=True)
            return champion
    raise RuntimeError("the shrunken 1PL failed its gate")
