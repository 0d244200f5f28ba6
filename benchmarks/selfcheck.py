"""Each reference's tests with benchseal's caches, beside upstream's plain command.

Both sides have the same workers, a fresh sandbox for each task, and their dependencies already fetched.
The two runs of a task follow each other, so a change in the machine's load falls on both.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchseal_runners.engine.progress import progress
from benchseal_runners.exercism.corpus import PINNED, Task, load_corpus
from benchseal_runners.exercism.languages import (
    Tested,
    laid_out,
    prepare_languages,
    reference_files,
    run_tests,
)
from benchseal_runners.host.solo_retry import SoloRetry
from benchseal_runners.sandbox import Sandbox, open_sandbox
from benchseal_runners.selfcheck.runner import default_jobs

TARGETS = {"cpp": 4.0, "all": 5.5}


def timed(sandbox: Sandbox, task: Task, plain: bool) -> tuple[Tested, float]:
    began = time.perf_counter()
    with laid_out(sandbox, task, reference_files(task)) as folder:
        tested = run_tests(sandbox, task, folder, plain=plain)
    return tested, time.perf_counter() - began


def seconds(sandbox: Sandbox, retry: SoloRetry, task: Task, *, plain: bool) -> float:
    """As in the self-check, a failure beside other tasks gets a second try, and only that is timed."""
    tested, took = retry.tries(partial(timed, sandbox, task, plain), lambda it: not it[0].run.passed)[-1]
    if not tested.run.passed:
        sys.exit(f"{task.id} {tested.run.outcome}:\n{tested.log[-2000:]}")
    return took


def both(sandbox: Sandbox, retry: SoloRetry, task: Task) -> tuple[float, float]:
    return seconds(sandbox, retry, task, plain=True), seconds(sandbox, retry, task, plain=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default=PINNED, help="as polyglot.corpus")
    parser.add_argument("--languages", nargs="+")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth task")
    parser.add_argument("--jobs", type=int, default=default_jobs())
    parser.add_argument("--sandbox", default="auto", choices=["auto", "docker", "bubblewrap"])
    options = parser.parse_args()
    tasks = list(load_corpus(options.corpus).select(options.languages).values())[:: options.every]
    times: dict[str, tuple[float, float]] = {}
    with open_sandbox(options.sandbox) as sandbox, ThreadPoolExecutor(options.jobs) as pool:
        prepare_languages(sandbox, tasks)
        with progress("references", len(tasks)) as bar:
            for task, pair in zip(
                tasks, pool.map(partial(both, sandbox, SoloRetry(options.jobs)), tasks), strict=True
            ):
                times[task.id] = pair
                bar.update()
        print(f"Seconds, summed over the tasks; {options.jobs} at once, under {sandbox.record}")

    print(f"{'':12}{'tasks':>6}{'plain':>9}{'benchseal':>11}{'ratio':>8}{'target':>8}  slowest in benchseal")
    missed = False
    for name in (*sorted({task.language for task in tasks}), "all"):
        chosen = {task.id: times[task.id] for task in tasks if name in (task.language, "all")}
        plain, ours = map(sum, zip(*chosen.values(), strict=True))
        slowest = max(chosen, key=lambda task: times[task][1])
        target = f"{TARGETS[name]:.1f}x" if name in TARGETS else ""
        print(
            f"{name:12}{len(chosen):>6}{plain:>9.0f}{ours:>11.0f}{plain / ours:>7.1f}x{target:>8}"
            f"  {slowest}, {times[slowest][1]:.1f}"
        )
        missed |= plain / ours < TARGETS.get(name, 0)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
