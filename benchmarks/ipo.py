"""IPO's grading beside a bare fork for each call, its extraction beside a new interpreter; and MBPP's time.

Every baseline runs in the same sandbox, which is open already, and limits, counts and checks nothing.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, get_args

from benchseal.protocols.ipo.grading import Abduction, Induction, Truth
from benchseal.protocols.ipo.rows import read_truth
from benchseal_runners.host.quotas import cores
from benchseal_runners.ipo.answers import grade_batch
from benchseal_runners.ipo.calls import Program, Returned
from benchseal_runners.ipo.confined.programs import PLAIN_MODULES
from benchseal_runners.ipo.workers import Pool
from benchseal_runners.sandbox import Sandbox, SandboxProcess, open_sandbox
from benchseal_runners.sandbox.python import INTERPRETER, python_command
from benchseal_runners.settings import SandboxChoice

MOST_FOR_GRADING = 1.3
LEAST_FOR_EXTRACTION = 10
TARGET_SECONDS = 120
SLOW = "Mbpp/123"
"""It computes for seconds, which would hide the cost of starting on both sides."""

# It takes a line of calls, makes them one after the other, and says how many failed.
BASELINE = f"""
import gc, json, os, sys, {", ".join(PLAIN_MODULES)}
from collections import *

def fork(program, call):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        names = dict(Counter=Counter, OrderedDict=OrderedDict, defaultdict=defaultdict, deque=deque)
        os.dup2(2, 1)
        exec(program, names)
        os.write(writing, repr(eval(call, names)).encode())
        os._exit(0)
    os.close(writing)
    value = os.read(reading, 2**16)
    os.close(reading)
    return os.waitpid(child, 0)[1] == 0 and bool(value)

def interpreter(program, call):
    import subprocess
    code = "from collections import *\\n%s\\nprint(%s)" % (program, call)
    return subprocess.run([sys.executable, "-s", "-c", code], capture_output=True).returncode == 0

for line in sys.stdin:
    how, calls = json.loads(line)
    gc.freeze()
    print(sum(not globals()[how](*call) for call in calls), flush=True)
