"""A stand-in for an OpenAI-compatible server, on loopback."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish_reason="stop", **more):
    content = json.dumps(content) if isinstance(content, dict) else content
    message = {"role": "assistant", "content": content, "refusal": None, **more}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}, {}


def failure(status, message="No.", headers=None, **fields):
    return status, {"error": {"message": message, "type": "error", **fields}}, headers or {}


def by_keywords(request):
    """Praise any food that is tasty, and find fault with any service that is slow."""
    text = request["messages"][-1]["content"]
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema", {})
    first, *others = schema.get("required", ["food", "service"])
    answer = {first: "positive" if "tasty" in text else "nil"}
    return completion(answer | dict.fromkeys(others, "negative" if "slow" in text else "nil"))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.last_path, self.server.last_headers = self.path, self.headers
        status, body, headers = self.server.answer(request)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        with contextlib.suppress(ConnectionError):  # The client may have given up.
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class ChatServer(ThreadingHTTPServer):
    """`answer` takes a request's JSON, and returns a status, a body and headers."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = by_keywords
        self.requests = []

    @property
    def texts(self):
        return [request["messages"][-1]["content"] for request in self.requests]


@contextlib.contextmanager
def serve_chat():
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
