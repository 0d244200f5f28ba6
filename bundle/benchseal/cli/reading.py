"""From the paths that a command was given to their results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any

from benchseal.analysis.results import Result
from benchseal.analysis.views import results_of
from benchseal.cli.cores import on_all_cores
from benchseal.cli.options import public_keys_option, signed_options
from benchseal.collection import gather, named, require_bundles
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.signing.findings import Findings, read_findings
from benchseal.signing.keys import trusted_fingerprints
from benchseal.verifier.checks import open_evidence
from benchseal.wording.standing import sentence


def trust_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--key` and the options for signed findings. The command gets `keys` and `findings`."""

    @public_keys_option
    @signed_options
    @wraps(command)
    def with_findings(keys: Sequence[str], signed: Sequence[tuple[str, Path]], **options: Any) -> Any:
        return command(keys=keys, findings=read_findings([path for _, path in signed], keys), **options)

    return with_findings


def read_runs(paths: Iterable[Path], keys: Sequence[str] = (), findings: Findings = ()) -> list[list[Result]]:
    """Verify these run folders, bundles or collections, and give each run's results."""
    return read_sides([paths], keys, findings)[0]


def read_sides(
    sides: Iterable[Iterable[Path]], keys: Sequence[str], findings: Findings
) -> list[list[list[Result]]]:
    """Read several lists of paths. A finding in any collection counts for all, and runs found are by date."""
    collections = [gather(paths, keys) for paths in sides]
    for collection in collections:
        findings += read_findings(collection.findings, keys)
    fingerprints = sorted(trusted_fingerprints(keys))
    read = []
    for collection in collections:
        require_bundles(collection)
        results = partial(_results, fingerprints, findings, collection.names, frozenset(collection.found))
        runs = [run for run in on_all_cores(results, collection.bundles) if run]
        if not runs:
            raise CannotProceed(f"{collection.folders[0]} holds only bundles of their publishers' own files.")
        if collection.found:
            runs.sort(key=lambda run: run[0].source.created)
        read.append(runs)
    return read


def _results(
    keys: Sequence[str], findings: Findings, names: Mapping[str, str], found: frozenset[Path], path: Path
) -> list[Result]:
    """A collection may also hold bundles of plain files, which have no results."""
    with open_evidence(path, keys, findings) as verification:
        if verification.kind == "files" and path in found:
            verification.raise_problems()
            return []
        results = results_of(named(verification, names))
    if not results:
        raise CannotProceed(f"{path} is a run of no runner.")
    return results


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
