"""One problem and one program, to triples and rejections. The reference supplies inputs and expectations."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Literal

from msgspec.structs import replace

from benchseal.protocols.ipo.budgets import CPU_SECONDS, reference_seconds
from benchseal.protocols.ipo.records import Extraction, IpoProblem, IpoSpec, Origin, Rejection, Triple
from benchseal.protocols.ipo.tasks import is_usable
from benchseal.protocols.ipo.values import NotData, read_arguments, same_text
from benchseal_runners.ipo.asserts import SeenCall, Turn, Watched, watch
from benchseal_runners.ipo.calls import Outcome, Program, Returned
from benchseal_runners.ipo.listed import listed_input
from benchseal_runners.ipo.synthesis import synthesise
from benchseal_runners.ipo.workers import Failure, JobEvent, Worker

CANDIDATES_PER_INPUT = 3
PROBE_SECONDS = 1

Log = Callable[[dict[str, object]], None]
Side = Literal["reference", "program"]


def extract(worker: Worker, spec: IpoSpec, problem: IpoProblem, source: str, log: Log) -> Extraction:
    """Extract a program's triples from a problem's asserts, listed inputs and synthetic inputs.

    `log` is given one line for each stage.
    """
    job = {"reference": problem.reference, "program": source, "tests": problem.tests}
    report = worker.run({"job": "survey", **job, "name": problem.function_name})
    survey = next(iter(report.events), JobEvent())
    name, shown = problem.function_name or survey.name, source if survey.shown is None else survey.shown
    log({"stage": "survey", "function_name": name, "asserts": survey.asserts})

    program = Program(worker, source, name, shown)
    reference = program if source == problem.reference else Program(worker, problem.reference, name)
    seconds = reference_seconds(spec.source)
    cases = _Cases(program, reference, seconds if program is reference else CPU_SECONDS, log)
    judge = partial(watch, worker, problem, name, seconds)
    watched = judge({})
    cases.add_asserts(survey.asserts, watched, judge)
    cases.log_stage("assert")
    cases.add_listed(problem.inputs)
    cases.log_stage("listed")
    passed = watched.passed and bool(watched.turns or (cases.triples and not survey.asserts))
    # A reference that fails its tests is no oracle for new inputs.
    cases.add_synthetic(f"{spec.seed}/{problem.id}", spec.synthetic if passed else 0)
    cases.log_stage("synthetic")
    triples = _with_fixed_points(Program(worker, source, name), cases.triples)
    return Extraction(name, source, shown, survey.asserts, passed, triples, tuple(cases.rejections))


@dataclass
class _Cases:
    program: Program
    reference: Program
    test_seconds: int
    """What the program may use on an input from the tests."""
    log: Log
    triples: list[Triple] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)

    def reject(
        self, origin: Origin, number: int | None, arguments: str | None, of: Side, fault: Failure
    ) -> None:
        side = "reference" if self.program is self.reference else of
        self.rejections.append(Rejection(origin, number, arguments, side, *fault))

    def log_stage(self, origin: Origin) -> None:
        made = [triple for triple in self.triples if triple.origin == origin]
        rejected = Counter(item.reason for item in self.rejections if item.origin == origin)
        correct = sum(triple.is_correct for triple in made)
        self.log({"stage": origin, "triples": len(made), "correct": correct, "rejected": dict(rejected)})

    def add_asserts(self, count: int, watched: Watched, judge: Callable[[dict[str, str]], Watched]) -> None:
        """The value in a triple is that of a fresh call, and its assert judges that very value."""
        seen = [call for turn in watched.turns for call in turn.calls]
        inputs = (
            call.input
            for turn in watched.turns
            for call in turn.calls
            if call.input is not None and self._expected(turn, call) is not None
        )
        outcomes = self.program.settle(inputs, seconds=self.test_seconds)
        values = {given: found.value for given, found in outcomes.items() if isinstance(found, Returned)}
        same = all(values[call.input] == call.value for call in seen if call.input in values)
        same = same and self.program is self.reference
        verdicts = _verdicts(watched if same else judge(values), values)
        for number in range(count):
            turns = [turn for turn in watched.turns if turn.assertion == number]
            calls = {call.input: (turn, call) for turn in turns for call in turn.calls}
            for turn, call in calls.values():
                self._add_call(turn, call, outcomes, verdicts)
            if faults := [turn.fault for turn in turns if turn.fault and not turn.calls]:
                self.reject("assert", number, None, "reference", faults[0])
            elif not calls:
                unreached = watched.fault or Failure("not-reached", "the tests never came to it")
                fault = Failure("no-call", "it judges no call of the function") if turns else unreached
                self.reject("assert", number, None, "reference", fault)

    def _expected(self, turn: Turn, call: SeenCall) -> str | None:
        """What the assert states, or else what the reference returned. None if the call need not be tried."""
        if call.value is None and self.program is self.reference:
            return None
        return turn.expected if turn.expected is not None and len(turn.calls) == 1 else call.value

    def _add_call(
        self,
        turn: Turn,
        call: SeenCall,
        outcomes: Mapping[str, Outcome],
        verdicts: Mapping[tuple[int, str], bool],
    ) -> None:
        number, expected = turn.assertion, self._expected(turn, call)
        if call.input is None or expected is None:
            fault = call.fault or turn.fault or Failure("not-reached", "the call did not return")
            self.reject("assert", number, call.input, "reference", fault)
        elif isinstance(found := outcomes[call.input], Failure):
            self.reject("assert", number, call.input, "program", found)
        else:
            # Where the tests took another course with this program, only the reference's value will do.
            correct = verdicts.get((number, call.input), turn.passed and found.value == call.value)
            self.triples.append(
                Triple(
                    "assert", number, call.input, expected, found.value, correct, found.within_steps, False
                )
            )

    def add_listed(self, listed: Iterable[str]) -> None:
        known = [triple.input for triple in self.triples]
        examples = [read_arguments(arguments)[0] for arguments in known]
        inputs = []
        for text in listed:
            try:
                inputs.append(listed_input(text, examples))
            except NotData as error:
                self.reject("listed", None, None, "reference", Failure("unwritable-input", str(error)))
        self._add_judged_by_reference("listed", [arguments for arguments in inputs if arguments not in known])

    def add_synthetic(self, seed: str, wanted: int) -> None:
        real = [triple.input for triple in self.triples if triple.origin == "assert" and triple.within_steps]
        known = {case.input for case in self.triples} | {case.input for case in self.rejections}
        made = synthesise(list(dict.fromkeys(real)), seed, CANDIDATES_PER_INPUT * wanted)
        candidates = (arguments for arguments in made if arguments not in known)
        goal = len(self.triples) + wanted
        while batch := list(islice(candidates, goal - len(self.triples))):
            self._add_judged_by_reference("synthetic", batch)

    def _add_judged_by_reference(self, origin: Origin, inputs: list[str]) -> None:
        oracle = self.reference.settle(inputs, enforce_steps=True)
        answered = [arguments for arguments, found in oracle.items() if isinstance(found, Returned)]
        own = oracle if self.program is self.reference else self.program.settle(answered, enforce_steps=True)
        for arguments, expected in oracle.items():
            if isinstance(expected, Failure):
                self.reject(origin, None, arguments, "reference", expected)
            elif isinstance(found := own[arguments], Failure):
                self.reject(origin, None, arguments, "program", found)
            else:
                correct = expected.value == found.value or same_text(expected.value, found.value)
                self.triples.append(
                    Triple(origin, None, arguments, expected.value, found.value, correct, True, False)
                )


def _verdicts(judged: Watched, values: Mapping[str, str]) -> dict[tuple[int, str], bool]:
    """By assert and input. A turn in which the reference had to stand in for the program proves nothing."""
    verdicts: dict[tuple[int, str], bool] = {}
    for turn in judged.turns:
        passed = turn.passed and all(call.input in values for call in turn.calls)
        for key in ((turn.assertion, call.input) for call in turn.calls if call.input is not None):
            verdicts[key] = verdicts.get(key, True) and passed
    return verdicts


def _with_fixed_points(program: Program, triples: list[Triple]) -> tuple[Triple, ...]:
    """Find the outputs that would be their own answer in abduction."""
    usable = [triple for triple in triples if is_usable(triple)]
    takes_one = any(len(read_arguments(triple.input)[0]) == 1 for triple in usable[:3])
    # An output far larger than any input is no fixed point, and `10**n` of it would never end.
    longest = max(len(triple.input) for triple in usable) + 2 if takes_one else 0
    outputs = list(dict.fromkeys(item.actual_output for item in usable if len(item.actual_output) <= longest))
    again = program.execute(outputs, enforce_steps=True, seconds=PROBE_SECONDS)
    fixed = {
        output for output, found in again.items() if isinstance(found, Returned) and found.value == output
    }
    return tuple(replace(triple, fixed_point=triple.actual_output in fixed) for triple in triples)


def publishable(found: Extraction, redacted: Callable[[str], str]) -> Extraction:
    """Reject each triple that holds a secret or a home path, since redaction would make it wrong."""
    kept, rejections = [], list(found.rejections)
    for triple in found.triples:
        if all(
            redacted(text) == text for text in (triple.input, triple.expected_output, triple.actual_output)
        ):
            kept.append(triple)
        else:
            detail = "it holds a secret or the path of the home folder"
            rejections.append(Rejection(triple.origin, triple.assertion, None, "program", "redacted", detail))
    return replace(found, triples=tuple(kept), rejections=tuple(rejections))
