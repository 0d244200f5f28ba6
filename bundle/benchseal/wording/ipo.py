"""An IPO summary in words."""

from benchseal.format.text import counted
from benchseal.protocols.ipo.pins import PINNED_SETS
from benchseal.protocols.ipo.records import (
    Extraction,
    IpoEvidence,
    IpoSpec,
    IpoSummary,
    program_passed,
    refused_units,
)
from benchseal.protocols.ipo.summary import scope
from benchseal.protocols.ipo.understated import misread_answers
from benchseal.protocols.shared import model
from benchseal.wording import Meaning


def program_verdict(found: Extraction, *, is_reference: bool) -> str:
    """Tell a failure from a right reference whose tests give no triple, as when they pass it objects."""
    if program_passed(found, is_reference=is_reference):
        return "passed"
    has_triple = any(triple.origin != "synthetic" for triple in found.triples)
    return "no triple" if is_reference and found.reference_passed and not has_triple else "failed"


def source_title(spec: IpoSpec) -> str:
    if pinned := PINNED_SETS.get(spec.source):
        return f"{pinned.title} ({pinned.credit})"
    return "benchseal's sample problems" if spec.source == "samples" else "the publisher's own file"


def on_split(spec: IpoSpec) -> str:
    """Give ` on the test split`, to follow a score; nothing for all tasks."""
    return f" on the {spec.split} split" if spec.split else ""


def _understated(evidence: IpoEvidence) -> str:
    units = misread_answers(evidence)
    if not units:
        return ""
    return (
        f"The score is understated, by up to {counted(len(units), 'answer')}, such as {units[0]}: graded "
        "malformed only because the server sent the thinking in a field of its own, or without its opening "
        "tag. A new run grades such answers."
    )


def describe(evidence: IpoEvidence, summary: IpoSummary) -> Meaning:
    spec = evidence.plan.spec
    headline = (
        f"{summary.references_passed:,}/{summary.problems:,} references passed, "
        f"{summary.triples:,} triples, {sum(summary.tasks.values()):,} tasks"
    )
    shows = [
        f"From {source_title(spec)}, {summary.asserts_extracted:,} of {summary.asserts:,} asserts gave "
        f"triples, and {summary.valid:,} of {summary.triples:,} triples are correct."
    ]
    if spec.programs != "reference":
        headline = f"{summary.programs_passed:,}/{summary.problems:,} programs passed; {headline}"
        shows.append(f"{summary.programs_passed:,} of {summary.problems:,} programs passed their tests.")
    own = []
    if summary.accuracy:
        scores = summary.accuracy.items()
        correct, asked = sum(score.correct for _, score in scores), sum(score.asked for _, score in scores)
        own.append(f"{correct:,}/{asked:,} answers correct{on_split(spec)}")
        by_kind = ", ".join(f"{kind} {score.correct}/{score.asked}" for kind, score in scores)
        shows.append(f"Correct answers to a seeded sample of the tasks{on_split(spec)}: {by_kind}.")
    if refused := refused_units(evidence.units):
        own.append(f"{len(refused):,} refused by the endpoint")
        shows.append(
            f"The endpoint refused {counted(len(refused), 'request')} for a program or an answer. "
            "They count as not solved, apart from wrong and malformed answers."
        )
    if summary.timeouts:
        own.append(f"{len(summary.timeouts):,} timed out")
    understated = _understated(evidence)
    if own:
        # The model's own score leads, since the headline stands beside its name.
        headline = f"{', '.join(own)}{' (understated)' if understated else ''}; {headline}"
    limits = (
        scope(evidence)[1],
        "That a program is right on any input beyond its triples.",
        "That the model had not seen these problems in training." if spec.model else "",
    )
    return Meaning(
        headline=headline,
        behind=str(spec.model) if spec.model else "no model",
        shows=tuple(shows),
        does_not_show=tuple(limit for limit in limits if limit),
        declared=(
            "That the programs return the recorded values. A replay checks it.",
            *(model.declared(spec.model) if spec.model else ()),
        ),
        understated=understated,
    )
