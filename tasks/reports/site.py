"""Write a release's `reports/`: an overview, and for each dataset a page and its Data Docs."""

import json
import logging
import re
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from markupsafe import Markup

from tasks.build import explain
from tasks.reports import conditions, exams, institutions, overview
from tasks.reports.blocks import Link, Notice, Section, Subject
from tasks.reports.html import render_page, render_sections
from tasks.steps import fingerprint
from tasks.validate import RESULTS
from warehouse.database import read_only
from warehouse.store.manifest import Manifest
from warehouse.store.outputs import Output
from warehouse.store.workspace import Workspace, database_name, flush

SECTIONS: dict[str, Callable[[Subject], Iterable[Section]]] = {
    "exams": exams.sections,
    "conditions": conditions.sections,
    "institutions": institutions.sections,
}


class Fragments:
    """HTML kept in the store between releases, under a fingerprint of all that it shows."""

    def __init__(self, workspace: Workspace) -> None:
        self.folder = workspace.store / "reports"
        self.folder.mkdir(exist_ok=True)
        self.used: set[Path] = set()

    def get(self, identity: object, draw: Callable[[], str]) -> Markup:
        file = self.folder / f"{fingerprint([version('trilha'), identity])}.html"
        if not file.exists():
            draft = self.folder / "draft"
            draft.write_text(draw(), encoding="utf-8")
            flush(draft)
            draft.rename(file)
        self.used.add(file)
        return Markup(file.read_text(encoding="utf-8"))

    def sweep(self) -> None:
        for file in set(self.folder.iterdir()) - self.used:
            file.unlink()


def write_report(workspace: Workspace, manifest: Manifest, release: Path) -> None:
    """The whole report, or one page that says why there is none: a picture must not hold back the tables."""
    folder = release / "reports"
    try:
        _write(folder, _pages(workspace, manifest, release))
    except OSError:
        raise
    except Exception as error:
        refusal = explain(error, "the report", private=True)
        logging.getLogger(__name__).warning(str(refusal))
        section = Section("No report", "The tables of this release are whole.", [Notice(str(refusal))])
        shutil.rmtree(folder, ignore_errors=True)
        page = render_page("Release report", manifest.release_id, [], render_sections([section]))
        _write(folder, {"index.html": page})


def page_name(dataset: str, kind: str = "dataset") -> str:
    plain = re.sub(r"[^a-z0-9-]", "_", dataset.lower())[:80]
    return f"{kind}-{plain}.html" if plain == dataset else f"{kind}-{plain}-{fingerprint(dataset)[:6]}.html"


def _write(folder: Path, pages: dict[str, str]) -> None:
    folder.mkdir()
    for name, page in pages.items():
        (folder / name).write_text(page, encoding="utf-8")


def _pages(workspace: Workspace, manifest: Manifest, release: Path) -> dict[str, str]:
    fragments, pages = Fragments(workspace), {}
    home, subtitle = Link("Overview", "index.html"), f"Release {manifest.release_id}"
    erasures = [event["event_id"] for event in workspace.ledger.latest("erasure")]
    checks = _checks(workspace, manifest)
    with read_only(release / database_name(restricted=False)) as connection:
        for name, state in manifest.datasets.items():
            subject = Subject(name, state, connection)
            drawn = fragments.get([name, state.outputs, erasures], partial(_draw_dataset, subject))
            body = drawn + render_sections(overview.dataset_sections(subject))
            links = [home, Link("Data checks", page_name(name, "checks"))]
            pages[page_name(name)] = render_page(name, subtitle, links, body)
        for name, outputs in checks.items():
            links = [home, *([Link(name, page_name(name))] if name in manifest.datasets else [])]
            body = render_sections(_data_docs(fragments, outputs))
            pages[page_name(name, "checks")] = render_page(f"Data checks of {name}", subtitle, links, body)
        body = render_sections(overview.sections(workspace, manifest, connection, page_name))
    pages[home.target] = render_page("Release report", subtitle, [], body)
    fragments.sweep()
    return pages


def _draw_dataset(subject: Subject) -> str:
    sections = SECTIONS.get(subject.state.pipeline)
    return render_sections(sections(subject) if sections else ())


def _checks(workspace: Workspace, manifest: Manifest) -> dict[str, list[Output]]:
    """Each dataset's check outputs: first those that refused new data in the last run, then the published."""
    checks = {name: [o for o in s.outputs if o.step == "check"] for name, s in manifest.datasets.items()}
    for run in workspace.ledger.latest("run_finished"):
        for name, paths in run.get("refused_outputs", {}).items():
            refused = [Output(workspace.root / path) for path in paths]
            checks[name] = [output for output in refused if output.exists] + checks.get(name, [])
    return checks


def _data_docs(fragments: Fragments, outputs: list[Output]) -> Iterable[Section]:
    for output in outputs:
        is_refused = bool(output.facts["failures"])
        for suite in json.loads((output.path / RESULTS).read_text()):
            if is_refused and suite["success"]:
                continue
            for result in suite["results"]:
                # Without these, a suite that passes reads the same for every dataset and on every night.
                result["expectation_config"].pop("id", None)
                result["expectation_config"]["kwargs"].pop("batch_id", None)
            table = fragments.get(suite["results"], partial(_draw_results, suite["results"]))
            lead = "New data failed here, and was not published." if is_refused else ""
            yield Section(suite["suite_name"], lead, [table])


def _draw_results(results: list[dict[str, Any]]) -> str:
    from expectations.data_docs import results_table

    return results_table(results)
