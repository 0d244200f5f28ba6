"""Who checked, disputed or withdrew a run, with each signed file, and the commands that check it again."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchseal.format.records import sha256
from benchseal.format.replay import ReplayOutcome
from benchseal.signing.findings import Signed
from benchseal.signing.statements import Retraction
from benchseal.verifier.results import Verification
from benchseal.verifier.standing import disputes, withdraws
from benchseal.wording.standing import finding_lines, objection, withdrawal
from benchseal_site.build.downloads import Download
from benchseal_site.build.published import CHECK
from benchseal_site.build.staging import Staging
from benchseal_site.html.markup import (
    Content,
    aside,
    bullets,
    chip,
    code,
    commands,
    facts,
    folded,
    heading,
    link,
    notice,
    paragraph,
    tag,
)
from benchseal_site.html.tables import size
from benchseal_site.pages.trust import signer_line


def file_name(path: str | Path, kind: str, extension: str = "json") -> str:
    """Name a signed file by its content, so that its address never changes."""
    return f"{kind}-{sha256(Path(path).read_bytes())[:12]}.{extension}"


def offered(path: str | Path, name: str, folder: str, staging: Staging) -> Content:
    return link(staging.file(f"{folder}/{name}", Path(path).read_bytes()), name, download=True)


def _findings(verification: Verification) -> dict[str, Signed[Any]]:
    """Give them by file name, in an order that does not depend on the command line."""
    named = {file_name(finding.path, finding.kind): finding for finding in verification.findings}
    return dict(sorted(named.items()))


def _verify_command(verification: Verification, zip_name: str) -> str:
    """Give the command that has the builder's keys and signed files, and so reaches the page's verdict."""
    findings = _findings(verification)
    signers = (*verification.signers, *(finding.signer for finding in findings.values()))
    keys = dict.fromkeys(f"--key {signer.fingerprint}" for signer in signers if signer.trusted)
    files = (f"--{finding.kind} {name}" for name, finding in findings.items())
    return " ".join(("benchseal verify", zip_name, *keys, *files))


def check_yourself(download: Download, folder: str, staging: Staging) -> Content:
    """Offer a bundle, with the commands that check it and what others have found."""
    verification, run = download.verification, download.verification.run
    assert verification.manifest_sha256
    name = f"bundle-{verification.manifest_sha256[:12]}.zip"
    archive = staging.room_for(f"{folder}/{name}")
    download.write(archive)
    signer = min(verification.signers, key=lambda signer: not signer.trusted)
    can_replay = any(outcome.protocol.replayed_units for outcome in verification.outcomes.values())
    replay = [f"benchseal replay {name} --key {signer.fingerprint}"] if can_replay else []
    words = f"Download the bundle ({size(archive.stat().st_size)})"
    return (
        heading("Check it yourself", "check"),
        paragraph(
            link(f"{folder}/{name}", words, download=True, class_="md-button"),
            " ",
            link(CHECK.path, "Check it in your browser", class_="md-button"),
        ),
        paragraph(
            code("verify"),
            " checks the signature and every file",
            ", and recomputes every number. " if run else ".",
            (code("replay"), " reruns the tests and evaluations on your machine.") if replay else None,
        ),
        commands(_verify_command(verification, name), *replay),
        aside("Download the signed files under Findings too.") if verification.findings else None,
        aside("Confirm each fingerprint somewhere else: whoever can change this site can change it too."),
        facts(("Manifest SHA-256", code(verification.manifest_sha256))),
        _findings_shown(verification, folder, staging)
        if verification.findings or (run and run.processes)
        else None,
    )


def _findings_shown(verification: Verification, folder: str, staging: Staging) -> Iterator[Content]:
    yield heading("Findings", "replays")
    if not verification.findings:
        yield paragraph("No signed replay or check of authorship was given when this site was built.")
    for name, finding in _findings(verification).items():
        whose = "the publisher's own key" if finding.by_publisher else "not the publisher's key"
        yield tag("h3", finding.kind.capitalize())
        yield paragraph(
            signer_line(finding.signer),
            chip(whose, "declared" if finding.by_publisher else "plain"),
            " ",
            offered(finding.path, name, folder, staging),
        )
        yield from _found(finding, verification)


def _found(finding: Signed[Any], verification: Verification) -> Iterator[Content]:
    outcome = finding.outcome
    if isinstance(outcome, Retraction):
        effect = (
            "" if withdraws(finding) else " It changes nothing: that takes the builder's key, on the run."
        )
        yield paragraph(f"Signed {withdrawal(outcome)}{effect}")
        return
    yield bullets(
        f"{runner}, {line}." for runner in verification.outcomes for line in finding_lines(runner, finding)
    )
    objections = [f"{one.runner} {one.unit}: {objection(one)}" for one in disputes((finding,))]
    if objections and finding.signer.trusted:
        yield notice("bad", "It refutes the run:", bullets(objections))
    elif objections:
        yield notice("warn", "It disputes the run, but an unknown key changes nothing:", bullets(objections))
    if isinstance(outcome, ReplayOutcome) and outcome.count("not-replayed"):
        skipped = (task for task in outcome.findings if task.verdict == "not-replayed")
        yield folded(
            "What was not replayed", bullets(f"{one.runner} {one.unit}: {one.detail}" for one in skipped)
        )
