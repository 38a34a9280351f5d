"""`trilha status`. It reads only the ledgers and the release, so it answers at once, also during a run."""

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, print_table, say
from warehouse.store.ledger import Event
from warehouse.store.workspace import Workspace

DATASETS = """
SELECT dataset, pipeline, files, loaded, quarantined, checks, run_id
FROM meta.datasets
LEFT JOIN (
    SELECT dataset, count(*) AS files, sum(rows_loaded) AS loaded, sum(rows_quarantined) AS quarantined
    FROM meta.sources GROUP BY dataset
) USING (dataset)
LEFT JOIN (
    SELECT dataset, concat(count(*) FILTER (passed), ' of ', count(*)) AS checks
    FROM meta.checks GROUP BY dataset
) USING (dataset)
ORDER BY pipeline, dataset
"""


def status(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """The last run, the datasets and their checks, the champions, and what waits for review."""
    place = open_workspace(workspace)
    place.require()
    started, finished = place.ledger.latest("run_started"), place.ledger.latest("run_finished")
    if not started:
        say("Nothing has run here yet. Put files in the inbox and type `trilha run`.")
        return
    ending = finished[0] if finished and finished[0]["run_id"] == started[0]["run_id"] else None
    stopped = [e for e in place.ledger.latest("run_stopped") if e["run_id"] == started[0]["run_id"]]
    if stopped:
        outcome = "published nothing"
    elif ending:
        outcome = "failed" if ending["failures"] else "succeeded"
    else:
        outcome = "is running" if place.is_being_written() else "was interrupted; the release is whole"
    began = started[0]["at"][:16].replace("T", " ")
    say(f"The last run, {started[0]['run_id']}, began at {began} UTC and {outcome}.")
    if place.current.exists():
        say(f"The current release is {place.current.resolve().name}.\n")
        _print_datasets(place, finished[0]["failed_datasets"] if finished else [])
    _print_models(place.ledger.events("model_decision"))
    _print_holds(place)
    _print_queue(place)
    if finished:
        print_messages(finished[0])
    for event in stopped:
        say(f"\n{event['failures'][0]}", style="red")


def print_messages(ending: Event) -> None:
    """What a run had to say: its notes, the loud ones last, then its failures."""
    for note in sorted(ending["notes"], key=lambda note: note["is_loud"]):
        say(f"{note['dataset']}: {note['text']}", style="bold yellow" if note["is_loud"] else None)
    for failure in ending["failures"]:
        say(f"\n{failure}", style="red")


def _print_datasets(place: Workspace, failed: list[str]) -> None:
    from warehouse.database import read_only

    with read_only(place.database()) as connection:
        datasets = connection.execute(DATASETS).fetchall()
    print_table(
        ("dataset", "pipeline", "files", "rows", "quarantined", "checks passed", "from run"),
        (
            (
                f"{name} (failed)" if name in failed else name,
                pipeline,
                files,
                f"{rows or 0:,}",
                f"{bad or 0:,}",
                *rest,
            )
            for name, pipeline, files, rows, bad, *rest in datasets
        ),
    )


def _print_models(decisions: list[Event]) -> None:
    latest = {decision["model"]: decision for decision in decisions}
    waiting = {d["model"]: d["version"] for d in decisions if d["decision"] == "challenger"}
    served = {(d["model"], d["live"]) for d in decisions}
    if latest:
        print_table(
            ("model", "champion", "challenger to review"),
            (
                (
                    name,
                    decision["live"] or "none",
                    None if (name, waiting.get(name)) in served else waiting.get(name),
                )
                for name, decision in sorted(latest.items())
            ),
        )


def _print_holds(place: Workspace) -> None:
    latest = {event["dataset"]: event for event in place.ledger.events("drop", "rollback", "restore")}
    for name, event in latest.items():
        if event["kind"] != "restore":
            say(f"{name}: held by the {event['kind']} of {event['at'][:10]}, until `trilha restore {name}`.")


def _print_queue(place: Workspace) -> None:
    from warehouse.store.queue import waiting_line

    if line := waiting_line(place.private_ledger):
        say(line, style="bold")
