"""The ledger's record of models: their versions, and what was decided about each.

This is the truth about which version serves. MLflow's aliases follow it.
"""

from collections import defaultdict
from typing import Any

from warehouse.errors import InputError
from warehouse.store.ledger import Event, Ledger


class ModelLog:
    """Read once, for as long as nobody else writes."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.versions: dict[str, dict[int, Event]] = defaultdict(dict)
        self.decisions: dict[str, list[Event]] = defaultdict(list)
        for event in ledger.events("model", "model_decision"):
            self._index(event)

    @property
    def names(self) -> list[str]:
        return sorted(name for name, versions in self.versions.items() if versions)

    def champion(self, name: str) -> int | None:
        return self.decisions[name][-1]["live"] if self.decisions[name] else None

    def challenger(self, name: str) -> int | None:
        """The version that waits for a reviewer."""
        waiting = None
        for event in self.decisions[name]:
            if event["decision"] == "challenger":
                waiting = event["version"]
            elif event["live"] in (None, waiting):
                waiting = None
        return waiting

    def add_version(self, name: str, version: int, **fields: Any) -> None:
        self._append("model", model=name, version=version, **fields)

    def require_passed(self, name: str, version: int) -> None:
        entry = self.versions[name].get(version)
        if entry is None or not entry["passed"]:
            fault = "has not passed its gates" if entry else "was not registered by this workspace"
            step = "Choose a version that has passed them: `trilha models list` shows which."
            raise InputError(f"{name}/{version}", f"this version {fault}, so it cannot serve.", step)

    def decide(self, name: str, version: int, decision: str, reason: str, by: str) -> None:
        live = self.champion(name)
        if decision in ("promoted", "rolled_back"):
            self.require_passed(name, version)
            live = version
        self._append(
            "model_decision",
            model=name,
            version=version,
            dataset=self.versions[name][version]["dataset"],
            decision=decision,
            reason=reason,
            by=by,
            live=None if decision == "withdrawn" else live,
        )

    def ahead_of_aliases(self) -> list[str]:
        """The models with a decision that MLflow has not been told of."""
        moved = self.ledger.last("aliases_moved")
        last = {name: events[-1]["event_id"] for name, events in self.decisions.items() if events}
        return [name for name in last if moved and last[name] > moved["event_id"]]

    def _append(self, kind: str, **fields: Any) -> None:
        self.ledger.append(kind, **fields)
        if event := self.ledger.last(kind):
            self._index(event)

    def _index(self, event: Event) -> None:
        if event["kind"] == "model":
            self.versions[event["model"]][event["version"]] = event
        else:
            self.decisions[event["model"]].append(event)
