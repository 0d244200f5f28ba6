"""The two files that follow from the records: `triples.jsonl`, and `tasks.jsonl` in veRL's shape."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.records import decode, encode_line
from benchseal.protocols.ipo.grading import Abduction, Deduction, Induction, Truth
from benchseal.protocols.ipo.records import KINDS, TASKS, TRIPLES, IpoEvidence, extractions, triple_id
from benchseal.protocols.ipo.tasks import IpoTask, make_tasks


def derive(evidence: IpoEvidence) -> Mapping[str, bytes]:
    """Build `triples.jsonl` and `tasks.jsonl` from the records."""
    return {
        TRIPLES: b"".join(map(encode_line, triple_rows(evidence))),
        TASKS: b"".join(map(encode_line, task_rows(evidence))),
    }


def triple_rows(evidence: IpoEvidence) -> Iterator[dict[str, Any]]:
    for problem, found in extractions(evidence).items():
        for number, triple in enumerate(found.triples):
            yield {
                "id": triple_id(problem, number),
                "input": triple.input,
                "program": found.program,
                "expected_output": triple.expected_output,
                "actual_output": triple.actual_output,
                "function_name": found.function_name,
                "is_correct": triple.is_correct,
                "extraction_method": "synthetic" if triple.origin == "synthetic" else "test_case",
            }


def task_rows(evidence: IpoEvidence) -> Iterator[dict[str, Any]]:
    for index, task in enumerate(make_tasks(evidence.plan.spec, extractions(evidence))):
        yield {
            "data_source": f"ipo/{task.kind}",
            "prompt": messages(task),
            "ability": "code",
            "reward_model": {"style": "rule", "ground_truth": _ground_truth(task.truth)},
            "extra_info": {
                "id": task.id,
                "index": index,
                "problem": task.problem,
                "split": task.split,
                "answer": task.answer,
                "solved_by_constant": task.by_constant,
                "solved_by_copy": task.by_copy,
            },
        }


def messages(task: IpoTask) -> list[dict[str, str]]:
    return [{"role": "user", "content": task.prompt}]


def _ground_truth(truth: Truth) -> str:
    return truth.output if isinstance(truth, Deduction) else msgspec.json.encode(truth).decode()


def read_truth(data_source: object, ground_truth: object) -> Truth:
    """Parse the ground truth of a training row.

    A row that is no IPO task is the trainer's mistake, so it is an error and never a reward.
    """
    sources = [f"ipo/{kind}" for kind in KINDS]
    advice = "Pass `data_source` and `reward_model.ground_truth` as they stand in a row of tasks.jsonl."
    if data_source not in sources:
        raise CannotProceed(f"The data source {data_source!r} is none of {', '.join(sources)}.", advice)
    if not isinstance(ground_truth, str):
        raise CannotProceed(f"The ground truth is a {type(ground_truth).__name__}, not a string.", advice)
    if data_source == "ipo/deduction":
        return Deduction(ground_truth)
    data = ground_truth.encode(errors="replace")
    try:
        return decode(data, Abduction) if data_source == "ipo/abduction" else decode(data, Induction)
    except BadEvidence as error:
        raise CannotProceed(f"The ground truth of this {data_source} task {error.cause}", advice) from None
