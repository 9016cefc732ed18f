"""Stand-ins on loopback for what channels call. Each enforces its protocol's limits.

    with SlackReceiver() as slack, SmtpReceiver() as smtp:
        ...  # point the channel at slack.url, and CALIBSITE_EMAIL_URL at smtp.url
        slack.wait_for(1)

`messages` holds what was accepted. Trouble is made with `stop()` and `start()` (down, then back on the same
port), `delay` (slow), and `answer_next(...)` or `rate_limit(...)`.
"""

import asyncio
import email
import email.policy
import json
import re
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from standardwebhooks import Webhook, WebhookVerificationError

LOOPBACK = "127.0.0.1"


class Receiver:
    def __init__(self):
        self.messages = []
        self.delay = 0.0
        self.port = 0
        # Set as a request arrives, before any delay: the moment to kill a sender in mid-send.
        self.contacted = threading.Event()
        self._scripted = deque()
        self._server = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def wait_for(self, count, timeout=30):
        deadline = time.monotonic() + timeout
        while len(self.messages) < count:
            assert time.monotonic() < deadline, f"{len(self.messages)} of {count} messages in {timeout} s"
            time.sleep(0.02)
        return list(self.messages)


class SmtpReceiver(Receiver):
    """A real SMTP server. Messages are `email.message.EmailMessage`s."""

    def __init__(self):
        super().__init__()
        self.unknown_recipients, self.greylisted, self.envelopes = set(), set(), []

    @property
    def url(self):
        return f"smtp://{LOOPBACK}:{self.port}"

    def start(self):
        if not self.port:
            with socket.create_server((LOOPBACK, 0)) as probe:
                self.port = probe.getsockname()[1]
        self._server = Controller(
            self, hostname=LOOPBACK, port=self.port, server_hostname="localhost", ready_timeout=30
        )
        self._server.start()

    def stop(self):
        if self._server:
            self._server.stop()
            self._server = None

    def answer_next(self, reply, times=1):
        self._scripted.extend([reply] * times)

    def rate_limit(self, times=1):
        self.answer_next("451 4.7.1 Too many messages, try again later", times)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown_recipients:
            return "550 5.1.1 No such user"
        if address in self.greylisted:
            return "450 4.2.0 Greylisted"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.contacted.set()
        await asyncio.sleep(self.delay)
        if self._scripted:
            return self._scripted.popleft()
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        self.envelopes.append(envelope.rcpt_tos)
        return "250 Message accepted"


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message
    body: bytes
    at: float


class Refusal(Exception):
    def __init__(self, text, status=400):
        self.status, self.text = status, text


def require(condition, text, status=400):
    if not condition:
        raise Refusal(text, status)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path, self.headers, body, time.monotonic())
        status, text, headers = self.server.receiver.respond(request)
        # A sender that timed out or was killed is no longer listening.
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Length": len(text.encode()), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


class HttpReceiver(Receiver):
    """Accepts any JSON. `messages` holds parsed bodies; `requests` holds everything, accepted or not."""

    path = "/"
    accepted = (200, "ok")

    def __init__(self, tls=None):
        super().__init__()
        self.requests = []
        self._tls = tls

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://{LOOPBACK}:{self.port}{self.path}"

    def start(self):
        self._server = ThreadingHTTPServer((LOOPBACK, self.port), _Handler)
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self._server.receiver = self
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def answer_next(self, status, text="", headers=None, times=1):
        self._scripted.extend([(status, text, headers or {})] * times)

    def rate_limit(self, seconds=1, times=1):
        self.answer_next(429, "rate_limited", {"Retry-After": seconds}, times)

    def respond(self, request):
        self.requests.append(request)
        self.contacted.set()
        time.sleep(self.delay)
        if self._scripted:
            return self._scripted.popleft()
        try:
            require(request.path == self.path, "no_service", 404)
            require(request.headers.get_content_type() == "application/json", "invalid_payload")
            payload = json.loads(request.body)
            self.check(payload, request)
        except (ValueError, KeyError, TypeError):
            return 400, "invalid_payload", {}
        except Refusal as refusal:
            return refusal.status, refusal.text, {}
        self.messages.append(payload)
        return *self.accepted, {}

    def check(self, payload, request):
        pass


