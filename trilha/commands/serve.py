"""`trilha serve`, and `trilha review serve`, which is its review page alone."""

import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_private, say
from warehouse.errors import InputError, explain

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
WATCH_SECONDS = 60


def serve(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Run the nightly schedule, with Prefect's and MLflow's UIs and the review page, on loopback."""
    _serve(workspace, with_schedule=True)


def serve_page(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Serve the review page alone, where something other than `trilha serve` starts the runs."""
    _serve(workspace, with_schedule=False)


def _serve(workspace: Path, with_schedule: bool) -> None:
    from flows.alerts import alert_overdue
    from flows.serving.supervisor import LOOPBACK, listen, login_file, running
    from flows.settings import read_settings
    from trilha.review_page.app import serving

    place = open_private(workspace, for_owner=True)
    settings = read_settings(place)
    schedule = settings.schedule
    for stop in STOPS:
        # Under nohup, a hang-up stays ignored.
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, _interrupt_once)
    say("Starting.")
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        services = stack.enter_context(running(place, settings)) if with_schedule else {}
        listener = stack.enter_context(listen(settings.review.port, "port under [review]"))
        page = stack.enter_context(serving(place, listener))
        if "prefect" in services:
            say(f"Prefect    http://{LOOPBACK}:{schedule.prefect_port}")
        if "mlflow" in services:
            say(f"MLflow     http://{LOOPBACK}:{schedule.mlflow_port}")
        if len(services) > 1:
            say(f"Log in     with the USER:PASSWORD in {login_file(place)}")
        if with_schedule:
            say(f"Schedule   {schedule.cron} ({schedule.timezone})")
        say(
            f"Review     http://{LOOPBACK}:{settings.review.port}, with a login from `trilha counsellors add`"
        )
        say("Serving. Ctrl-C stops.", style="bold")
        watched = 0.0
        while page.is_alive() and not (
            ended := [name for name, each in services.items() if each.poll() is not None]
        ):
            if time.time() > watched + WATCH_SECONDS:
                watched = time.time()
                try:
                    alert_overdue(place, read_settings(place).review.alert_after_hours)
                except Exception as error:
                    say(str(explain(error, "looking for overdue flags")), "red")
            time.sleep(0.5)
        name = ended[0] if page.is_alive() else "review"
        raise InputError("trilha serve", f"the {name} service ended.", "Its message is above. Start again.")
    say("Stopped.")


def _interrupt_once(*_: object) -> None:
    """A second signal must not cut the orderly stop short."""
    for stop in STOPS:
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt
