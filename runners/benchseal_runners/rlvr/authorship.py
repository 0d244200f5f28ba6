"""An evaluation's replies, with the protocol's prompts and the sealed weights, for `benchseal authorship`."""

from collections.abc import Callable

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.records import Count, decode
from benchseal.format.run_folder import Entry
from benchseal.protocols.ipo.pins import decode_problems
from benchseal.protocols.ipo.records import PROBLEMS
from benchseal.protocols.rlvr.curriculum import curriculum_of
from benchseal.protocols.rlvr.grading import decode_questions
from benchseal.protocols.rlvr.records import (
    SECOND_SUITE,
    TOKENS,
    Evaluation,
    RlvrEvidence,
    RlvrResult,
    replies_of,
)
from benchseal.protocols.rlvr.schedule import schedule, weights_source
from benchseal_runners.authorship.replies import OwnReplies, SealedReply, TrainedWeights
from benchseal_runners.rlvr.prompts import evaluation_prompts


def _tokens(
    evidence: RlvrEvidence, entry: Entry[RlvrResult], count: int
) -> list[tuple[tuple[int, ...], bool]]:
    """Give each reply's token ids, and whether the model ended it."""
    data = evidence.attachment(entry, TOKENS)
    if data is None:
        raise CannotProceed(f"its {TOKENS} is withheld")
    try:
        tokens = decode(data, list[tuple[tuple[Count, ...], bool]])
    except BadEvidence as error:
        raise CannotProceed(f"its {TOKENS} {error.cause}") from None
    if len(tokens) != count:
        raise CannotProceed(f"its {TOKENS} does not list each reply once")
    return tokens


def own_replies(evidence: RlvrEvidence) -> Callable[[str], OwnReplies]:
    """Give the function that reads one evaluation. It raises `CannotProceed` if a part is withheld."""
    curriculum, spec = curriculum_of(evidence), evidence.plan.spec
    problems = decode_problems(evidence.earlier["ipo"].inputs[PROBLEMS]) if spec.test_time else {}
    prompts = evaluation_prompts(
        curriculum, problems, decode_questions(evidence.inputs[SECOND_SUITE]).values()
    )
    units = {unit.id: unit for unit in schedule(spec)}
    results = {unit: entry.result for unit, entry in evidence.units.items()}

    def trained_weights(unit: str) -> TrainedWeights | None:
        source, training = weights_source(units[unit], results), spec.training
        if source is None:
            return None
        data = evidence.attachment(evidence.units[source], training.weights_file)
        if data is None:
            raise CannotProceed(f"the weights of {source} are withheld")
        return TrainedWeights(data, training.lora_alpha / training.lora_rank if training.lora_rank else None)

    def read(unit: str) -> OwnReplies:
        entry = evidence.units[unit]
        assert isinstance(entry.result, Evaluation)
        rows = zip(prompts, replies_of(entry.result), _tokens(evidence, entry, len(prompts)), strict=True)
        replies = [
            (
                name,
                SealedReply(
                    messages=({"role": "user", "content": prompt.text},),
                    answer=text,
                    prefill=prompt.prefill,
                    # A reply that is cut short of its limit must be the model's own ending.
                    ended=ended or 0 < len(tokens) < prompt.max_tokens,
                    tokens=tokens,
                    sent=entry.started,
                ),
            )
            for prompt, (name, text), (tokens, ended) in rows
        ]
        return OwnReplies(replies, trained_weights(unit))

    return read
