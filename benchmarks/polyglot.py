"""benchseal's own time for a Polyglot task, beside the same work with Aider started anew for each task.

Own time is all but model calls, tests and the audit. The model is the tests' double, which sends references.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchseal.format.files import FolderFiles
from benchseal.protocols.polyglot.records import Rules, TaskRun
from benchseal.verifier.summaries import recompute
from benchseal_runners.exercism.aider.environment import AiderEnvironment, upstream_prompts
from benchseal_runners.exercism.corpus import Task, load_corpus
from benchseal_runners.polyglot.aider_process import AiderProcess
from benchseal_runners.polyglot.attempts import Solver
from benchseal_runners.sandbox import open_sandbox
from tests.cli import benchseal, sets
from tests.model.bench import Bench
from tests.model_double import ModelDouble
from tests.polyglot.replies import References

TARGET_SECONDS = 1


def own_seconds(elapsed_ms: float, runs: Iterable[TaskRun]) -> float:
    others = [run.test_ms + run.audit_ms + sum(item.duration_ms for item in run.exchanges) for run in runs]
    return (elapsed_ms - sum(others)) / len(others) / 1000


def ours(scratch: Path, settings: Iterable[str]) -> float:
    """From the start of the first task to the end of the last, with all records written between them."""
    benchseal("run", "polyglot", "--out", scratch / "run", *sets(*settings))
    evidence = recompute(FolderFiles(scratch / "run"), sealed=False).runners["polyglot"].evidence
    assert evidence
    first, *_, last = entries = list(evidence.units.values())
    return own_seconds(last.started + last.duration_ms - first.started, (entry.result for entry in entries))


def anew(scratch: Path, tasks: Iterable[Task], double: ModelDouble) -> float:
    runs, prompts = [], upstream_prompts()
    with open_sandbox("auto") as sandbox, Bench(scratch / "anew").open(*double.settings) as endpoint:
        began = time.perf_counter()
        for task in tasks:
            with (
                AiderProcess(sandbox, AiderEnvironment(), Rules()) as aider,
                endpoint.calls(task.id, {}) as calls,
            ):
                runs.append(Solver(sandbox, aider, Rules(), prompts).solve(task, calls, {}))
        return own_seconds(1000 * (time.perf_counter() - began), runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="samples", help="as polyglot.corpus")
    parser.add_argument("--languages", nargs="+")
    parser.add_argument("--each", type=int, default=2, help="tasks of each language")
    options = parser.parse_args()
    every = list(load_corpus(options.corpus).select(options.languages).values())
    languages = sorted({task.language for task in every})
    tasks = [task for name in languages for task in [t for t in every if t.language == name][: options.each]]
    if len(tasks) < 2:
        parser.error("choose at least two tasks")
    chosen = (f"polyglot.corpus={options.corpus}", f"polyglot.tasks={','.join(task.id for task in tasks)}")
    with tempfile.TemporaryDirectory() as scratch, ModelDouble(References(tasks)) as double:
        once = ours(
            Path(scratch), (*chosen, "polyglot.preflight=0", "selfcheck.lint=false", *double.settings)
        )
        baseline = anew(Path(scratch), tasks, double)
    print(f"Own seconds a task, over {len(tasks)} tasks of {', '.join(languages)}")
    print(f"  Aider started for each task  {baseline:6.2f}")
    print(f"  benchseal run polyglot       {once:6.2f}   target: under {TARGET_SECONDS}")
    print(f"  ratio                        {baseline / once:6.1f}")
    return int(once >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
