"""Open a zip, a bag folder or an unsealed run, and find all that is wrong with it.

Whatever reads evidence reads it through `open_evidence`, which runs nothing, writes nothing and is offline.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from benchseal.bag.diagnosis import link_problem, litter_warning
from benchseal.bag.integrity import Bag, check_bag
from benchseal.bag.layout import LANDMARKS, PAYLOAD, SIGNATURES
from benchseal.bag.zip_store import ZipStore
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.files import Files, FolderFiles, is_litter
from benchseal.limits import Refusal
from benchseal.liveness import live_runners
from benchseal.recompute import Run, recompute
from benchseal.records import Problem
from benchseal.run_format import RUN
from benchseal.signing.keys import KeySource, trusted_fingerprints
from benchseal.signing.statements import Kind, Replay, SignedReplay, Signer


@dataclass(frozen=True)
class Verification:
    """Its files can be read only inside `open_evidence`. Believe nothing else while there are `problems`."""

    path: Path
    sealed: bool
    problems: tuple[Problem, ...]
    warnings: tuple[Problem, ...] = ()
    kind: Kind | None = None
    """None if there is no seal that can be read."""
    run: Run | None = None
    bag: Bag | None = None

    @property
    def signers(self) -> tuple[Signer, ...]:
        return self.bag.signers if self.bag else ()

    @property
    def trusted(self) -> bool:
        """Whether a key that the user gave has sealed this."""
        return any(signer.trusted for signer in self.signers)

    @property
    def manifest_sha256(self) -> str | None:
        """What identifies a bundle's content, however it is packed and whoever signed it."""
        return self.bag.seal.manifest_sha256 if self.bag and self.bag.seal else None

    @property
    def files(self) -> Files | None:
        """The run folder, or the publisher's own files."""
        return self.bag.payload if self.bag else self.run.files if self.run else None

    @property
    def withheld(self) -> Mapping[str, str]:
        return self.files.withheld if self.files else {}

    def raise_problems(self) -> None:
        if self.problems:
            lines = (f"{self.path} does not verify:", *(f"  {problem}" for problem in self.problems))
            raise BadEvidence("\n".join(lines))

    def sound_run(self) -> Run:
        """The recomputed run; an error if there is any problem, or if this is a bundle of other files."""
        self.raise_problems()
        if self.run is None:
            raise CannotProceed(f"{self.path} holds its publisher's own files, not a benchseal run.")
        return self.run

    def replays(self, candidates: Iterable[SignedReplay]) -> tuple[Replay, ...]:
        """Those of the replays that are about this bundle, each once."""
        own = (found for found in candidates if found.outcome.manifest_sha256 == self.manifest_sha256)
        return tuple(dict.fromkeys(found.judged(self.signers) for found in own))

    def write_zip(self, target: Path) -> None:
        """Write the bundle as `seal` did, with only what was signed, to a path that ends in `.zip`."""
        from benchseal.bag.writer import members, staged

        self.raise_problems()
        if self.bag is None:
            raise CannotProceed(f"{self.path} is not sealed.", "Seal it first, with benchseal seal.")
        with staged(members(self.bag.whole), target):
            pass


@contextmanager
def open_evidence(path: Path, keys: Iterable[KeySource] = ()) -> Iterator[Verification]:
    """`keys` are the public keys to trust, as they follow `--key`.

    Wrong evidence is reported in `problems`. What is no evidence, or of a newer format, is `CannotProceed`.
    """
    trusted = trusted_fingerprints(keys)
    with ExitStack() as stack:
        try:
            if path.is_file():
                store = ZipStore(stack.enter_context(path.open("rb")))
                found = _sealed(path, check_bag(store, trusted), store.problems)
            elif not path.is_dir():
                raise CannotProceed(f"{path} is not a file or a folder.", "Check the path.")
            elif folder := _bag_folder(path):
                found = _sealed(path, check_bag(FolderFiles(folder, skip=None), trusted), ())
            else:
                found = _unsealed(path)
        except Refusal as refusal:
            found = Verification(path, True, (printable(Problem(refusal.code, str(path), refusal.cause)),))
        yield found


def is_bag(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in LANDMARKS)


def _bag_folder(path: Path) -> Path | None:
    """Unzipping often wraps a bundle's folder in one more."""
    if is_bag(path):
        return path
    inside = [child for child in path.iterdir() if not is_litter(child.name)]
    return inside[0] if len(inside) == 1 and is_bag(inside[0]) else None


def _sealed(path: Path, bag: Bag, outside: Iterable[Problem]) -> Verification:
    problems, warnings = [*outside, *bag.problems], [*bag.warnings]
    kind = bag.seal.kind if bag.seal else None
    run = None
    if kind == "run" and bag.listed:
        run = recompute(bag.payload, sealed=True)
        damaged = {problem.place for problem in problems}
        problems += (found for found in _inside_payload(run.problems) if found.place not in damaged)
        warnings += _inside_payload(stray_warnings(run))
    if any(signer.trusted for signer in bag.signers):
        others = (signer.fingerprint for signer in bag.signers if not signer.trusted)
        warnings += (
            Problem("co-signer", SIGNATURES, f"also signed by {other}, a key that you did not give")
            for other in others
        )
    return Verification(path, True, _printable(problems), _printable(warnings), kind, run, bag)


def _inside_payload(problems: Iterable[Problem]) -> Iterator[Problem]:
    return (replace(problem, place=PAYLOAD + problem.place) for problem in problems)


def _unsealed(path: Path) -> Verification:
    if not os.path.lexists(path / RUN):
        inner = [child for child in (path / "bundle.zip", path / "run") if child.exists()]
        raise CannotProceed(
            f"{path} is neither a bundle nor a run folder: it has no bagit.txt and no {RUN}.",
            f"Did you mean {inner[0]}?" if inner else "Give a bundle's zip or folder, or a run folder.",
        )
    files = FolderFiles(path)
    run = recompute(files, sealed=False)
    problems = (*map(link_problem, files.irregular), *run.problems)
    live = (Problem("live", f"{runner}/", "is still being worked on") for runner in live_runners(path))
    warnings = (*live, *stray_warnings(run), *litter_warning(files.litter))
    return Verification(path, False, _printable(problems), _printable(warnings), "run", run)


def stray_warnings(run: Run) -> Iterator[Problem]:
    for name in run.strays:
        yield Problem("stray", name, "belongs to no record, so nothing in it was recomputed")


def printable(problem: Problem) -> Problem:
    """A file name can hold bytes that are no text, and line ends that would pass for lines of a report."""
    place, message = (one_line(text) for text in (problem.place, problem.message))
    return Problem(problem.code, place, message)


def one_line(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\n", "\\n")


def _printable(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    return tuple(map(printable, problems))
