"""Write a release's `reports/`: an overview, and for each dataset a page, its Data Docs and any subpages."""

import json
import logging
import os
import shutil
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from markupsafe import Markup

from tasks.reports import overview
from tasks.reports.blocks import Link, Notice, Section, Subject, page_name
from tasks.reports.html import render_page, render_sections
from tasks.runtime.fingerprint import code_fingerprint, fingerprint
from warehouse.database import read_only
from warehouse.errors import explain
from warehouse.schema.meta import CHECK_RESULTS
from warehouse.store.manifest import Manifest
from warehouse.store.outputs import Output, remove
from warehouse.store.status import STATUS_FILE, read_status, refused_checks
from warehouse.store.workspace import Workspace, database_name, flush, write_text

FAULT = "fault.txt"
HOME = Link("Overview", "index.html")
Pages = Iterable[tuple[str, str]]
"""Each one's file name and HTML."""


class Fragments:
    """HTML kept in the store between releases, under a fingerprint of all that it shows."""

    def __init__(self, workspace: Workspace) -> None:
        self.folder, self.subpages = workspace.store / "reports", workspace.store / "subpages"
        for folder in (self.folder, self.subpages):
            folder.mkdir(exist_ok=True)
        self.used: set[Path] = set()
        self.templates = [
            file.read_text() for file in sorted(Path(__file__).with_name("templates").iterdir())
        ]

    def get(self, identity: object, draw: Callable[[Any], Any], subject: object) -> Markup:
        """`draw(subject)` gives HTML, or sections."""
        file = self.folder / f"{self._fingerprint(identity, draw)}.html"
        if not file.exists():
            drawn = draw(subject)
            write_text(file, drawn if isinstance(drawn, str) else render_sections(drawn))
        self.used.add(file)
        return Markup(file.read_text(encoding="utf-8"))

    def get_folder(self, identity: object, draw: Callable[[Any], Pages], subject: object) -> Path:
        """A folder of the pages that `draw(subject)` gives. It appears whole or not at all."""
        folder = self.subpages / self._fingerprint(identity, draw)
        if not folder.exists():
            draft = self.subpages / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            _write(draft, draw(subject))
            flush(draft)
            draft.rename(folder)
        self.used.add(folder)
        return folder

    def sweep(self) -> None:
        for file in set(self.folder.iterdir()) - self.used:
            file.unlink()
        for folder in set(self.subpages.iterdir()) - self.used:
            remove(folder)

    def _fingerprint(self, identity: object, draw: Callable[[Any], Any]) -> str:
        code = [code_fingerprint(draw), code_fingerprint(render_sections), self.templates]
        return fingerprint([code, identity])


def write_report(workspace: Workspace, manifest: Manifest, release: Path) -> None:
    """The whole report, or one page that says why there is none: a picture must not hold back the tables."""
    folder = release / "reports"
    try:
        pages, subpages = _pages(workspace, manifest, release)
        _write(folder, pages.items())
        for name, stored in subpages.items():
            shutil.copytree(stored, folder / name, copy_function=_link)
        write_overview(workspace, manifest, release)
    except OSError:
        raise
    except Exception as error:
        fault = str(explain(error, "the report"))
        logging.getLogger(__name__).warning(fault)
        section = Section("No report", "The tables of this release are whole.", [Notice(fault)])
        shutil.rmtree(folder, ignore_errors=True)
        page = render_page("Release report", manifest.release_id, [], render_sections([section]))
        _write(folder, {HOME.target: page, FAULT: fault}.items())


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


def _write(folder: Path, pages: Pages) -> None:
    folder.mkdir()
    for name, page in pages:
        (folder / name).write_text(page, encoding="utf-8")


def _link(source: str, target: str) -> None:
    """Releases share their unchanged subpages, where the file system lets them."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _pages(workspace: Workspace, manifest: Manifest, release: Path) -> tuple[dict[str, str], dict[str, Path]]:
    """HTML by file name, and the store's folders of subpages by the name that each has in the report."""
    subpages = {}
    fragments, pages, subtitle = Fragments(workspace), {}, f"Release {manifest.release_id}"
    erasure = workspace.ledger.last("erasure")
    with read_only(release / database_name(restricted=False)) as connection:
        for name, state in manifest.datasets.items():
            subject = Subject(name, state, connection)
            body = render_sections(overview.dataset_sections(subject))
            # A pipeline's own sections are in the module of its name.
            if find_spec(module := f"{__package__}.{state.pipeline}"):
                identity = [name, state.outputs, erasure and erasure["event_id"]]
                drawing = import_module(module)
                body = fragments.get(identity, drawing.sections, subject) + body
                if hasattr(drawing, "subpages"):
                    subpages[subject.folder] = fragments.get_folder(identity, drawing.subpages, subject)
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
    return pages, subpages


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
