"""Alerts reach a plain webhook, a chat service and a mail server, and a lost one does not go unnoticed."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Message

from flows import alerts
from warehouse.errors import InputError

pytestmark = pytest.mark.usefixtures("marks_pipeline")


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
        server.url = f"http://127.0.0.1:{server.server_port}/token-4711"
        server.toml = f'[alerts]\nwebhook_url = "{server.url}"\n'
        site.configure(server.toml)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_failed_night_posts_only_counts(site, webhook):
    assert not site.run().failures
    assert webhook.received == []

    site.put("assessments/in-no-folder.csv", "student_id\n1\n")
    webhook.statuses = [503]
    assert site.run().failures
    text = "Trilha's run failed. Failures: 1. New flags to review: 0."
    assert webhook.received == [{"text": text, "status": "failed", "failures": 1, "new_flags": 0}] * 2
    assert b"4711" not in site.workspace.ledger.path.read_bytes()


def test_an_undelivered_alert_stands_until_one_arrives(site, webhook):
    site.put("texts/students/a.csv", "student_id,text\n1,one\n2,two\n")
    webhook.statuses = [404]
    assert not site.run().failures
    assert [(m["status"], m["new_flags"]) for m in webhook.received] == [("succeeded", 2)]
    lost = "was not delivered: alerts.webhook_url (HTTP 404)"
    assert not site.run().failures
    assert lost in site.command("status").output
    assert lost in (site.root / "current/reports/index.html").read_text()

    webhook.statuses = [403]
    assert site.command("alerts", "test").exit_code == 1
    assert "alerts.webhook_url: delivered" in site.command("alerts", "test").output
    assert "not delivered" not in site.command("status").output


def test_a_run_that_cannot_start_is_posted_too(site, webhook):
    site.configure(webhook.toml + "[releases]\nkepe = 3\n")
    with pytest.raises(InputError, match=r"releases\.keep"):
        site.run()
    assert [message["status"] for message in webhook.received] == ["stopped"]


# Each service's address, and whether a body is one that its documentation accepts.
SERVICES = {
    "https://chat.googleapis.com/v1/spaces/AAAA/messages?key=k&token=t": lambda body: set(body) == {"text"},
    "https://discord.com/api/webhooks/123456/abc": lambda body: "test of Trilha" in body["content"],
    "https://prod-1.westus.logic.azure.com/workflows/a1/triggers/manual/paths/invoke?sig=s": (
        lambda body: body["attachments"][0]["content"]["type"] == "AdaptiveCard"
    ),
}


@pytest.mark.parametrize("address", SERVICES)
def test_a_chat_service_gets_a_body_of_its_own_form(site, webhook, monkeypatch, address):
    send, hosts = requests.Session.send, []

    def to_our_server(session, request, **options):
        hosts.append(request.url.split("/")[2])
        request.url = webhook.url
        return send(session, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.Session, "send", to_our_server)
    site.configure(f'[alerts]\nwebhook_url = "{address}"')
    webhook.statuses = [404]
    assert "NOT delivered (HTTP 404)" in site.command("alerts", "test").output
    assert site.command("alerts", "test").exit_code == 0
    assert hosts == [address.split("/")[2]] * 2
    assert SERVICES[address](webhook.received[-1])
    assert "http" not in json.dumps(webhook.received[-1]).replace("http://adaptivecards.io", "")


def test_an_alert_arrives_by_mail_although_another_address_is_wrong(site):
    class Mailbox(Message):
        def handle_message(self, message):
            received.append(message)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port, received = free.getsockname()[1], []
    server = Controller(Mailbox(), hostname="127.0.0.1", port=port)
    server.start()
    mail = f"mailto://127.0.0.1:{port}?from=trilha@school.invalid&to=ana@school.invalid&format=text"
    site.configure(f'[alerts]\nnotify = ["pigeon://4711", "{mail}"]')
    result = site.command("alerts", "test")
    server.stop()
    [message] = received
    assert message["To"] == "ana@school.invalid"
    assert b"test of Trilha's alerts" in message.get_payload(decode=True)
    assert result.exit_code == 1
    assert "address 1 of alerts.notify: NOT delivered" in result.output
    assert "4711" not in result.output


def test_imminent_danger_that_waits_is_told_once_and_names_no_one(site, webhook):
    site.put("texts/students/a.csv", "student_id,text\nana,vou me matar hoje\nbia,quero morrer\n")
    assert not site.run().failures
    for hours in (6, 0, 0):
        alerts.alert_overdue(site.workspace, hours)
    _, overdue = webhook.received
    assert overdue["text"] == "Flags of imminent danger that have waited over 0 h for review: 1."
