"""The deployments and their settings. tests/operations has the real server and worker."""

import threading
from pathlib import Path
from uuid import uuid4

import pytest
import yaml
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolUpdate
from prefect.flows import load_flow_from_entrypoint

from flows.deployments import deploy, what_is_paused
from flows.nightly import nightly
from flows.settings import Settings, read_settings
from tasks.settings import ScheduleSettings
from warehouse.errors import InputError


@pytest.fixture
def deployed(site):
    schedule = ScheduleSettings(work_pool=f"pool-{uuid4().hex}")
    with get_client(sync_client=True) as client:
        deploy(client, site.workspace, schedule)
        yield (
            client,
            schedule,
            lambda name: client.read_deployment_by_name(f"trilha/{name}-{schedule.work_pool}"),
        )


def test_prefect_yaml_declares_what_serve_deploys(deployed, site):
    _, _, read = deployed
    for declared in yaml.safe_load((Path(__file__).parents[2] / "prefect.yaml").read_text())["deployments"]:
        made = read(declared["name"])
        assert (made.entrypoint, made.description) == (declared["entrypoint"], declared["description"])
        assert made.parameters == {"workspace": str(site.root), **declared.get("parameters", {})}
        schedules = [
            {"cron": each.schedule.cron, "timezone": each.schedule.timezone} for each in made.schedules
        ]
        assert schedules == declared.get("schedules", [])
        assert load_flow_from_entrypoint(declared["entrypoint"]) is nightly
        assert declared["work_pool"]["name"] == ScheduleSettings().work_pool


def test_a_pause_outlasts_a_restart_and_is_named(deployed, site):
    client, schedule, read = deployed
    assert what_is_paused(client, schedule) is None
    night = read("nightly")
    client.update_deployment_schedule(night.id, night.schedules[0].id, active=False)
    deploy(client, site.workspace, schedule)
    assert what_is_paused(client, schedule) == f"the schedule of {night.name}"
    client.pause_deployment(night.id)
    client.update_work_pool(schedule.work_pool, WorkPoolUpdate(is_paused=True))
    deploy(client, site.workspace, schedule)
    assert all(part in what_is_paused(client, schedule) for part in ("the deployment", "the work pool"))


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('[schedule]\ncron = "at two"', "five cron fields"),
        ('[schedule]\ncron = "0 0 2 * * *"', "five cron fields"),
        ('[schedule]\ncron = "0 2 LW * *"', "five cron fields"),  # other parsers take this
        ('[schedule]\ncron = "0 2 30 2 *"', "a time which comes"),
        ('[schedule]\ntimezone = "Brasilia"', "IANA time zone"),
        ('[alerts]\nwebhook_url = "hooks/4711"', "must start with https://"),
    ],
)
def test_a_wrong_setting_is_explained(site, toml, message):
    site.configure(toml)
    with pytest.raises(InputError, match=message):
        read_settings(site.workspace)


@pytest.mark.parametrize("cron", ["@daily", "30 1 29 2 *", "0 22 * * fri-sun", "0 2 L * *"])
def test_a_cron_that_prefect_takes_is_taken(cron):
    assert ScheduleSettings(cron=cron).cron == cron


@pytest.mark.parametrize(
    "address", ["https://me:p@ss/4711@mlflow.invalid/a", "postgresql://db/a?password=4711"]
)
def test_the_settings_on_record_hold_no_password(address):
    recorded = Settings(registry={"tracking_uri": address}).recorded()["registry"]["tracking_uri"]
    assert "4711" not in recorded
    assert "/a" in recorded


def test_a_scheduled_run_waits_for_one_that_is_going(site):
    states = []
    later = threading.Thread(target=lambda: states.append(nightly(str(site.root), return_state=True)))
    with site.workspace.writing():
        later.start()
        later.join(1.5)
        assert site.workspace.ledger.events("run_started") == []
    later.join()
    assert states[0].is_completed()
