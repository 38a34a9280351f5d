"""What the `meta` tables say: the last run, what changed, files, checks and models."""

import json
from collections.abc import Callable, Iterator

import duckdb

from tasks.registry.candidate import Gate
from tasks.reports.blocks import Badge, DataTable, Figures, Link, Notice, Section, Subject
from warehouse.database import read_only
from warehouse.store.manifest import DatasetState, Manifest, kept_manifests
from warehouse.store.status import Status
from warehouse.store.workspace import Workspace, database_name

LOADED = "SELECT dataset, sum(rows_loaded) FROM meta.sources GROUP BY dataset"
CHECKED = "SELECT dataset, count(*) FILTER (passed), count(*) FROM meta.checks GROUP BY dataset"
FAILED = 'SELECT dataset, suite, "check", unexpected_rows FROM meta.checks WHERE NOT passed ORDER BY ALL'
DECISIONS = """
SELECT strftime(decided_at, '%Y-%m-%d %H:%M'), model_version, decision, decided_by, reason
FROM meta.model_decisions ORDER BY decided_at DESC LIMIT 12
"""
FILES = """
SELECT source, rows_read, rows_loaded, rows_quarantined, checksum[:12]
FROM meta.sources WHERE dataset = ? ORDER BY source
"""
REASONS = """
SELECT reason, count(*) FROM storage.quarantine
WHERE source_id IN (SELECT source_id FROM meta.sources WHERE dataset = ?)
GROUP BY reason ORDER BY 2 DESC, 1 LIMIT 20
"""
DECISION_TONES = {"promoted": "good", "challenger": "warn", "rejected": "bad"}


def sections(
    workspace: Workspace,
    manifest: Manifest,
    status: Status,
    connection: duckdb.DuckDBPyConnection,
    page: Callable[..., str],
) -> Iterator[Section]:
    """`page(dataset, kind)` is the address of a dataset's page."""

    def rows(sql: str) -> list[tuple]:
        return connection.execute(sql).fetchall()

    loaded, checked = dict(rows(LOADED)), {dataset: counts for dataset, *counts in rows(CHECKED)}
    needs = [*map(Notice, status.failures), *(Notice(warning, "warn") for warning in status.warnings)]
    yield Section("The last run", status.headline, needs or [Notice("Nothing needs a person.", "good")])

    champions = {name for state in manifest.datasets.values() for name in state.champions}
    figures = [
        ("Datasets", len(manifest.datasets)),
        ("Rows loaded", sum(filter(None, loaded.values()))),
        ("Checks passed", _ratio(*(sum(counts[n] for counts in checked.values()) for n in (0, 1)))),
        ("Models serving", len(champions)),
    ]
    yield Section("At a glance", "", [Figures(figures)])

    previous, had = _previous(workspace, manifest)
    before = previous.datasets if previous else {}
    changes = [
        (
            Link(name, page(name)) if name in manifest.datasets else name,
            *_change(before.get(name), manifest.datasets.get(name)),
            loaded.get(name),
            _difference(loaded.get(name), had[name]) if name in had else "",
            Link(_ratio(*checked[name]), page(name, "checks")) if name in checked else "",
        )
        for name in sorted({*before, *manifest.datasets})
    ]
    lead = f"Since release {previous.release_id}." if previous else "No earlier release is kept."
    header = ("Dataset", "State", "Why", "Rows", "Rows gained", "Checks passed")
    yield Section("What changed", lead, [DataTable(header, changes)])

    if failed := [(Link(name, page(name, "checks")), *rest) for name, *rest in rows(FAILED)]:
        grid = DataTable(("Dataset", "Suite", "What must hold", "Rows that broke it"), failed)
        yield Section("Failed checks", "The data that failed them was not published.", [grid])
    if decisions := rows(DECISIONS):
        decisions = [
            (at, model, Badge(what.replace("_", " "), DECISION_TONES.get(what, "quiet")), by, why)
            for at, model, what, by, why in decisions
        ]
        grid = DataTable(("When (UTC)", "Model", "Decision", "By", "Reason"), decisions)
        yield Section("Model decisions", "The latest. meta.model_decisions has them all.", [grid])


def dataset_sections(subject: Subject) -> Iterator[Section]:
    gates = []
    for model in _serving(subject.state):
        for (declared,) in subject.rows("SELECT gates FROM meta.models WHERE model_version = ?", model)[-1:]:
            gates += [
                (model, gate.name, gate.value, gate.at_least, gate.at_most) for gate in _gates(declared)
            ]
    if gates:
        grid = DataTable(("Model", "Gate", "Measured", "At least", "At most"), gates)
        yield Section("Models", "Each champion passed these gates, which were fixed beforehand.", [grid])
    header = ("File", "Rows read", "Loaded", "Set aside", "SHA-256")
    blocks = [DataTable(header, subject.rows(FILES, subject.dataset))]
    if reasons := subject.rows(REASONS, subject.dataset):
        blocks.append(DataTable(("Why rows were set aside", "Rows"), reasons))
    yield Section("Files", "Every row read is loaded, or listed by its line in meta.quarantine.", blocks)


def _gates(declared: str) -> list[Gate]:
    return [Gate(**gate) for gate in json.loads(declared)]


def _previous(workspace: Workspace, manifest: Manifest) -> tuple[Manifest | None, dict[str, int | None]]:
    """The release before, and the rows that each of its datasets had."""
    for other in kept_manifests(workspace):
        file = other.folder(workspace) / database_name(restricted=False)
        if other.event_id < manifest.event_id and file.exists():
            with read_only(file) as connection:
                return other, dict(connection.execute(LOADED).fetchall())
    return None, {}


def _change(before: DatasetState | None, now: DatasetState | None) -> tuple[Badge, str]:
    if before is None or now is None:
        return (Badge("new", "good") if now else Badge("removed", "bad")), ""
    if before == now:
        return Badge("same", "quiet"), ""
    had, has = ({source.identity: source.name for source in state.sources} for state in (before, now))
    came, went = {has[key] for key in has.keys() - had}, {had[key] for key in had.keys() - has}
    files = {"New version of": came & went, "Added": came - went, "Took out": went - came}
    why = [f"{verb} {name}" for verb, names in files.items() for name in sorted(names)]
    why += [f"{model} now serves" for model in _serving(now) if model not in _serving(before)]
    shown = why if len(why) <= 8 else [*why[:7], f"and {len(why) - 7} more"]
    return Badge("changed", "warn"), "\n".join(
        shown
    ) or "A file's name, a setting, the program or another dataset changed"


def _serving(state: DatasetState) -> list[str]:
    return [f"{name}/{number}" for name, number in sorted(state.champions.items())]


def _ratio(passed: int, total: int) -> str:
    return f"{passed:,} of {total:,}"


def _difference(now: int | None, before: int | None) -> int | None:
    return (now or 0) - (before or 0) or None
