"""Ask a server for programs, and keep its replies for `judge.py`.

The prompts are IPO's, for MBPP's problems. Replies that the file already holds are not asked for again.
"""

import argparse
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchseal_runners.ipo.asking import program_prompt
from benchseal_runners.ipo.problems import load_problems, problems_file
from benchseal_runners.model.address import free_address, parse_address
from benchseal_runners.model.context import stated_defaults
from benchseal_runners.model.processes import serving
from benchseal_runners.model.wire import connect


def wait_for(server, url: str) -> None:
    while True:
        server.require_running()
        try:
            httpx.get(f"{url}/health", timeout=600, trust_env=False).raise_for_status()
            return
        except httpx.HTTPError:
            time.sleep(1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a file of JSON lines")
    parser.add_argument("--command", required=True, help="as model.command, with {port}")
    parser.add_argument("--name", default="model", help="as model.name")
    parser.add_argument("--first", type=int, default=0, help="the first problem's place in MBPP")
    parser.add_argument("--replies", type=int, default=60)
    parser.add_argument("--max-tokens", type=int, default=256)
    parser.add_argument("--concurrency", type=int, default=1)
    parser.add_argument("--fields", type=json.loads, default={}, help="as model.extra_body, in JSON")
    options = parser.parse_args()
    lines = options.out.read_text().splitlines() if options.out.exists() else []
    done = {json.loads(line)["problem"] for line in lines}
    every = list(load_problems(problems_file("mbpp")).problems.values())
    problems = [item for item in every[options.first :][: options.replies] if item.id not in done]
    port = free_address().port
    url = f"http://127.0.0.1:{port}"

    def ask(problem):
        request = {
            "model": options.name,
            "messages": [{"role": "user", "content": program_prompt(problem)}],
            "temperature": 0,
            "max_tokens": options.max_tokens,
            "logprobs": True,
            "top_logprobs": 1,
            **options.fields,
        }
        response = httpx.post(f"{url}/v1/chat/completions", json=request, timeout=3600, trust_env=False)
        return {"problem": problem.id, "request": request, "response": response.json(), "defaults": defaults}

    with serving(["/bin/sh", "-c", options.command.replace("{port}", str(port))]) as server:
        wait_for(server, url)
        with connect(parse_address(url), "") as wire:
            defaults = stated_defaults(wire, options.name)
        with ThreadPoolExecutor(options.concurrency) as pool, options.out.open("a") as out:
            for row in pool.map(ask, problems):
                print(json.dumps(row), file=out, flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
