"""Polyglot at `model.concurrency = 8`, beside the same run with one task at a time, against a slow endpoint.

The endpoint is the tests' double. It waits, then streams the reference. Every eighth answer is wrong.
Each task has one attempt. A third run is killed half way with SIGKILL, and resumed.
Each time is that of the whole command.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchseal import verify
from benchseal.protocols.polyglot.deviations import fixed_order
from benchseal_runners.exercism.corpus import load_corpus
from tests.cli import BENCHSEAL, benchseal, sets
from tests.model_double import ModelDouble
from tests.polyglot.replies import References, whole

TARGET = 6
FIELDS = ("first_pass", "final_pass", "audited_pass", "attempts", "cause")


def arguments(run: Path, settings: Sequence[str], concurrency: int) -> list[str]:
    return ["run", "polyglot", "--out", str(run), *sets(*settings, f"model.concurrency={concurrency}")]


def timed(command: Sequence[str]) -> float:
    began = time.perf_counter()
    benchseal(*command)
    return time.perf_counter() - began


def verdicts(run: Path) -> dict[str, list[object]]:
    results = verify(run).runners["polyglot"].summary["results"]
    return {result["task"]: [result[field] for field in FIELDS] for result in results}


def records(run: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in run.glob("polyglot/units/*/record.json")}


def killed_and_resumed(run: Path, command: Sequence[str], after: int) -> tuple[int, int]:
    """Return how many tasks were finished at the kill, and how many of their records the resume kept."""
    with subprocess.Popen([*BENCHSEAL, *command], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(records(run)) < after:
            time.sleep(0.1)
        process.kill()
    before = records(run)
    benchseal(*command, "--resume")
    return len(before), len(before.items() & records(run).items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="aider-polyglot", help="as polyglot.corpus")
    parser.add_argument("--tasks", type=int, default=32, help="Python tasks")
    parser.add_argument("--concurrency", type=int, default=8)
    parser.add_argument("--reply-seconds", type=float, default=10)
    parser.add_argument("--sandbox", default="auto")
    options = parser.parse_args()
    every = load_corpus(options.corpus).select(["python"])
    tasks = [every[name] for name in fixed_order(every)[: options.tasks]]
    wrong = {task.id: whole({task.solution[0]: "ANSWER = 0"}) for task in tasks[::8]}

    def slowly(body: dict[str, object]) -> str:
        time.sleep(options.reply_seconds)
        return References(tasks, wrong)(body)

    ids = ",".join(task.id for task in tasks)
    with tempfile.TemporaryDirectory() as scratch, ModelDouble(slowly, context=32768, streams=True) as double:
        settings = [f"polyglot.corpus={options.corpus}", f"polyglot.tasks={ids}", f"selfcheck.tasks={ids}"]
        settings += ["polyglot.preflight=0", "selfcheck.lint=false", f"sandbox={options.sandbox}"]
        settings += ["polyglot.attempts=1", *double.settings]
        serial, concurrent, killed = (Path(scratch, name) for name in ("serial", "concurrent", "killed"))
        # The timed runs then both carry this self-check over.
        benchseal("run", "selfcheck", "--out", Path(scratch, "selfcheck"), *sets(*settings))
        baseline = timed(arguments(serial, settings, 1))
        ours = timed(arguments(concurrent, settings, options.concurrency))
        command = arguments(killed, settings, options.concurrency)
        finished, kept = killed_and_resumed(killed, command, len(tasks) // 2)
        expected = verdicts(serial)
        is_same, is_same_resumed = verdicts(concurrent) == expected, verdicts(killed) == expected

    passed = sum(bool(verdict[1]) for verdict in expected.values())
    print(f"{len(tasks)} Python tasks, of which {passed} pass; {options.reply_seconds:g} s a reply")
    print(f"  one at a time   {baseline:6.1f} s")
    print(f"  {options.concurrency:<3} at once     {ours:6.1f} s   same verdicts: {is_same}")
    print(f"  ratio           {baseline / ours:6.1f}     target: {TARGET} or more")
    print(f"  SIGKILL after {finished} tasks: {kept} kept; same verdicts after --resume: {is_same_resumed}")
    survived = 0 < kept == finished < len(tasks) and is_same_resumed
    return int(not (baseline / ours >= TARGET and is_same and survived))


if __name__ == "__main__":
    sys.exit(main())
