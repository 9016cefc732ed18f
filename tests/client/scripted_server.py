"""An HTTP server with scripted responses, for faults that a real one will not produce on demand."""

import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


@dataclass(frozen=True)
class Received:
    route: str
    body: object
    at: float
    query: dict


def error(status, message="No.", rows=(), headers=None):
    details = [{"index": index, "field": "confidence", "message": message} for index in rows]
    return status, {"error": {"code": "error", "message": message, "details": details}}, headers or {}


def ok(body=None):
    return 200, body or {}, {}


class ScriptedServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.respond = lambda request: ok()
        self.requests = []
        self.accepted = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def respond_in_order(self, *responses):
        """Give these responses in order, and then repeat the last."""
        left = list(responses)
        self.respond = lambda request: left.pop(0) if len(left) > 1 else left[0]

    @property
    def accepted_ids(self):
        return [row["id"] for row in self.accepted]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route, _, query = self.path.removeprefix("/api/v1/").partition("?")
        request = Received(route, json.loads(content or "null"), time.monotonic(), dict(parse_qsl(query)))
        self.server.requests.append(request)
        status, body, headers = self.server.respond(request)
        if status == 200 and isinstance(body, dict) and isinstance(request.body, list):
            self.server.accepted += request.body
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_GET = do_POST

    def log_message(self, *args):
        pass
