"""Find the answers that `ipo-v1` called malformed only because of where the server put the thinking."""

from benchseal.protocols.ipo.consistency import asked_tasks
from benchseal.protocols.ipo.grading import Call, Truth, grade
from benchseal.protocols.ipo.records import Answer, IpoEvidence, extractions
from benchseal.protocols.shared.replies import split_thinking, unsplit_messages


def misread_answers(evidence: IpoEvidence) -> list[str]:
    """List the units whose answer is well formed once its thinking is split off, and not plainly wrong."""
    completions = {}
    for unit, entry in evidence.units.items():
        answer = entry.result
        if not isinstance(answer, Answer) or answer.grade != "malformed":
            continue
        # Without the transcript, the record still shows a closing tag that stands alone.
        messages = list(unsplit_messages(evidence, entry).values())
        completion = split_thinking(messages[-1] if messages else answer.completion).completion
        if completion != answer.completion:
            completions[unit] = completion
    if not completions:
        return []
    tasks = asked_tasks(evidence, extractions(evidence)) or {}
    return [unit for unit, completion in completions.items() if _may_be_right(tasks[unit].truth, completion)]


def _may_be_right(truth: Truth, completion: str) -> bool:
    """The verifier runs nothing, so an answer that would have to be run stays open."""
    calls: list[Call] = []
    return grade(truth, completion, calls.append) == "correct" or bool(calls)
