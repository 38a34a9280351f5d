"""Counsellors' logins to the review page. A change of any kind ends the sessions that came before it."""

import secrets
from functools import cache
from typing import NamedTuple

from warehouse.store.ledger import Ledger


class Counsellor(NamedTuple):
    name: str
    rosters: list[str]
    password_hash: str
    since: int
    """The event that made this login."""


def counsellors(ledger: Ledger) -> dict[str, Counsellor]:
    last = {event["name"]: event for event in ledger.events("login_made", "login_revoked")}
    return {
        name: Counsellor(name, event["rosters"], event["password_hash"], event["event_id"])
        for name, event in sorted(last.items())
        if event["kind"] == "login_made"
    }


def rosters_with_logins(ledger: Ledger) -> set[str]:
    return {roster for each in counsellors(ledger).values() for roster in each.rosters}


def make_login(ledger: Ledger, name: str, rosters: list[str]) -> str:
    """Returns the new password, which is kept nowhere."""
    from werkzeug.security import generate_password_hash

    # 79 bits, in letters that are easy to type on a phone and hard to misread.
    password = "-".join(
        "".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(4)) for _ in range(4)
    )
    ledger.append("login_made", name=name, rosters=rosters, password_hash=generate_password_hash(password))
    return password


def revoke_login(ledger: Ledger, name: str) -> None:
    ledger.append("login_revoked", name=name)


def authenticate(ledger: Ledger, name: str, password: str) -> Counsellor | None:
    """It takes as long for a name that has no login."""
    from werkzeug.security import check_password_hash

    found = counsellors(ledger).get(name)
    return found if check_password_hash(found.password_hash if found else _decoy(), password) else None


@cache
def _decoy() -> str:
    from werkzeug.security import generate_password_hash

    return generate_password_hash(secrets.token_hex())
