"""The deployments' flow, its settings and its alerts. tests/operations has the real server and worker."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prefect import flow
from prefect.flows import load_flow_from_entrypoint

from flows import alerts, deployments, nightly
from flows.schedule_settings import ScheduleSettings
from flows.serving.worker import declared_deployments
from flows.settings import Settings, read_settings
from warehouse.errors import InputError


@pytest.fixture
def webhook(site, monkeypatch):
    """A server that keeps what it is sent, and answers with its `statuses` and then 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

    monkeypatch.setattr(alerts, "WAITS", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.statuses = [], []
        server.toml = f'[alerts]\nwebhook_url = "http://127.0.0.1:{server.server_port}/token-4711"\n'
        site.configure(server.toml)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_prefect_yaml_has_the_nightly_default_and_a_deployment_for_each_pipeline():
    night, *others = declared_deployments()
    defaults = ScheduleSettings()
    assert night["schedules"] == [{"cron": defaults.cron, "timezone": defaults.timezone}]
    assert sorted(other["parameters"]["pipelines"] for other in others) == sorted(
        [name] for name in nightly.PIPELINES
    )
    for declared in (night, *others):
        assert load_flow_from_entrypoint(declared["entrypoint"]) is deployments.nightly
        assert declared["work_pool"]["name"] == defaults.work_pool


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('[schedule]\ncron = "at two"', "five cron fields"),
        ('[schedule]\ncron = "0 0 2 * * *"', "five cron fields"),
        ('[schedule]\ntimezone = "Brasilia"', "IANA time zone"),
        ('[alerts]\nwebhook_url = "hooks/4711"', "must start with https://"),
    ],
)
def test_a_wrong_setting_is_explained(site, toml, message):
    site.configure(toml)
    with pytest.raises(InputError, match=message):
        read_settings(site.workspace)


def test_the_settings_on_record_hold_no_password():
    settings = Settings(registry={"tracking_uri": "https://me:p@ss@mlflow.invalid/a"})
    assert settings.recorded()["registry"] == {"tracking_uri": "https://mlflow.invalid/a"}


def test_a_failed_night_fails_the_flow_and_posts_only_counts(site, webhook):
    assert deployments.nightly(str(site.root), return_state=True).is_completed()
    assert webhook.received == []

    site.put("assessments/in-no-folder.csv", "student_id\n1\n")
    webhook.statuses = [503]
    state = deployments.nightly(str(site.root), return_state=True)
    assert state.is_failed()
    assert "in-no-folder.csv" in state.message
    text = "Trilha's run failed. Failures: 1. New flags to review: 0."
    assert webhook.received == [{"text": text, "status": "failed", "failures": 1, "new_flags": 0}] * 2
    assert "4711" not in json.dumps(site.workspace.ledger.events("run_started")[-1]["settings"])


def test_new_flags_are_posted_and_a_refusing_webhook_does_not_fail_the_run(
    site, webhook, monkeypatch, caplog
):
    @flow(validate_parameters=False)
    def flagging(build, settings):
        build.counts["new_flags"] = 3

    monkeypatch.setattr(nightly, "PIPELINES", {"flagging": flagging})
    webhook.statuses = [404]
    assert not site.run().failures
    assert [(m["status"], m["new_flags"]) for m in webhook.received] == [("succeeded", 3)]
    assert "The alert was not delivered (HTTP 404)" in caplog.text


def test_a_run_that_cannot_start_is_posted_too(site, webhook):
    site.configure(webhook.toml + "[releases]\nkepe = 3\n")
    state = deployments.nightly(str(site.root), return_state=True)
    assert state.is_failed()
    assert "releases.keep" in state.message
    assert [message["status"] for message in webhook.received] == ["stopped"]


def test_a_scheduled_run_waits_for_one_that_is_going(site):
    states = []
    later = threading.Thread(
        target=lambda: states.append(deployments.nightly(str(site.root), return_state=True))
    )
    with site.workspace.writing():
        later.start()
        later.join(1.5)
        assert site.workspace.ledger.events("run_started") == []
    later.join()
    assert states[0].is_completed()
