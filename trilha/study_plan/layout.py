"""A plan in the terminal, or as one printable page."""

from trilha.study_plan.wording import StudyPlan
from trilha.terminal import say


def print_plan(plan: StudyPlan) -> None:
    say(plan.title, "bold")
    say(plan.subtitle)
    for section in plan.sections:
        say(f"\n{section.title}", "bold")
        say(section.lead, "dim")
        width = max((len(score.area) for score in section.scores), default=0)
        for score in section.scores:
            say(f"  {score.area:{width}}  {score.value:>6}  {score.remark}")
        for entry in section.entries:
            say("  - " + " · ".join(filter(None, (entry.heading, entry.subject))))
            if entry.detail:
                say(f"    {entry.detail}", "dim")
    say("\n" + "\n".join(plan.notes), "dim")


def page(plan: StudyPlan) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("trilha", "study_plan"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template("page.html").render(plan=plan)
