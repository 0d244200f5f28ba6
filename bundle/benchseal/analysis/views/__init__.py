"""One view for each module of `benchseal.protocols`, under the same name."""

from importlib import import_module

from benchseal.analysis.results import Result, Source, Trust
from benchseal.analysis.view import AnyView
from benchseal.format.text import one_line
from benchseal.protocols import families, family_of
from benchseal.verifier.results import Verification
from benchseal.verifier.summaries import RunnerOutcome
from benchseal.wording import meaning_of


def view_type(protocol: str) -> type[AnyView]:
    """Load the view of a protocol that the verifier knows."""
    view: type[AnyView] = import_module(f"{__name__}.{family_of(protocol)}").VIEW
    return view


def view_types() -> list[type[AnyView]]:
    """Load every view."""
    return [view_type(family) for family in families()]


def view_of(outcome: RunnerOutcome) -> AnyView | None:
    """Give a runner's view, or None if it never came to have a plan."""
    if outcome.evidence is None:
        return None
    return view_type(outcome.protocol.name)(outcome.evidence, outcome.summary)


def _source_of(verification: Verification) -> Source:
    run = verification.sound_run()
    assert run.manifest
    trust: Trust = "verified" if verification.trusted else "untrusted" if verification.sealed else "unsealed"
    signers = [signer for signer in verification.signers if signer.trusted or not verification.trusted]
    latest = max(run.processes.values(), key=lambda process: process.started, default=None)
    return Source(
        path=one_line(str(verification.path)),
        name=run.manifest.name,
        trust=trust,
        signers=tuple(sorted(signer.fingerprint for signer in signers)),
        manifest_sha256=verification.manifest_sha256,
        created=run.manifest.created,
        repository=latest.repository if latest else None,
        signer_names=tuple(sorted({signer.name for signer in signers if signer.name})),
    )


def results_of(verification: Verification) -> list[Result]:
    """Give a run's results: at least one for each runner, if only to say that it did not run.

    Call it while the evidence is open. A problem in the evidence is an error.
    """
    source = _source_of(verification)
    results: list[Result] = []
    for runner, outcome in verification.sound_run().runners.items():
        summary, meaning, view = outcome.summary, meaning_of(outcome), view_of(outcome)
        outline = Result(
            source=source,
            runner=runner,
            suite=runner,
            title=view_type(outcome.protocol.name).title or runner,
            status=summary.status,
            claim=summary.claim,
            standing=verification.standing(runner),
            reason=None if summary.status == "complete" else summary.reason or meaning.headline,
            unfinished=None if summary.status == "planned" else "before its first result",
            understated=meaning.understated,
        )
        results += view.results(outline) if view and view.evidence.units else (outline,)
    return results
