"""A real server behind a faulty proxy, beside the same server reached directly and without streaming.

The proxy answers 429 at random, breaks streams at random, and cuts a connection that stays silent, as
RunPod's does. Every reply and grade must be the same in both runs, and both must replay.
"""

import argparse
import json
import random
import sys
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.cli import benchseal, sets

RUNNERS = {
    "ipo": ("ipo.problems=samples", "ipo.answers=4", "ipo.max_tokens=64"),
    "polyglot": (
        *("polyglot.corpus=samples", "polyglot.languages=python", "selfcheck.lint=false"),
        *("polyglot.context_tokens=8192", "polyglot.output_tokens=64", "polyglot.attempts=1"),
    ),
}


def proxy_to(origin: str, silence: float, faults: Counter[str]) -> ThreadingHTTPServer:
    chance = random.Random(0)

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            pass

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if chance.random() < 0.3:
                faults["429"] += 1
                self.send_error(429)
                return
            events_left = 10 if body and chance.random() < 0.4 else -1
            has_begun, headers = False, {"Content-Type": "application/json"}
            try:
                with (
                    suppress(OSError),
                    httpx.stream(
                        self.command, origin + self.path, content=body, headers=headers, timeout=silence
                    ) as response,
                ):
                    has_begun = True
                    self.send_response(response.status_code)
                    self.send_header("Content-Type", response.headers.get("Content-Type", ""))
                    self.end_headers()
                    for chunk in response.iter_bytes():
                        self.wfile.write(chunk)
                        events_left -= 1
                        if events_left == 0:
                            faults["broken streams"] += 1
                            return
            except httpx.TimeoutException:
                faults["silent connections cut"] += 1
                if not has_begun:
                    self.send_error(524)

        do_GET = do_POST

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def outcomes(run: Path, runner: str) -> tuple[dict[str, object], list[int]]:
    """Give each task's replies and grade, and how long each reply took."""
    tasks, durations = {}, []
    for path in sorted(run.glob(f"{runner}/units/*/exchanges.jsonl")):
        record = json.loads(path.with_name("record.json").read_bytes())
        attempts = record["result"].get("attempts", [record["result"]])
        exchanges = [exchange for attempt in attempts for exchange in attempt["exchanges"]]
        replies = []
        for exchange, line in zip(exchanges, path.read_bytes().splitlines(), strict=True):
            if exchange["outcome"] == "reply" and exchange["purpose"] != "probe":
                replies.append(json.loads(json.loads(line)["response"])["choices"][0]["message"]["content"])
                durations.append(exchange["duration_ms"])
        grades = [attempt.get("grade") or attempt["test"]["tests"] for attempt in attempts]
        tasks[record["id"]] = replies, grades
    return tasks, durations


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("origin", help="such as http://127.0.0.1:8080")
    parser.add_argument("model")
    parser.add_argument("--silence", type=float, default=3, help="seconds after which the proxy cuts")
    parser.add_argument("--set", action="append", default=[], help="a further setting for both runs")
    options = parser.parse_args()
    faults: Counter[str] = Counter()
    proxy = f"http://127.0.0.1:{proxy_to(options.origin, options.silence, faults).server_port}"
    is_same = True
    with tempfile.TemporaryDirectory() as scratch:
        for runner, chosen in RUNNERS.items():
            runs = []
            for origin, stream in ((options.origin, "false"), (proxy, "true")):
                run = Path(scratch, f"{runner}-{stream}")
                model = (
                    f"model.name={options.model}",
                    f"model.base_url={origin}/v1",
                    f"model.stream={stream}",
                )
                patience = ("model.retries=20", "model.retry_seconds=0.05")
                benchseal("run", runner, "--out", run, *sets(*chosen, *model, *patience, *options.set))
                benchseal("replay", run)
                runs.append(outcomes(run, runner))
            (direct, _), (proxied, durations) = runs
            same = sum(direct[task] == proxied[task] for task in direct)
            is_same &= 0 < same == len(direct)
            longer = sum(ms > 1000 * options.silence for ms in durations)
            print(f"{runner}: the same replies and grade in {same} of {len(direct)} tasks; both runs replay")
            print(
                f"  {longer} of {len(durations)} replies took longer than the proxy's {options.silence:g} s"
            )
    print("faults:", ", ".join(f"{count} {name}" for name, count in faults.items()))
    return int(not is_same)


if __name__ == "__main__":
    sys.exit(main())
