"""A stand-in for an OpenAI-compatible server, on loopback."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, finish="stop", refusal=None):
    """A status, a body and headers."""
    message = {"role": "assistant", "content": text, "refusal": refusal}
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    return 200, {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}, {}


def error(status, message="no", code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, {"retry-after-ms": 1} | headers


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, request = (
            self.server,
            json.loads(self.rfile.read(int(self.headers["content-length"]))),
        )
        with server.lock:
            number = len(server.requests)
            server.requests.append(request)
            server.keys.append(self.headers["authorization"])
        status, body, headers = server.respond(number, request) or completion(f"draw {number}")
        with suppress(OSError):  # the client may have given up
            self.send_response(status)
            for name, value in ({"content-type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """Its `respond` takes a request's number and body. If that gives None, a new reply is sent."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.requests, server.keys, server.lock = [], [], threading.Lock()
        server.respond = lambda number, request: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
