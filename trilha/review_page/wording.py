"""Words, times and waits in the counsellor's language and the school's time zone."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from flask import g, session

from trilha.review_page.phrases import LANGUAGES


def language() -> str:
    return session.get("language") or g.settings.review.language


def say(key: str, **values: object) -> str:
    return LANGUAGES[language()][key].format(**values)


def when(moment: str | datetime) -> str:
    """The ledger's times are text, in UTC. A text's own time is as its export gave it."""
    if isinstance(moment, str):
        moment = _parse(moment).astimezone(ZoneInfo(g.settings.schedule.timezone))
    elif (moment.hour, moment.minute) == (0, 0):
        return moment.strftime(say("date"))
    return moment.strftime(f"{say('date')} %H:%M")


def waited(since: str) -> str:
    minutes = int((datetime.now(UTC) - _parse(since)).total_seconds() // 60)
    if minutes >= 48 * 60:
        return say("days", count=minutes // (24 * 60))
    return f"{minutes // 60} h" if minutes >= 60 else f"{minutes} min"


def _parse(at: str) -> datetime:
    return datetime.fromisoformat(at).replace(tzinfo=UTC)