"""

Programs = list[tuple[str, str, list[str]]]


class Answer(NamedTuple):
    truth: Truth
    completion: str
    calls: list[tuple[str, str]]
    """The program and the expression of each call that it takes to check the answer."""


def run_mbpp(run: Path, problems: int | None, sandbox: str) -> float:
    subset = ["--set", f"ipo.ids={list(range(1, problems + 1))}"] if problems else []
    settings = ["--config", "/dev/null", "--set", f"sandbox={sandbox}", *subset]
    began = time.perf_counter()
    command = [sys.executable, "-m", "benchseal", "run", "ipo", "--out", str(run), "--jobs", "2", *settings]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def rows_of(path: Path) -> Iterator[dict]:
    return map(json.loads, path.read_bytes().splitlines())


def evenly(items: list, count: int) -> list:
    return items[:: max(1, len(items) // count)][:count]


def programs_of(run: Path, count: int) -> Programs:
    """Give the calls behind the triples of some programs."""
    by_program: dict[tuple[str, str], dict[str, None]] = {}
    for row in rows_of(run / "ipo/triples.jsonl"):
        if not row["id"].startswith(f"{SLOW}_"):
            by_program.setdefault((row["program"], row["function_name"]), {})[row["input"]] = None
    return evenly([(program, name, list(inputs)) for (program, name), inputs in by_program.items()], count)


def answers_of(run: Path, count: int) -> dict[str, list[Answer]]:
    """Give right answers, which cost the most, to one task of each kind for some problems."""
    by_problem: dict[str, dict[str, Answer]] = {}
    for row in rows_of(run / "ipo/tasks.jsonl"):
        truth = read_truth(row["data_source"], row["reward_model"]["ground_truth"])
        text, kinds = row["extra_info"]["answer"], by_problem.setdefault(row["extra_info"]["problem"], {})
        answer = partial(Answer, truth, f"<think></think><answer>{text}</answer>")
        if isinstance(truth, Abduction):
            kinds["abduction"] = answer([(truth.program, f"{truth.function_name}({text})")])
        elif isinstance(truth, Induction):
            kinds["induction"] = answer([(text, f"{truth.function_name}({one})") for one, _ in truth.hidden])
    chosen = evenly([kinds for name, kinds in by_problem.items() if name != SLOW and len(kinds) == 2], count)
    return {kind: [kinds[kind] for kinds in chosen] for kind in ("abduction", "induction")}


@contextmanager
def baselines(sandbox: Sandbox, count: int) -> Iterator[list[SandboxProcess]]:
    with ExitStack() as stack:
        folder = stack.enter_context(sandbox.folder("baseline"))
        command = python_command(folder, [INTERPRETER, "-s", "-c", BASELINE])
        yield [stack.enter_context(sandbox.start(command)) for _ in range(count)]


def bare(processes: list[SandboxProcess], how: str, calls: list[tuple[str, str]]) -> None:
    def share(number: int) -> None:
        process = processes[number]
        process.stdin.write(json.dumps([how, calls[number :: len(processes)]]).encode() + b"\n")
        process.stdin.flush()
        if process.stdout.readline() != b"0\n":
            sys.exit(f"A call of the baseline failed. {process.errors()[-1000:]}")

    with ThreadPoolExecutor(len(processes)) as threads:
        list(threads.map(share, range(len(processes))))


def graded(pool: Pool, answers: list[Answer]) -> None:
    if set(grade_batch(pool, [(answer.truth, answer.completion) for answer in answers])) != {"correct"}:
        sys.exit("A right answer was not graded as correct.")


def extracted(pool: Pool, programs: Programs) -> None:
    with pool.worker() as worker:
        for program, name, inputs in programs:
            outcomes = Program(worker, program, name).execute(inputs).values()
            if not all(isinstance(outcome, Returned) for outcome in outcomes):
                sys.exit(f"A call of {name} failed.")


def side_by_side(rounds: int, *sides: Callable[[], None]) -> list[float]:
    """Give each side's median time. They take turns, so that a slow moment of the machine hits all."""

    def seconds(side: Callable[[], None]) -> float:
        began = time.perf_counter()
        side()
        return time.perf_counter() - began

    times = [[seconds(side) for side in sides] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def time_grading(sandbox: Sandbox, jobs: int, by_kind: dict[str, list[Answer]], rounds: int) -> float:
    """Print a row for each kind and one for a batch of both, and give the last row's ratio."""
    both = [answer for pair in zip(*by_kind.values(), strict=True) for answer in pair]
    with closing(Pool(sandbox, jobs)) as pool, baselines(sandbox, jobs) as processes:
        graded(pool, both)  # Starts the workers, and a parent for each hash seed.
        for kind, answers in {**by_kind, "both": both}.items():
            calls = [call for answer in answers for call in answer.calls]
            sides = partial(bare, processes, "fork", calls), partial(graded, pool, answers)
            theirs, ours = side_by_side(rounds, *sides)
            rates = f"{len(answers) / theirs:>12,.0f}{len(answers) / ours:>11,.0f}"
            print(f"{jobs:>5}  {kind:<10}{len(answers):>8}{len(calls):>7}{rates}{ours / theirs:>12.2f}")
    return ours / theirs


def time_extraction(sandbox: Sandbox, programs: Programs) -> float:
    calls = [(program, f"{name}({one})") for program, name, inputs in programs for one in inputs]
    with closing(Pool(sandbox, 1)) as pool, baselines(sandbox, 1) as processes:
        extracted(pool, programs[:1])
        sides = partial(bare, processes, "interpreter", calls), partial(extracted, pool, programs)
        theirs, ours = side_by_side(1, *sides)
    print(f"\nExtraction, in calls a second: {len(calls):,} calls of {len(programs)} programs, on one core")
    print(f"  a new interpreter for each call: {len(calls) / theirs:,.0f}")
    print(f"  benchseal, with a fork for each program: {len(calls) / ours:,.0f}\n")
    return theirs / ours


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, help="only the first so many of MBPP")
    parser.add_argument("--programs", type=int, default=100, help="how many programs are timed")
    parser.add_argument("--rounds", type=int, default=5, help="of grading; the median counts")
    parser.add_argument("--sandbox", default="auto", choices=get_args(SandboxChoice))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        seconds = run_mbpp(Path(scratch), options.problems, options.sandbox)
        programs = programs_of(Path(scratch), options.programs)
        answers = answers_of(Path(scratch), options.programs)
    with open_sandbox(options.sandbox) as sandbox:
        print(f"Grading, in right answers a second, under {sandbox.record}; the median of {options.rounds}")
        print("cores  kind       answers  calls  bare forks  benchseal  time ratio")
        grading = {
            jobs: time_grading(sandbox, jobs, answers, options.rounds) for jobs in sorted({1, cores()})
        }
        extraction = time_extraction(sandbox, programs)
    size = f"{options.problems} problems" if options.problems else "all"
    targets = {
        f"grading both, {jobs} at once: {ratio:.2f}x the bare forks' time (at most {MOST_FOR_GRADING})": (
            ratio <= MOST_FOR_GRADING
        )
        for jobs, ratio in grading.items()
    }
    text = f"extraction: {extraction:.1f}x a new interpreter's speed (at least {LEAST_FOR_EXTRACTION})"
    targets[text] = extraction >= LEAST_FOR_EXTRACTION
    text = f"{size} of MBPP with --jobs 2: {seconds:.1f} s (all within {TARGET_SECONDS})"
    targets[text] = seconds <= TARGET_SECONDS
    for text, met in targets.items():
        print("met   " if met else "MISSED", text)
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
