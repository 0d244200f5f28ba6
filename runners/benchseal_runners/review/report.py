"""A review in words: one screen, which can be pasted into a thread."""

from collections.abc import Iterator

from benchseal.analysis.blocks import Block, Code, Heading, TextTable
from benchseal.format.text import duration
from benchseal.protocols.shared.model import exchanges_in
from benchseal.verifier.results import Verification
from benchseal.wording import meaning_of
from benchseal_runners.review.plausibility import Oddity
from benchseal_runners.review.reviewing import Bound, Review, Reviewer, Sample
from benchseal_runners.review.sampling import CONFIDENCE_PERCENT

_VERDICTS = {
    "holds": "HOLDS: every link was checked, and none disagrees",
    "refuted": "REFUTED: the evidence does not support this result",
    "inconclusive": "INCONCLUSIVE: nothing disagrees, but not every link could be checked",
}
_LINKS = {
    "grades": "solutions to grades",
    "conversations": "prompts to requests, replies to solutions",
    "authorship": "requests to replies, by these weights",
}


def oddity_sentence(oddity: Oddity) -> str:
    if oddity.code == "speed":
        what = f"{oddity.value:,} tokens a second on {oddity.cores} cores without a GPU"
    else:
        what = f"a model server of {oddity.value} MiB"
    return f"Implausible: {oddity.runner} records {what}. That alone refutes nothing."


def announcement(reviewer: Reviewer) -> Iterator[str]:
    """Say what the review will do, and about how long that takes."""
    oddities = reviewer.oddities()
    yield from map(oddity_sentence, oddities)
    for sample in reviewer.samples:
        drawn = f"{len(sample.units):,} of its {sample.population:,} {sample.of}"
        yield f"{sample.runner}: checking {', '.join(sample.links)} on {drawn}."
    tests, replies = reviewer.publishers_ms()
    with_model = f", and {duration(replies)} over their replies" if replies and not oddities else ""
    yield (
        f"The publisher's machine took {duration(tests)} over those tasks' tests{with_model}. "
        "Expect about that on a like machine, after any downloads."
    )
    if not reviewer.server and (reviewer.weights or "").lower().endswith(".gguf"):
        yield (
            "The pinned llama.cpp uses neither a GPU nor AVX, and can take 20 times as long over a reply. "
            "To use your own, add --server URL."
        )


def _shown(sample: Sample, bound: Bound) -> str:
    drawn = len(sample.units)
    confirmed = "" if bound.confirmed == drawn else f", and {bound.confirmed:,} confirmed"
    checked = f"{sample.runner}: {drawn:,} of the {sample.population:,} {sample.of} were checked{confirmed}"
    if drawn == sample.population:
        return f"{checked}."
    return f"{checked}; with {CONFIDENCE_PERCENT}% confidence at most {bound.most_false:,} are false."


def _declared(review: Review, verification: Verification) -> Iterator[str]:
    yield "the times"
    yield "that no worse run was left out"
    outcomes = [outcome for outcome in verification.outcomes.values() if outcome.model and outcome.evidence]
    if outcomes:
        yield "that the model was not trained on the tasks"
    exchanges = exchanges_in([outcome.evidence.units for outcome in outcomes if outcome.evidence])
    if any(exchange.parameters.get("temperature") for exchange in exchanges):
        yield "that each sampled reply was the one planned draw, and not the best of many"
    if review.authorship and review.authorship.by_own_server:
        yield "and, on the reviewer's word, that their server had the run's weights"


def review_blocks(review: Review, verification: Verification, command: str) -> Iterator[Block]:
    yield Heading(_VERDICTS[review.verdict])
    for sample in review.samples:
        meaning = meaning_of(verification.outcomes[sample.runner])
        yield f"{sample.runner}: {meaning.headline} ({meaning.behind})."
    if review.problems:
        yield from (f"It does not verify: {problem}" for problem in review.problems[:5])
    else:
        yield _table(review)
        yield from map(oddity_sentence, review.oddities)
        if review.verdict != "refuted":
            pairs = zip(review.samples, review.bounds, strict=True)
            yield from (_shown(sample, bound) for sample, bound in pairs if bound.confirmed)
            yield f"Still only declared: {'; '.join(_declared(review, verification))}."
    manifest = review.manifest_sha256 or "unreadable"
    yield f"Manifest {manifest}. To repeat it; drop --seed for a new sample:"
    yield Code(command)


def _table(review: Review) -> TextTable:
    sizes = {sample.runner: len(sample.units) for sample in review.samples}
    unsigned = "no key that the reviewer gave has sealed it"
    signature = ("holds", "all", "") if review.is_trusted else ("inconclusive", "", unsigned)
    rows = [("", "signer, bytes, records to numbers", *signature)]
    for link in review.links:
        confirmed = f"{link.confirmed} of {sizes[link.runner]}"
        rows.append((link.runner, _LINKS[link.link], link.verdict, confirmed, link.detail))
    return TextTable(("runner", "link", "verdict", "confirmed", "why"), rows).without_empty_columns()
