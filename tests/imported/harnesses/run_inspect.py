"""Write fresh Inspect logs into the folder given, one subfolder a case. Runs under Inspect's own Python."""

import os
import signal
import sys
from pathlib import Path

import anyio
from inspect_ai import Epochs, Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import edit_score, read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import (
    SampleScore,
    Score,
    ScoreEdit,
    accuracy,
    at_least,
    bootstrap_stderr,
    grouped,
    match,
    mean,
    metric,
    pass_at,
    scorer,
    std,
    stderr,
    value_to_float,
    var,
)
from inspect_ai.solver import solver

OUT, KEY = Path(sys.argv[1]), sys.argv[2]
REDUCERS = ["mean", "median", "max", "min", "mode", "majority", "at_least_2", "pass_at_2", "pass_k_2"]


def dataset(count=6):
    topics = ["sums", "sums", "words"]
    return [
        Sample(f"Question {n}?", target="yes", id=n, metadata={"topic": topics[n % 3], "page": n // 2})
        for n in range(1, count + 1)
    ]


@solver
def answer(failing=(), stop_at=None):
    async def solve(state, generate):
        if state.sample_id in failing:
            raise RuntimeError("the tool broke")
        if state.sample_id == stop_at:
            os.kill(os.getpid(), signal.SIGINT)
            await anyio.sleep(60)
        right = state.sample_id * state.epoch % 3 != 0
        state.output = ModelOutput.from_content("mockllm/model", "yes" if right else "no")
        state.messages.append(state.output.message)
        return state

    return solve


@metric
def best():
    def compute(scores: list[SampleScore]) -> float:
        return max(value_to_float()(one.score.value) for one in scores)

    return compute


EVERY_METRIC = [
    accuracy(),
    stderr(),
    stderr(cluster="page"),
    std(),
    var(),
    grouped(accuracy(), "topic"),
    grouped(stderr(), "topic", all="groups", all_label="topics", name_template="se_{group_name}"),
    bootstrap_stderr(20),
    best(),
    mean(to_float=value_to_float(partial="C", correct="P")),
]


@scorer(metrics=EVERY_METRIC)
def graded():
    async def score(state, target):
        return Score(value="CPIN"[(state.sample_id + state.epoch**2) % 4])

    return score


@scorer(metrics={"*": [mean(), stderr()]})
def rubric():
    async def score(state, target):
        n = state.sample_id
        return Score(value={"style": n / 10, "facts": float("nan") if n == 2 else n % 2})

    return score


def run(case, *, solve=None, scorers=None, epochs=None, **options):
    task = Task(dataset(), solver=solve or answer(), scorer=scorers or match(), epochs=epochs, name="quiz")
    return eval(task, model="mockllm/model", log_dir=str(OUT / case), display="none", **options)


[plain] = run("plain")
run("json", scorers=[match(), rubric()], log_format="json")
run("reducers", scorers=[match(), graded(), rubric()], epochs=Epochs(3, REDUCERS))
run("unreduced", epochs=Epochs(3, []))
run("threshold", scorers=graded(), epochs=Epochs(3, [at_least(2, value=0.5), pass_at(2)]))
run("errors", solve=answer(failing=(2, 3)), fail_on_error=False)
run("failed", solve=answer(failing=(4,)), max_samples=1)
run("key", metadata={"api_key": KEY})
run("no-samples", log_samples=False)

edited = read_eval_log(plain.location)
edit_score(edited, 3, "match", ScoreEdit(value="C"), recompute_metrics=False)
write_eval_log(edited, str(OUT / "edited" / "quiz.eval"))

signal.signal(signal.SIGINT, signal.default_int_handler)
run("cancelled", solve=answer(stop_at=4), max_samples=1)
