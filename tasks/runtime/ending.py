"""The end of a run: what it found, its champions and its release enter the ledger together."""

from dataclasses import asdict, dataclass

from tasks.runtime.publish import changes, move_aliases, publishing
from tasks.runtime.run import DatasetRun, Run, as_task
from warehouse.errors import explain
from warehouse.schema.meta import CHECKS
from warehouse.store import release
from warehouse.store.decisions import ModelLog
from warehouse.store.manifest import DatasetState, Manifest, encode
from warehouse.store.status import Finding, refused_checks, standing_findings


@dataclass(frozen=True)
class Night:
    release_id: str | None
    """None when there was nothing new to publish."""
    changed: list[str]
    findings: list[Finding]
    new_flags: int
    timings: list[tuple[str, str, float]]

    @property
    def failures(self) -> list[str]:
        return [finding.text for finding in self.findings if finding.fails_the_run]


def publish_run(run: Run, pipelines: list[str]) -> Night:
    def publish() -> Night:
        """Build the release in private, and switch `current` to it."""
        try:
            with run.timing("release", "publish"):
                with publishing(run.workspace, run.settings.releases):
                    night = _record(run, pipelines)
                used = [*(d.used for d in run.datasets.values()), *refused_checks(run.workspace).values()]
                in_use = {output.path for outputs in used for output in outputs}
                release.prune(run.workspace, run.settings.releases.keep, in_use)
                return night
        except Exception as error:
            failure = explain(error, "publishing")
        raise failure from None

    night = as_task("publish", publish, publish.__doc__)()
    move_aliases(run.workspace, run.settings.registry)
    return night


def _record(run: Run, pipelines: list[str]) -> Night:
    states = dict(run.published)
    for dataset in run.datasets.values():
        if state := dataset.state():
            states[dataset.name] = state
            _record_promotions(dataset)
            _record_returns(dataset, state)
    findings = [*run.findings, *(each for dataset in run.datasets.values() for each in dataset.findings)]
    _record_findings(run, findings, pipelines)

    previous, told = run.previous, changes(run.workspace)
    is_new = (states, told) != (previous.datasets, previous.changes) if previous else bool(states)
    if is_new:
        parent = None
        if previous:
            parent = previous.parent_id if states == previous.datasets else previous.release_id
        manifest = Manifest(run.run_id, dict(sorted(states.items())), parent, run.settings_fingerprint, told)
        manifest.record(run.workspace)
    changed = sorted(name for name in states if states[name] != run.published.get(name))
    return Night(run.run_id if is_new else None, changed, findings, run.new_flags, run.timings)


def _record_promotions(dataset: DatasetRun) -> None:
    for name, version in dataset.promotions.items():
        ModelLog(dataset.run.workspace.ledger).decide(name, version, "promoted", "passed its gates", "gates")
        dataset.say(f"Model {name}/{version} is the champion.")


def _record_returns(dataset: DatasetRun, state: DatasetState) -> None:
    """What a rollback had held is no longer held once the dataset has published it, or published past it."""
    workspace, exclusion = dataset.run.workspace, dataset.exclusion
    loaded = {source.identity for source in state.sources}
    back = [source for source in exclusion.withdrawn if source.identity in loaded]
    if back or exclusion.returning or exclusion.settings:
        workspace.ledger.append("restored", dataset=dataset.name, sources=encode(back, workspace))


def _record_findings(run: Run, findings: list[Finding], pipelines: list[str]) -> None:
    """Tonight's, and what the pipelines that did not run tonight last found."""
    ledger = run.workspace.ledger
    standing = [each for each in standing_findings(ledger) if each.pipeline not in (None, *pipelines)]
    failing = {finding.dataset for finding in standing if finding.kind == "failure"}
    last = ledger.last("run_finished") or {}
    refused = {name: paths for name, paths in last.get("refused_outputs", {}).items() if name in failing}
    checks = [row for row in last.get("failed_checks", ()) if row["dataset"] in failing]
    for dataset in run.datasets.values():
        if evidence := dataset.failed_check:
            refused[dataset.name] = [encode(evidence, run.workspace)["path"]]
            checks += [row for row in evidence.read(CHECKS).to_pylist() if not row["passed"]]
    ledger.append(
        "run_finished",
        run_id=run.run_id,
        failures=[finding.text for finding in findings if finding.fails_the_run],
        findings=[asdict(finding) for finding in (*findings, *standing)],
        failed_checks=checks,
        refused_outputs=refused,
        timings=run.timings,
    )