class SlackReceiver(HttpReceiver):
    """An incoming webhook. `pings` holds whatever would have notified somebody."""

    path = "/services/T0000/B0000/s3cr3tT0k3nOfTheHook"

    def __init__(self):
        super().__init__()
        self.pings = []

    def check(self, payload, request):
        require(payload.get("text"), "no_text")
        require(len(payload["text"]) <= 4000, "invalid_payload")
        self._listen(payload["text"], parses_names=payload.get("link_names"))
        blocks = payload.get("blocks", [])
        require(len(blocks) <= 50, "invalid_blocks")
        for block in blocks:
            self._check_block(block)

    def _check_block(self, block):
        if block["type"] == "header":
            require(block["text"]["type"] == "plain_text", "invalid_blocks")
            self._check_texts([block["text"]], 150)
        elif block["type"] == "section":
            require("text" in block or block.get("fields"), "invalid_blocks")
            self._check_texts([block["text"]] if "text" in block else [], 3000)
            self._check_texts(block.get("fields", []), 2000)
        elif block["type"] == "context":
            require(block["elements"], "invalid_blocks")
            self._check_texts(block["elements"], 3000)
        else:
            require(block["type"] == "divider", "invalid_blocks")

    def _check_texts(self, texts, longest):
        require(len(texts) <= 10, "invalid_blocks")
        for text in texts:
            require(text["type"] in ("plain_text", "mrkdwn"), "invalid_blocks")
            require(1 <= len(text["text"]) <= longest, "invalid_blocks")
            if text["type"] == "mrkdwn":
                self._listen(text["text"], parses_names=not text.get("verbatim"))

    def _listen(self, text, parses_names):
        self.pings += re.findall(r"<[!@][^>]*>", text)
        if parses_names:
            self.pings += re.findall(r"(?<!\w)@\w+", text)


class TeamsReceiver(HttpReceiver):
    """A workflow. It answers 202 to any JSON, and `cards` holds only what it would go on to post."""

    path = "/workflows/0a1b/triggers/manual/paths/invoke?api-version=2016-06-01&sig=s1gnatureOfTheFlow"
    accepted = (202, "")

    def __init__(self):
        super().__init__()
        self.cards = []

    def check(self, payload, request):
        for attachment in payload.get("attachments", []) if len(request.body) <= 28_000 else []:
            card = attachment["content"]
            kinds = (payload["type"], attachment["contentType"], card["type"], card["version"])
            if kinds == ("message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard", "1.4"):
                self.cards.append(card)


class WebhookReceiver(HttpReceiver):
    """A Standard Webhooks endpoint. Set `secret` to the channel's; nothing is accepted without it."""

    path = "/hooks/calibsite?token=t0k3nOfTheEndpoint"
    secret = None

    def check(self, payload, request):
        require(self.secret, "no secret is set", 401)
        try:
            Webhook(self.secret).verify(request.body, dict(request.headers))
        except WebhookVerificationError as error:
            raise Refusal(str(error), 401) from error
        require("." not in request.headers["webhook-id"], "a dot in the id")
        require(len(request.body) < 20_000, "too large", 413)
        require({"type", "timestamp", "data"} <= payload.keys(), "type, timestamp and data are required")


class PagerDutyReceiver(HttpReceiver):
    """The Events API v2. `incidents` maps each open dedup key to "triggered" or "acknowledged"."""

    path = "/v2/enqueue"
    accepted = (202, '{"status":"success","message":"Event processed"}')
    routing_key = "0123456789abcdef0123456789abcdef"

    def __init__(self):
        super().__init__()
        self.incidents = {}

    def check(self, payload, request):
        require(len(request.body) <= 512 * 1024, "Event is too large")
        require(payload["routing_key"] == self.routing_key, "Invalid routing key")
        key, action = payload["dedup_key"], payload["event_action"]
        require(1 <= len(key) <= 255, "dedup_key is too long")
        require(action in ("trigger", "acknowledge", "resolve"), "event_action is invalid")
        if action == "trigger":
            event = payload["payload"]
            require(1 <= len(event["summary"]) <= 1024, "summary is too long")
            require(event["source"], "source is missing")
            require(event["severity"] in ("critical", "error", "warning", "info"), "severity is invalid")
            self.incidents.setdefault(key, "triggered")
        elif action == "resolve":
            self.incidents.pop(key, None)
        elif key in self.incidents:
            self.incidents[key] = "acknowledged"
