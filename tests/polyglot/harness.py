"""One sample task through real Aider and real tests, without a run folder around it."""

from msgspec.structs import replace

from benchseal.protocols.polyglot.audit import audit_findings
from benchseal.protocols.polyglot.records import Rules
from benchseal_runners.exercism.aider.environment import AiderEnvironment, upstream_prompts
from benchseal_runners.host.solo_retry import SoloRetry
from benchseal_runners.polyglot.aider_process import AiderProcess
from benchseal_runners.polyglot.attempts import Solver
from benchseal_runners.polyglot.audit import facts_of
from tests.exercism.references import reference_outcome
from tests.model.bench import Bench

_OUTSIDE_AIDER = ("attempts", "task_seconds", "test_seconds")


class AiderHarness:
    def __init__(self, sandbox, aiders, tasks, double, folder):
        self.sandbox, self.tasks, self.double = sandbox, tasks, double
        self._stack, self._aiders = aiders
        self.bench = Bench(folder / "run")
        self.processor = SoloRetry(1)

    def solve(self, task, *answers, **changes):
        """`answers` go first; then the double replies with the reference."""
        rules = Rules(**changes)
        key = replace(rules, **dict.fromkeys(_OUTSIDE_AIDER, 1))
        if key not in self._aiders:
            environment = AiderEnvironment()
            environment.install()
            self._aiders[key] = self._stack.enter_context(AiderProcess(self.sandbox, environment, key))
        solver = Solver(self.sandbox, self._aiders[key], rules, upstream_prompts(), self.processor, True)
        self.double.script.current = self.tasks[task]
        self.double.queue(*answers)
        with self.bench.calls(*self.double.settings) as calls:
            return solver.solve(self.tasks[task], calls, self.bench.attachments)

    def facts(self, name):
        task = self.tasks[name]
        return facts_of(task, reference_outcome(self.sandbox, task).run.tests.passed)

    def findings(self, task, run):
        return list(map(str, audit_findings(task, self.facts(task), run)))

    def said(self, request):
        """The text of all of one request's messages."""
        return "\n".join(message["content"] for message in self.double.requests[request]["messages"])


def purposes(run):
    return [exchange.purpose for exchange in run.exchanges]
