from tests.cli import benchseal, sets
from tests.ipo.cases import mbpp_row, write_rows
from tests.once import built_once

SMALL = (
    "rlvr.tasks=easy",
    "rlvr.kinds=deduction",
    "rlvr.eval_tasks=4",
    "rlvr.rounds=1",
    "rlvr.steps=3",
    "rlvr.checkpoint_steps=2",
    "rlvr.prompts=4",
    "rlvr.samples=4",
    "rlvr.max_tokens=4",
    "rlvr.prefill=true",
    "rlvr.warm_start_steps=2",
    "rlvr.learning_rate=0.01",
    "rlvr.lora_rank=2",
    "rlvr.device=cpu",
    "sandbox=bubblewrap",
    "jobs=1",
)
TESTED = (40, 41, 39)
"""What the tests of `trained_at_test_time` pass. The prompt shows the first; varying it gives the others."""


def guesser():
    """The folder of the model that the tests train."""

    def build(folder):
        from tests.rlvr.guesser import write_guesser  # It imports torch.

        write_guesser(folder / "guesser")

    return built_once(build, "guesser") / "guesser"


def arguments(folder, *settings):
    return ["run", "rlvr", "--out", str(folder), *sets(f"rlvr.model={guesser()}", *SMALL, *settings)]


def small_run(folder, *settings):
    """A warm start, and one round of three steps in each arm, on the built-in tasks."""
    benchseal(*arguments(folder, *settings))
    return folder


def trained_at_test_time(folder):
    """Two problems: to double, and to triple."""
    rows = [
        mbpp_row(n, f"def f(x):\n    return {n} * x\n", [f"assert f({x}) == {n * x}" for x in TESTED])
        for n in (2, 3)
    ]
    return small_run(
        folder,
        f"ipo.problems={write_rows(folder.parent / 'problems.jsonl', rows)}",
        *("rlvr.tasks=ipo", "rlvr.test_time=2,3", "rlvr.kinds=deduction,abduction,induction"),
        *("rlvr.steps=2", "rlvr.warm_start_steps=0", "rlvr.program_tokens=4"),
    )
