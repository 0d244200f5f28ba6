"""Turn a run folder, or anyone's own files, into a signed bundle."""

import os
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from benchseal.bag.diagnosis import link_problem, litter_warning
from benchseal.bag.layout import MANIFEST
from benchseal.bag.names import name_problems
from benchseal.bag.signed_files import SignedFiles, hash_files
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.claims import Claim
from benchseal.format.files import FolderFiles
from benchseal.format.limits import FatalProblem, check_unpacked
from benchseal.format.locks import live_runners
from benchseal.format.records import Problem, Record
from benchseal.format.run_folder import PLAN, RUN, WORK
from benchseal.format.text import one_line, printable
from benchseal.protocols.shared.testbed import SandboxRecord
from benchseal.sealing.leaks import SOME_KEY, LeakFinder
from benchseal.sealing.writer import Member, assemble, member, members, staged
from benchseal.signing.keys import KeySource, PrivateKey, fingerprint, load_private_key
from benchseal.signing.statements import BundleKind
from benchseal.verifier.checks import is_bag, open_evidence, stray_warnings
from benchseal.verifier.summaries import Run, recompute


class Sealed(Record, frozen=True):
    """What `seal` wrote."""

    bundle: str
    kind: BundleKind
    signer: str
    manifest_sha256: str
    files: int
    claims: dict[str, Claim]
    withheld: tuple[str, ...]
    warnings: tuple[Problem, ...]


def seal(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    key: KeySource | PrivateKey,
    passphrase: str | None = None,
    withhold: Iterable[str] = (),
    as_files: bool = False,
) -> Sealed:
    """Seal `folder` into `output`, a new `.zip` or folder. It appears whole or not at all.

    `key` is the path of a private key, or `env:NAME`. A folder with a `run.json` is sealed as a run, unless
    `as_files` is set. Raises `BadEvidence` for a run that would not verify, and else `CannotProceed`.
    """
    source, target = Path(folder), Path(output)
    _check_places(source, target, as_files)
    signer = key if isinstance(key, PrivateKey) else load_private_key(key, lambda: passphrase)
    kind: BundleKind = "run" if os.path.lexists(source / RUN) and not as_files else "files"
    if live := live_runners(source):
        raise CannotProceed(
            f"{source} is a live run: a process is working on {', '.join(live)}.", "Wait for it, or stop it."
        )
    store = _scan(source, kind)
    # From here on every read is held to these hashes, so what is checked is what is sealed.
    files = SignedFiles(store, _hashes(store), {})
    payload = members(files)
    run = recompute(files, sealed=False) if kind == "run" else None
    if run:
        advice = "Restore those files. (--as-files seals any folder, with no number checked and no claim.)"
        _refuse(BadEvidence, f"{source} would not verify", run.problems, advice)
        run.require_known()
        payload |= {name: member(data) for name, data in run.unwritten.items()}
    hidden = _to_withhold(payload, [withhold] if isinstance(withhold, str) else withhold, run)
    withheld = {name: payload.pop(name).sha256 for name in hidden}
    made_up_keys = _stop_leaks(payload, withheld, signer, run)

    bag = assemble(payload, withheld, kind, signer)
    with staged(bag, target) as draft, open_evidence(draft, [fingerprint(signer)]) as written:
        _refuse(BadEvidence, f"{source} would not verify", written.problems, "")
    claims: dict[str, Claim] = (
        {name: found.summary.claim for name, found in run.runners.items()} if run else {}
    )
    warnings = tuple(
        map(printable, (*(stray_warnings(run) if run else ()), *litter_warning(store.litter), *made_up_keys))
    )
    return Sealed(
        one_line(str(target)),
        kind,
        fingerprint(signer),
        bag[MANIFEST].sha256,
        len(payload),
        claims,
        tuple(hidden),
        warnings,
    )


def _refuse(
    error: type[BadEvidence | CannotProceed], cause: str, problems: Iterable[Problem], next_step: str
) -> None:
    if lines := [f"  {printable(problem)}" for problem in problems]:
        raise error("\n".join((f"Nothing was sealed. {cause}:", *lines)), next_step)


def _check_places(source: Path, target: Path, as_files: bool) -> None:
    if not source.is_dir():
        raise CannotProceed(f"{source} is not a folder.", "Give a run folder, or a folder of your own files.")
    if is_bag(source) and not as_files:
        raise CannotProceed(f"{source} is a bundle already.", f"To sign its content, seal {source / 'data'}.")
    if not as_files and not (source / RUN).exists() and (source / "run" / RUN).exists():
        raise CannotProceed(
            f"{source} is no run folder, but {source / 'run'} is.",
            "Seal that one; or add --as-files to seal all of this, with no number checked.",
        )
    if target.resolve().is_relative_to(source.resolve()):
        raise CannotProceed(
            f"{target} is inside {source}, which sealing must not change.", "Choose another -o."
        )
    is_empty_folder = target.is_dir() and target.suffix.lower() != ".zip" and not any(target.iterdir())
    if os.path.lexists(target) and not (is_empty_folder and target.name):
        raise CannotProceed(f"{target} exists, and is never overwritten.", "Remove it, or choose another -o.")


