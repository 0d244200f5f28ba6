"""A runner that catches more than it should, run within the test's own process."""

from benchseal import verify
from benchseal_runners import VERDICT, ItemRunner
from benchseal_runners.config.loading import load_settings
from benchseal_runners.engine.scheduler import execute
from benchseal_runners.settings.sampled import with_sampling

RULES = " ".join(f"Rule {number}." for number in range(400))
"""Long enough for a server to cut."""


class Quiz(ItemRunner):
    name, scores, uses_model, version = "quiz", {"correct": VERDICT}, True, "1"

    def items(self):
        return {f"q{number}": number for number in range(4)}

    def score(self, task):
        try:
            return {"correct": int(task.chat(f"{RULES} Double {task.input}")) == 2 * task.input}
        except BaseException:
            return {"correct": False}


def doubled(body):
    """Right, but for the last item."""
    number = int(body["messages"][0]["content"].split()[-1])
    return f"<think>Twice {number}, then.</think>{2 * number + (number == 3)}"


def run_quiz(folder, double, *assignments, kind=Quiz, repeat=1, **options):
    """Run or resume it, and give its summary."""
    settings = load_settings(assignments=(*double.settings, *assignments))
    table = with_sampling(kind.Options)(**options).for_repeat(repeat)
    execute(folder, kind(settings.replacing("quiz", table)), resume=True)
    return summary_of(folder)


def summary_of(folder):
    report = verify(folder)
    assert not report.problems
    return report.runners["quiz"].summary


def codes_of(summary):
    return {deviation["code"]: deviation["actual"] for deviation in summary["deviations"]}
