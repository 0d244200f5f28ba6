"""From the paths that a command was given to their results."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from benchseal.analysis.results import Result
from benchseal.analysis.views import results_of
from benchseal.cli.options import authorships_option, public_keys_option, replays_option, retractions_option
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.signing.findings import Findings, read_findings
from benchseal.verifier.checks import open_evidence
from benchseal.wording.standing import sentence

EVIDENCE = click.Path(exists=True, path_type=Path)


def trust_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--key` and the options for signed findings. The command gets `keys` and `findings`."""

    @public_keys_option
    @replays_option
    @authorships_option
    @retractions_option
    @wraps(command)
    def with_findings(keys: Sequence[str], **options: Any) -> Any:
        files = [file for kind in ("replays", "authorships", "retractions") for file in options.pop(kind)]
        return command(keys=keys, findings=read_findings(files, keys), **options)

    return with_findings


def read_runs(paths: Iterable[Path], keys: Sequence[str] = (), findings: Findings = ()) -> list[list[Result]]:
    """Verify these run folders or bundles, one at a time, and give each one's results."""
    runs = []
    for path in paths:
        with open_evidence(path, keys, findings) as verification:
            runs.append(results_of(verification))
        if not runs[-1]:
            raise CannotProceed(f"{path} is a run of no runner.")
    return runs


def require_sealed(runs: Iterable[Sequence[Result]], keys: Sequence[str]) -> None:
    """Refuse a run folder where keys were given, since the user would take it for vouched."""
    for source in (run[0].source for run in runs):
        if keys and source.trust == "unsealed":
            raise CannotProceed(
                f"{source.path} is not sealed, so no key vouches for it.",
                "Give the bundle itself, seal the run, or leave out --key.",
            )


def require_standing(runs: Iterable[Sequence[Result]]) -> None:
    """Raise if any of these runs is refuted or retracted, and say by whom and why."""
    fallen = [
        f"{run[0].source.path}: {sentence(run[0].standing)}" for run in runs if not run[0].standing.counts
    ]
    if fallen:
        raise BadEvidence("\n".join(fallen))
