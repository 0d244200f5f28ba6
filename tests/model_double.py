"""An OpenAI-compatible server on loopback, with scripted replies and faults.

`python tests/model_double.py PORT` runs one that always says "ok", for tests of `model.command`.
"""

import json
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WARM_UP_TEXT = "Reply with the one word: ready"


@dataclass(frozen=True)
class Fault:
    """An HTTP error. `body` replaces the usual JSON around `message`."""

    status: int
    message: str = "the test double failed on purpose"
    headers: dict = field(default_factory=dict)
    body: str | None = None


@dataclass(frozen=True)
class Events:
    """A stream as it is written: each item is an event, text to send as it is, seconds to wait, or `HANG`."""

    items: tuple


HANG = "<never answer>"
DROP = "<close the connection>"
TRICKLE = "<send white space for ever>"
LLAMA_CPP_EXHAUSTED = Fault(400, "the request exceeds the available context size, try increasing it")


OUTPUT_LIMIT = Fault(
    400, "Could not finish the message because max_tokens or model output limit was reached."
)
UNPARSED = Fault(500, "Failed to parse input at pos 0: the request exceeds the available context size")
FILTERED = Fault(400, body='{"error": {"code": "content_filter", "message": "the seed of a plant"}}')
THINKING_FORMS = ("inline", "reasoning_content", "reasoning", "closing tag")


def thinking_reply(form, thinking, answer):
    """The same reply as each kind of server sends it."""
    if form == "inline":
        return reply(f"<think>{thinking}</think>{answer}")
    if form == "closing tag":
        return reply(f"{thinking}</think>{answer}")
    sent = reply(answer)
    sent["choices"][0]["message"][form] = thinking
    return sent


def reply(text, finish_reason="stop", input_tokens=100, output_tokens=10):
    return {
        "id": "chatcmpl-double",
        "object": "chat.completion",
        "created": 0,
        "model": "double",
        "choices": [
            {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
        ],
        "usage": {
            "prompt_tokens": input_tokens,
            "completion_tokens": output_tokens,
            "total_tokens": input_tokens + output_tokens,
        },
    }


def chunks_of(completion, size=7):
    """A completion as a server streams it: the role, the texts in pieces, the finish, and the usage."""
    [choice] = completion["choices"]
    about = {name: value for name, value in completion.items() if name not in ("choices", "usage")}
    deltas = [{"role": "assistant", "content": None}]
    for name in ("reasoning_content", "reasoning", "content"):
        text = (choice["message"] or {}).get(name) or ""
        deltas += [{name: text[at : at + size]} for at in range(0, len(text), size)]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]})
    usage = about | {"choices": [], "usage": completion.get("usage")}
    return [*(about | {"choices": [choice]} for choice in choices), usage]


class ModelDouble:
    """`script(body)` returns a text, a `reply(...)`, a `Fault`, `Events`, `HANG`, `DROP` or `TRICKLE`.

    Warm-ups and probes are answered with `warm_up`, an answer or a script, and are not among `requests`.
    Unless it `streams`, it ignores a request's `stream`.
    """

    def __init__(
        self, script=lambda body: "ok", *, key=None, context=None, refuses=(), port=0, streams=False
    ):
        self.script, self.key, self.refuses, self.streams = script, key, refuses, streams
        self.warm_up = "ready"
        self.requests, self.raw_requests, self.warm_ups, self.headers = [], [], [], []
        self.pages = {"/v1/models": {"data": [{"id": "double", "max_model_len": context}]}, "/health": {}}
        self.loading = 0
        """How many more times /health says that the model is loading."""
        self.asked = threading.Event()
        self._queued = deque()
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.double = self
        self.port = self._server.server_port
        self.base_url = f"http://127.0.0.1:{self.port}/v1"

    @property
    def settings(self):
        where = f"model.base_url={self.base_url}"
        return ("model.name=double", where, "model.test_double=true", "model.retry_seconds=0")

    def queue(self, *answers):
        """Answers that go before the script's."""
        self._queued.extend(answers)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, raw):
        body = json.loads(raw)
        is_warm_up = body["messages"] == [{"role": "user", "content": WARM_UP_TEXT}]
        (self.warm_ups if is_warm_up else self.requests).append(body)
        if refused := [name for name in self.refuses if name in body]:
            instead = " Use 'max_completion_tokens' instead." if refused[0] == "max_tokens" else ""
            return Fault(400, f"Unsupported parameter: '{refused[0]}'.{instead}")
        if is_warm_up:
            return self.warm_up(body) if callable(self.warm_up) else self.warm_up
        self.raw_requests.append(raw)
        self.asked.set()
        return self._queued.popleft() if self._queued else self.script(body)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _wrong_key(self):
        double, given = self.server.double, self.headers.get("Authorization", "")
        double.headers.append(dict(self.headers))
        return double.key and given != f"Bearer {double.key}" and Fault(401, f"Incorrect API key: {given}")

    def do_GET(self):
        double = self.server.double
        if self.path == "/health" and double.loading:
            double.loading -= 1
            self._send(Fault(503, "Loading model"))
        else:
            self._send(self._wrong_key() or double.pages.get(self.path, Fault(404)))

    def do_POST(self):
        double = self.server.double
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        known = self.path == "/v1/chat/completions"
        answer = self._wrong_key() or (
            double._answer(raw) if known else double.pages.get(self.path, Fault(404))
        )
        if isinstance(answer, str) and answer not in (HANG, DROP, TRICKLE):
            answer = reply(answer)
        if isinstance(answer, dict) and double.streams and json.loads(raw).get("stream"):
            answer = Events((*chunks_of(answer), "data: [DONE]\n\n"))
        if isinstance(answer, Events):
            self._stream(answer)
        elif answer is HANG:
            double._closing.wait()
        elif answer is TRICKLE:
            self.send_response(200)
            self.end_headers()
            with suppress(OSError):
                while not double._closing.wait(0.05):
                    self.wfile.write(b" ")
        elif answer is not DROP:
            self._send(answer)

    def _stream(self, events):
        with suppress(OSError):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for item in events.items:
                if item is HANG or isinstance(item, float):
                    self.server.double._closing.wait(None if item is HANG else item)
                else:
                    self.wfile.write(
                        (item if isinstance(item, str) else f"data: {json.dumps(item)}\n\n").encode()
                    )

    def _send(self, answer):
        status, headers = (answer.status, answer.headers) if isinstance(answer, Fault) else (200, {})
        if isinstance(answer, Fault):
            text = json.dumps({"error": {"message": answer.message}}) if answer.body is None else answer.body
        else:
            text = json.dumps(answer)
        with suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())


if __name__ == "__main__":
    with ModelDouble(port=int(sys.argv[1])):
        print("listening", flush=True)
        threading.Event().wait()
