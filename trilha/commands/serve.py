"""`trilha serve`."""

import signal
import time
from contextlib import suppress

from trilha.terminal import DEFAULT_WORKSPACE, WorkspaceOption, open_workspace, say
from warehouse.errors import InputError

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def serve(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Run the nightly schedule: Prefect's server and worker, and the MLflow UI, on loopback."""
    from flows.serving.supervisor import LOOPBACK, login_file, running
    from flows.settings import read_settings

    place = open_workspace(workspace)
    place.require()
    settings = read_settings(place)
    schedule = settings.schedule
    for stop in STOPS:
        # Under nohup, a hang-up stays ignored.
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, _interrupt_once)
    say("Starting.")
    with suppress(KeyboardInterrupt), running(place, settings) as services:
        if "prefect" in services:
            say(f"Prefect    http://{LOOPBACK}:{schedule.prefect_port}")
        if "mlflow" in services:
            say(f"MLflow     http://{LOOPBACK}:{schedule.mlflow_port}")
        if len(services) > 1:
            say(f"Log in     with the USER:PASSWORD in {login_file(place)}")
        say(f"Schedule   {schedule.cron} ({schedule.timezone})")
        say("Serving. Ctrl-C stops.", style="bold")
        while not (ended := [name for name, process in services.items() if process.poll() is not None]):
            time.sleep(0.5)
        raise InputError(
            "trilha serve", f"the {ended[0]} service ended.", "Its message is above. Start again."
        )
    say("Stopped.")


def _interrupt_once(*_: object) -> None:
    """A second signal must not cut the orderly stop short."""
    for stop in STOPS:
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt
