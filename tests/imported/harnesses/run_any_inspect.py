"""Write honest logs of the kinds whose rules changed between versions. Runs under Inspect from 0.3.64."""

import sys
from pathlib import Path

from inspect_ai import Epochs, Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import (
    Score,
    accuracy,
    at_least,
    match,
    mean,
    mean_score,
    metric,
    score_reducer,
    scorer,
    stderr,
    value_to_float,
    var,
)
from inspect_ai.solver import solver

OUT = Path(sys.argv[1])
NAN = float("nan")


@solver
def answer():
    async def solve(state, generate):
        right = state.sample_id * state.epoch % 3 != 0
        state.output = ModelOutput.from_content("mockllm/model", "yes" if right else "no")
        return state

    return solve


def scoring(name, value_of, metrics):
    @scorer(metrics=metrics, name=name)
    def make():
        async def score(state, target):
            return Score(value=value_of(state.sample_id, state.epoch))

        return score

    return make()


@metric
def report():
    def compute(scores):
        return {"accuracy": 100.0 * len(scores), "answered": len(scores)}

    return compute


@score_reducer(name="last")
def last():
    return lambda scores: scores[-1]


def timing_out(id, epoch):
    if id == 3 and epoch == 1:
        raise RuntimeError("the judge timed out")
    return id % 2


def run(case, *scorers, epochs=None, **options):
    samples = [Sample(f"Question {n}?", target="yes", id=n) for n in range(1, 7)]
    task = Task(samples, plan=answer(), scorer=list(scorers), epochs=epochs, name="quiz")
    eval(task, model="mockllm/model", log_dir=str(OUT / case), log_format="json", **options)


USUAL = [accuracy(), stderr()]
words = value_to_float(correct="pass", incorrect="fail")
run("spread", match(), scoring("halves", lambda id, epoch: id / 8, [mean(), var()]))
run("own-key", match(), scoring("reported", lambda id, epoch: "CI"[id % 2], [report()]))
run("own-key-beside", match(), scoring("both", lambda id, epoch: "CI"[id % 2], [report(), accuracy()]))
run(
    "labels",
    match(),
    scoring("words", lambda id, epoch: ("pass", "fail")[id % 2], USUAL),
    epochs=Epochs(2, mean_score(words)),
)
run("own-reducer", match(), epochs=Epochs(2, [last(), "mean"]))
run(
    "threshold",
    match(),
    scoring("parts", lambda id, epoch: "CPI"[id % 3], USUAL),
    epochs=Epochs(3, at_least(2, 0.5)),
)
run("errors", match(), scoring("judge", timing_out, USUAL), fail_on_error=False)
run(
    "errors-in-epochs",
    match(),
    scoring("judge", timing_out, USUAL),
    fail_on_error=False,
    epochs=Epochs(2, ["mean", "pass_at_2"]),
)
run(
    "null",
    match(),
    scoring("rubric", lambda id, epoch: {"facts": None if id == 2 else id % 2}, {"facts": [mean()]}),
)
run("nan", match(), scoring("maybe", lambda id, epoch: NAN if id == 2 else id % 2, [mean()]))
run(
    "nan-in-epochs",
    match(),
    scoring("maybe", lambda id, epoch: NAN if id == epoch else id % 2, [mean()]),
    epochs=Epochs(2, ["mean", "max"]),
)
