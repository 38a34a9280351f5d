"""Institutions' pages as HTML: one alone, or all of a study's with links between them."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tasks.reports.blocks import Link
from tasks.reports.html import render
from tasks.reports.institution_page.phrases import LANGUAGES
from tasks.reports.institution_page.reading import StudyRecord
from tasks.reports.institution_page.wording import InstitutionPage, Wording


def as_html(
    page: InstitutionPage, links: Sequence[Link] = (), address: Callable[[str], str] | None = None
) -> str:
    """`address` gives the page of another institution, where there is one to link to."""
    return render("institution.html", page=page, links=links, address=address)


def linked_pages(record: StudyRecord, study_page: str) -> Iterator[tuple[str, str]]:
    """The file name and HTML of every institution's page, in every language."""
    for institution_id in record.institutions:
        for phrases in LANGUAGES:
            links = [Link(phrases["all"], study_page)] + [
                Link(other["language"], file_name(other["tag"], institution_id))
                for other in LANGUAGES
                if other is not phrases
            ]
            page, address = (
                Wording(record, institution_id, phrases).page(),
                partial(file_name, phrases["tag"]),
            )
            yield address(institution_id), as_html(page, links, address)


def file_name(tag: str, institution_id: str) -> str:
    """Safe on any file system. The digest parts ids that differ only in case, accents or punctuation."""
    plain = re.sub(r"[^a-z0-9-]", "_", institution_id.lower())[:60]
    digest = "" if plain == institution_id else "." + hashlib.sha256(institution_id.encode()).hexdigest()[:16]
    return f"{tag[:2]}-{plain}{digest}.html"