def _scan(source: Path, kind: BundleKind) -> FolderFiles:
    try:
        store = FolderFiles(source, skip=WORK if kind == "run" else None)
        check_unpacked(sum(store.names.values()))
    except FatalProblem as refusal:
        raise BadEvidence(f"Nothing was sealed. {source} {refusal.cause}.") from None
    unfit = (*map(link_problem, store.irregular), *name_problems(store.names))
    _refuse(CannotProceed, "Other tools would misread these", unfit, "Rename them; replace a link by a copy.")
    if not store.names:
        raise CannotProceed(f"{source} holds no files, so there is nothing to seal.")
    return store


def _hashes(store: FolderFiles) -> dict[str, str]:
    hashes = {}
    for name, found in hash_files(store, store.names).items():
        if isinstance(found, BadEvidence):
            raise CannotProceed(f"{name} {found.cause}.", "Seal the folder when nothing writes to it.")
        hashes[name] = found
    return hashes


def _matches(name: str, glob: str) -> bool:
    """A glob names a file or a folder, at any depth; `*` also matches slashes."""
    pattern = glob.removeprefix("./").strip("/").replace("**/", "*")
    return fnmatchcase(f"/{name}/", f"*/{pattern}/*")


def _to_withhold(names: Collection[str], globs: Iterable[str], run: Run | None) -> list[str]:
    chosen: set[str] = set()
    for glob in globs:
        # Passing over a mistyped glob would publish just what it was meant to keep back.
        if not (matched := {name for name in names if _matches(name, glob)}):
            raise CannotProceed(
                f"--withhold {glob} matches no file.", "Paths start inside the folder that is sealed."
            )
        chosen |= matched
    if run:
        records = sorted(chosen - run.attachments - set(run.strays))
        needed = (Problem("withheld-record", name, "is a record that a score rests on") for name in records)
        _refuse(CannotProceed, "Only attachments can be withheld", needed, "Narrow the glob.")
    if len(chosen) == len(names):
        raise CannotProceed("--withhold matches every file, so there is nothing to seal.", "Narrow the glob.")
    return sorted(chosen)


def _is_output_under_test(name: str, run: Run) -> bool:
    """Whether a file records what a model or sandboxed code wrote. Neither can read the user's keys.

    Plans, inputs and stray files are the user's own. Code without a sandbox can read a real key, and what it
    prints reaches logs, diffs and the next prompt. So then only records count, which cannot be withheld.
    """
    runner, _, path = name.partition("/")
    evidence = next((found.evidence for owner, found in run.runners.items() if owner == runner), None)
    sandbox = getattr(evidence.plan.spec, "sandbox", None) if evidence else None
    if not isinstance(sandbox, SandboxRecord):
        return False
    if path == PLAN or path.startswith("inputs/") or name in run.strays:
        return False
    return sandbox.is_closed or name not in run.attachments


def _stop_leaks(
    payload: Mapping[str, Member], withheld: Collection[str], key: PrivateKey, run: Run | None
) -> list[Problem]:
    """Refuse to publish a secret. A key that the model or its code made up only earns a warning."""
    finder = LeakFinder(key)
    found = {name: finder.leak(file.chunks()) for name, file in payload.items()}
    found["the name of a file"] = finder.leak(["\n".join((*payload, *withheld)).encode()])
    shaped = [name for name, leak in found.items() if leak == SOME_KEY]
    made_up = sorted(name for name in shaped if run and _is_output_under_test(name, run))
    for name in made_up:
        del found[name]
    leaks = [Problem("secret", name, f"holds {leak}") for name, leak in found.items() if leak]
    _refuse(CannotProceed, "These would give away a secret", leaks, _advice_on_leaks(leaks, payload, run))
    if not made_up:
        return []
    others = f", as do {len(made_up) - 1:,} more files" if made_up[1:] else ""
    message = f"holds text shaped like a private key{others}. It is output of the code or model under test"
    return [Problem("secret", made_up[0], f"{message}, and was sealed")]


def _advice_on_leaks(leaks: Iterable[Problem], payload: Collection[str], run: Run | None) -> str:
    """Name only steps that work: a run that lacks a file does not seal, and a record cannot be withheld."""
    unset = "If a variable's value is no secret, unset the variable."
    places = {leak.place for leak in leaks}
    if not places.issubset(payload):
        return f"Rename the file. {unset}"
    if run is None or places.issubset(run.strays):
        return f"Remove or --withhold the file. {unset}"
    if places.issubset({*run.attachments, *run.strays}):
        return f"Leave the file out with --withhold. {unset}"
    return (
        f"{unset} Otherwise take the secret out of the settings or inputs and run again, "
        "since a record cannot be withheld."
    )
