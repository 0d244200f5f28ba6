"""A reproduction's verdicts in words, for the terminal, REPRODUCTION.md and the site."""

import re
import shlex
from collections.abc import Iterator, Mapping

from benchseal.analysis.blocks import Block, Code, Heading, TextTable
from benchseal.analysis.reproduction import Judgement, Measured
from benchseal.format.text import counted, duration, some
from benchseal.verifier.results import Verification

_MOST_SCORES = 6
_MOST_DETAILS = 3


def reproduce_command(bundle: str, original: Verification) -> str:
    signer = min(original.signers, key=lambda signer: not signer.trusted)
    return shlex.join(
        ["benchseal", "reproduce", bundle, "--key", signer.fingerprint, "--out", "reproduction"]
    )


def reproduction_blocks(
    verdicts: Mapping[str, Judgement], original: Verification, again: Verification | None
) -> list[Block]:
    """Word the whole report. It names no path, so that it can be posted."""
    name = str(original.manifest_sha256)[:12]
    rows = [(runner, own.verdict, times_text(own)) for runner, own in verdicts.items()]
    blocks: list[Block] = [
        Heading(f"Reproduction of bundle {name}"),
        TextTable(("runner", "verdict", "start to finish"), rows).without_empty_columns(),
    ]
    said: set[str] = set()
    for runner, judgement in verdicts.items():
        # The machine and the software are the same for most runners.
        own = [block for block in judgement_blocks(judgement) if str(block) not in said]
        said.update(str(block) for block in own if str(block).startswith(("Machine", "Other")))
        blocks += [Heading(f"{runner}: {judgement.verdict}"), *own]
    if again:
        trust = "" if original.trusted else ", a key that was not checked"
        blocks += [
            Heading("Evidence"),
            f"Original: manifest {original.manifest_sha256}, signed by {_signers(original)}{trust}.",
            f"This run: manifest {again.manifest_sha256}, signed by {_signers(again)}.",
            "Machines and times are as each signer declares them. To repeat this:",
            Code(reproduce_command(f"bundle-{name}.zip", original)),
        ]
    return blocks


def _signers(bundle: Verification) -> str:
    return ", ".join(signer.fingerprint for signer in bundle.signers)


def times_text(judgement: Judgement) -> str:
    """Give `55.0 s, against 6 min 31 s: 7.1 times faster`."""
    if not judgement.wall_ms or not all(judgement.wall_ms):
        return ""
    before, after = judgement.wall_ms
    ratio = max(before, after) / min(before, after)
    how = "as fast" if ratio < 1.05 else f"{ratio:.1f} times {'faster' if after < before else 'slower'}"
    theirs, ours = (f" with {jobs} jobs" if jobs > 1 else "" for jobs in judgement.jobs or (1, 1))
    return f"{duration(after)}{ours}, against {duration(before)}{theirs}: {how}"


def judgement_blocks(judgement: Judgement) -> Iterator[Block]:
    cause = judgement.cause[:1].upper() + judgement.cause[1:]
    yield _short(" ".join(f"{cause.removesuffix('.')}.".split()))
    if judgement.machines:
        theirs, ours = judgement.machines
        yield (
            f"Machine: {ours}, as the original's."
            if theirs == ours
            else f"Machine: {ours}. The original's: {theirs}."
        )
    for change in judgement.differences:
        details = [detail for detail in change.details if not detail.startswith("hardware:")]
        if details:
            yield _short(f"Other {change.factor}: {some(details, _MOST_DETAILS, '; ')}.")
    for title, faster in judgement.speedups.items():
        note = " *Tasks ran at once, which slows each." if faster.overlapped else ""
        yield f"{title}: a task is {faster}, paired over {counted(faster.tasks, 'task')}.{note}"
    if judgement.scores and judgement.verdict != "identical":
        yield from _scores(judgement)
    if judgement.changed_tasks:
        yield f"Tasks that flipped, or moved beyond the tolerance: {some(judgement.changed_tasks)}."
    if judgement.other_outputs:
        yield f"{judgement.other_outputs:,} of {counted(judgement.tasks, 'task')} gave another output."


def _short(text: str) -> str:
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{52}\b", r"\1", text)


def _scores(judgement: Judgement) -> Iterator[Block]:
    """Show the scores that decided: those that are not within their tolerance, and then the nearest to it."""

    def strain(score: Measured) -> tuple[bool, float]:
        return score.closeness != "within", abs(score.change) / (score.tolerance or 1)

    shown = sorted(judgement.scores, key=strain, reverse=True)[:_MOST_SCORES]
    header = ("score", "original", "here", "change, 95%", "tolerance", "")
    yield TextTable(header, [_row(score) for score in judgement.scores if score in shown])
    if hidden := len(judgement.scores) - len(shown):
        how = "" if shown[-1].closeness != "within" else ", each further within its tolerance"
        yield f"And {counted(hidden, 'more score')}{how}."


def _row(score: Measured) -> tuple[str, ...]:
    scale, unit = (100, " points") if score.original.is_verdict else (1, "")
    span = f"{score.change * scale:+.2g}"
    if score.interval and score.tolerance:
        span += f" ({score.interval.low * scale:+.2g} to {score.interval.high * scale:+.2g})"
    tolerance = f"{score.tolerance * scale:.2g}{unit}" if score.tolerance else "none"
    return score.original.name, str(score.original), str(score.again), span, tolerance, score.closeness
