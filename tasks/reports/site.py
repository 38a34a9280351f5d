"""Write a release's `reports/`: an overview, and for each dataset a page and its Data Docs."""

import json
import logging
import re
import shutil
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from markupsafe import Markup

from tasks.reports import overview
from tasks.reports.blocks import Link, Notice, Section, Subject
from tasks.reports.html import render_page, render_sections
from tasks.runtime.fingerprint import code_fingerprint, fingerprint
from warehouse.database import read_only
from warehouse.errors import explain
from warehouse.schema.meta import CHECK_RESULTS
from warehouse.store.manifest import Manifest
from warehouse.store.outputs import Output
from warehouse.store.status import STATUS_FILE, read_status, refused_checks
from warehouse.store.workspace import Workspace, database_name, write_text

FAULT = "fault.txt"
HOME = Link("Overview", "index.html")


class Fragments:
    """HTML kept in the store between releases, under a fingerprint of all that it shows."""

    def __init__(self, workspace: Workspace) -> None:
        self.folder = workspace.store / "reports"
        self.folder.mkdir(exist_ok=True)
        self.used: set[Path] = set()
        self.templates = [
            file.read_text() for file in sorted(Path(__file__).with_name("templates").iterdir())
        ]

    def get(self, identity: object, draw: Callable[[Any], Any], subject: object) -> Markup:
        """`draw(subject)` gives HTML, or sections."""
        code = [code_fingerprint(draw), code_fingerprint(render_sections), self.templates]
        file = self.folder / f"{fingerprint([code, identity])}.html"
        if not file.exists():
            drawn = draw(subject)
            write_text(file, drawn if isinstance(drawn, str) else render_sections(drawn))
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
        write_overview(workspace, manifest, release)
    except OSError:
        raise
    except Exception as error:
        fault = str(explain(error, "the report"))
        logging.getLogger(__name__).warning(fault)
        section = Section("No report", "The tables of this release are whole.", [Notice(fault)])
        shutil.rmtree(folder, ignore_errors=True)
        page = render_page("Release report", manifest.release_id, [], render_sections([section]))
        _write(folder, {HOME.target: page, FAULT: fault})


def write_overview(workspace: Workspace, manifest: Manifest, release: Path) -> None:
    """The files that tell of the last run. Unlike the rest of a release, every run writes them again."""
    folder, draft = release / "reports", None if release == manifest.folder(workspace) else release
    with read_only(release / database_name(restricted=False)) as connection:
        status = read_status(workspace, with_private=False, draft=draft)
        write_text(folder / STATUS_FILE, status.to_json())
        write_text(release / STATUS_FILE, read_status(workspace, with_private=True, draft=draft).to_json())
        if (folder / FAULT).exists():
            status.warnings.append((folder / FAULT).read_text())
        body = render_sections(overview.sections(workspace, manifest, status, connection, page_name))
    write_text(
        folder / HOME.target, render_page("Release report", f"Release {manifest.release_id}", [], body)
    )


def page_name(dataset: str, kind: str = "dataset") -> str:
    plain = re.sub(r"[^a-z0-9-]", "_", dataset.lower())[:80]
    return f"{kind}-{plain}.html" if plain == dataset else f"{kind}-{plain}-{fingerprint(dataset)[:6]}.html"


def _write(folder: Path, pages: dict[str, str]) -> None:
    folder.mkdir()
    for name, page in pages.items():
        (folder / name).write_text(page, encoding="utf-8")


def _pages(workspace: Workspace, manifest: Manifest, release: Path) -> dict[str, str]:
    fragments, pages, subtitle = Fragments(workspace), {}, f"Release {manifest.release_id}"
    erasure = workspace.ledger.last("erasure")
    with read_only(release / database_name(restricted=False)) as connection:
        for name, state in manifest.datasets.items():
            subject = Subject(name, state, connection)
            body = render_sections(overview.dataset_sections(subject))
            # A pipeline's own sections are in the module of its name.
            if find_spec(module := f"{__package__}.{state.pipeline}"):
                identity = [name, state.outputs, erasure and erasure["event_id"]]
                body = fragments.get(identity, import_module(module).sections, subject) + body
            links = [HOME, Link("Data checks", page_name(name, "checks"))]
            pages[page_name(name)] = render_page(name, subtitle, links, body)
    refused = refused_checks(workspace)
    for name in {*manifest.datasets, *refused}:
        published = manifest.datasets[name].outputs if name in manifest.datasets else ()
        sections = [
            *_data_docs(fragments, refused.get(name, ()), True),
            *_data_docs(fragments, published, False),
        ]
        links = [HOME, *([Link(name, page_name(name))] if published else [])]
        pages[page_name(name, "checks")] = render_page(
            f"Data checks of {name}", subtitle, links, render_sections(sections)
        )
    fragments.sweep()
    return pages


def _data_docs(fragments: Fragments, outputs: Iterable[Output], is_refused: bool) -> Iterable[Section]:
    for file in filter(Path.exists, (output.path / CHECK_RESULTS for output in outputs)):
        for suite in json.loads(file.read_text()):
            if is_refused and suite["success"]:
                continue
            for result in suite["results"]:
                # Without these, a suite that passes reads the same on every night.
                result["expectation_config"].pop("id", None)
                result["expectation_config"]["kwargs"].pop("batch_id", None)
            table = fragments.get(suite["results"], _draw_results, suite["results"])
            lead = "New data failed here, and was not published." if is_refused else ""
            yield Section(suite["suite_name"], lead, [table])


def _draw_results(results: list[dict[str, Any]]) -> str:
    from expectations.data_docs import results_table

    return results_table(results)
