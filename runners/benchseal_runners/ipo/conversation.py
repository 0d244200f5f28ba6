"""Require that an IPO unit's request is the protocol's prompt, and that what was graded is its reply."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchseal.errors import BadEvidence
from benchseal.format.run_folder import Entry
from benchseal.protocols.ipo.records import Answer, IpoEvidence, IpoProblem, Written
from benchseal.protocols.ipo.rows import messages
from benchseal.protocols.ipo.tasks import IpoTask
from benchseal.protocols.shared.replies import CLOSE
from benchseal_runners.ipo.asking import first_program, program_in, program_prompt
from benchseal_runners.model.sealed import SealedCall, require_same, sealed_calls


def check_answer(evidence: IpoEvidence, entry: Entry[Any], task: IpoTask) -> str:
    """Say what agreed. Raises `BadEvidence` on a difference, and `CannotProceed` if it cannot judge."""
    answer: Answer = entry.result
    call = _only_call(evidence, entry)
    require_same("the graded answer is not the reply: it", answer.completion, call.message.completion)
    _require_prompt(evidence, call, messages(task))
    return "the request is the task's prompt, and the graded answer is its reply"


def check_program(evidence: IpoEvidence, entry: Entry[Any], problem: IpoProblem) -> str:
    """Say what agreed. Raises `BadEvidence` on a difference, and `CannotProceed` if it cannot judge."""
    written: Written = entry.result
    call = _only_call(evidence, entry)
    reply = call.message.completion
    # Version 1 of the protocol dropped all up to the last closing tag.
    if call.exchange.thinking_split or written.program != first_program(reply.rpartition(CLOSE)[2]):
        require_same("the program is not the reply's: it", written.program, program_in(reply))
    _require_prompt(evidence, call, [{"role": "user", "content": program_prompt(problem)}])
    return "the request is the problem's prompt, and the program is its reply's"


def _only_call(evidence: IpoEvidence, entry: Entry[Any]) -> SealedCall:
    calls = sealed_calls(evidence, entry, entry.result.exchanges)
    if len(calls) != 1:
        raise BadEvidence(f"the model was asked {len(calls)} times, not once")
    return calls[0]


def _require_prompt(evidence: IpoEvidence, call: SealedCall, prompt: Sequence[Mapping[str, str]]) -> None:
    call.require_request({"messages": prompt, **evidence.plan.spec.sampling})
