"""Find the tasks in which `polyglot-v1` let Aider take a model's thinking for part of its edit."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchseal.protocols.polyglot.records import Attempt, PolyglotEvidence
from benchseal.protocols.shared.replies import CLOSE, content_of, split_thinking, unsplit_messages

FENCE = "```"


def misread_tasks(evidence: PolyglotEvidence) -> list[str]:
    """List the scored tasks with a failed attempt whose edit was spoiled by thinking."""
    found = []
    for task in evidence.plan.spec.order:
        entry = evidence.units.get(task)
        if entry is None or entry.result.attempts[0].test.passed:
            continue
        messages = unsplit_messages(evidence, entry)
        first = 0
        for attempt in entry.result.attempts:
            edits = [
                messages[place]
                for place, exchange in enumerate(attempt.exchanges, first)
                if place in messages and exchange.purpose not in ("summary", "probe") and not exchange.cut_off
            ]
            first += len(attempt.exchanges)
            if not attempt.test.passed and any(map(_misleads, edits)) and not _took_answer(attempt, edits):
                found.append(task)
                break
    return found


def _misleads(message: Mapping[str, Any]) -> bool:
    """Whether an edit follows thinking that holds a code block, or that ends on the line of a file's name."""
    thinking, _, answer = content_of(message).partition(CLOSE)
    first_line, _, rest = answer.partition("\n")
    runs_into_name = bool(first_line.strip()) and rest.startswith(FENCE)
    return FENCE in answer and (FENCE in thinking or runs_into_name)


def _took_answer(attempt: Attempt, messages: Sequence[Mapping[str, Any]]) -> bool:
    """Whether the files that were tested are those of the answer all the same."""
    answers = "\n".join(split_thinking(message).answer for message in messages)
    files = attempt.edit.files
    return bool(files) and all(CLOSE not in path and text.strip() in answers for path, text in files.items())
