"""Blocks as HTML."""

from collections.abc import Iterable, Sequence
from functools import cache

import jinja2
from markupsafe import Markup

from tasks.reports.blocks import Link, Section


def render_sections(sections: Iterable[Section]) -> Markup:
    draw = vars(_environment().get_template("blocks.html").module)["Section"]
    return Markup().join(draw(section) for section in sections)


def render_page(title: str, subtitle: str, links: Sequence[Link], body: Markup) -> str:
    return render("page.html", title=title, subtitle=subtitle, links=links, body=body)


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3f}"
    return "" if value is None else str(value)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["shown"] = shown
    environment.globals["kind"] = lambda value: type(value).__name__
    return environment
