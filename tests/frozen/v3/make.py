"""Freeze a family's newest protocol: `python -m tests.frozen.v3.make FAMILY...`, or all that are here.

It writes `bundle.zip`, `signer.pub`, `runs.tar.xz` and any `replay.json` into FAMILY/, and needs
BENCHSEAL_DATA. Run it again whenever that protocol changes, and never after its release.

FAMILY/cases.py may define `small_run(folder)`, in place of the tests' own, and `CASES`: by name, a base and a
function that edits a copy of it. The base is `real`, or a released golden run such as `v2/ipo-v2-stopped`.
If a status, claim or deviation code has no golden run, this names it and writes nothing: add a case.
"""

import base64
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir
from functools import partial
from importlib import import_module
from pathlib import Path

from benchseal import seal
from benchseal.format.files import FolderFiles
from benchseal.format.run_folder import RUN, WORK
from benchseal.protocols import all_protocols, family_of
from benchseal.secrets.scanner import Scanner
from benchseal.verifier.summaries import recompute
from tests.cli import BENCHSEAL, benchseal
from tests.frozen.v3 import changes
from tests.goldens import (
    DERIVED,
    ROOT,
    UNRELEASED,
    claims_lacking,
    codes_of,
    stored_runs,
    summaries_in,
    with_public_data,
    write_files,
)
from tests.once import SHARED_VARIABLE

HERE = Path(__file__).parent
MAX_BYTES = 2**20
AIDERS_PROMPTS = re.compile(r"polyglot/.*/(exchanges\.jsonl|chat-\d+\.md)")


class Contradiction(Exception):
    """No summary follows from a run's records."""


def read_files(folder):
    files = FolderFiles(folder, skip=WORK)
    return {name: files.read(name) for name in sorted(files.names)}


def is_private(name, data):
    """Whether a file holds another project's text, a path of this machine or a private key."""
    places = (os.environ[SHARED_VARIABLE], ROOT, sys.prefix, f"{Path.home()}/", os.environ["BENCHSEAL_DATA"])
    has_path = any(os.fsencode(place) in data for place in places)
    return bool(AIDERS_PROMPTS.fullmatch(name) or has_path or Scanner().hits(data))


def real_run(protocol, cases, folder):
    small_run = getattr(cases, "small_run", None)
    (small_run or import_module(f"tests.{family_of(protocol.name)}.small_run").small_run)(folder / "run")
    files = read_files(folder / "run")
    if protocol.name not in {summary["protocol"] for summary in summaries_in([files])}:
        sys.exit(f"The small run does not write {protocol.name}. Define one that does in cases.py.")
    return files


def write_bundle(protocol, files, folder, out):
    """Seal and replay the real run with a key that is then thrown away."""
    key, bundle, replay = folder / "signer", out / "bundle.zip", out / "replay.json"
    benchseal("keygen", key)
    shutil.copy(key.with_suffix(".pub"), out)
    private = [name for name, data in files.items() if is_private(name, data)]
    seal(write_files(folder / "bundle", files), bundle, key=key, withhold=private)
    if protocol.replayed_units:
        signed = ("--key", out / "signer.pub", "--sign", key, "-o", replay)
        subprocess.run([*BENCHSEAL, "replay", bundle, *signed], cwd=ROOT / "tests/frozen/v1/project")
        payload = base64.b64decode(json.loads(replay.read_bytes())["dsseEnvelope"]["payload"])
        if is_private(replay.name, replay.read_bytes() + payload):
            sys.exit(f"{replay.name} holds a path of this machine.")


def without_private(run):
    """Take private attachments out of a run folder, and out of its records."""
    for name, data in read_files(run).items():
        if is_private(name, data):
            path = run / name
            if not path.with_name("record.json").exists() or path.name == "record.json":
                sys.exit(f"{name} holds a path of this machine or a private key.")
            changes.detach(path.parent, path.name)


def golden(base, *edits):
    """Change a copy of a run, and give its files with the summaries that they now earn."""
    with tempfile.TemporaryDirectory() as scratch:
        run = write_files(Path(scratch, "run"), base)
        for edit in edits:
            edit(run)
        without_private(run)
        stored = read_files(run)
        write_files(run, with_public_data(stored, lambda: Path(os.environ["BENCHSEAL_DATA"])))
        found = recompute(FolderFiles(run), sealed=False)
    found.require_known()
    if problems := [str(problem) for problem in found.problems if problem.code != "recomputed"]:
        raise Contradiction("; ".join(problems[:3]))
    raw = {name: data for name, data in stored.items() if not DERIVED.fullmatch(name)}
    return raw | {name: data for one in found.runners.values() for name, data in one.derived.items()}


def facts(runs):
    """Give each status, claim and deviation code that these runs have, with its protocol."""
    return {
        (summary["protocol"], fact)
        for summary in summaries_in(runs)
        for fact in (summary["status"], summary["claim"], *(one["code"] for one in summary["deviations"]))
    }


def upgraded(released, protocol):
    """Give the released golden runs of a protocol's family, each with the change to the new name."""
    bases = {}
    for name, files in released.items():
        for runner in json.loads(files[RUN])["runners"]:
            plan = files.get(f"{runner}/plan.json")
            if plan and family_of(json.loads(plan)["protocol"]) == family_of(protocol):
                bases[name] = files, [partial(changes.rename, runner=runner, protocol=protocol)]
    return bases


def golden_runs(protocol, cases, real, released):
    """Make each case. Then add each released or generally changed run that brings something new."""
    runner = changes.runner_of(protocol, real)
    runs = {name: golden(files) for name, files in changes.unplanned(protocol, runner).items()}
    spare = upgraded(released, protocol)
    for change in changes.FOR_ANY_RUN:
        spare[change.__name__.replace("_", "-")] = real, [lambda run, change=change: change(run / runner)]
    for name, (base, change) in getattr(cases, "CASES", {}).items():
        files, first = (real, []) if base == "real" else spare[base]
        try:
            runs[name] = golden(files, *first, change)
        except Contradiction as error:
            sys.exit(f"The case {name} in cases.py contradicts itself: {error}")
    known, unusable = facts([*released.values(), *runs.values()]), []
    for name, (files, edits) in spare.items():
        try:
            made = golden(files, *edits)
        except Contradiction as error:
            unusable.append(f"{name} could not be used: {error}")
            continue
        if not facts([made]) <= known:
            runs[name.replace("/", "-")] = made
            known |= facts([made])
    return runs, unusable


def lacking(protocol, runs, released):
    """Name what a protocol lacks. A later version needs every code that its earlier ones have."""
    family, have = family_of(protocol), facts(runs.values())
    earlier = {fact for name, fact in facts(released.values()) if family_of(name) == family}
    missing = {fact for fact in codes_of(family) | earlier if (protocol, fact) not in have}
    return sorted(missing | set(claims_lacking(protocol, summaries_in(runs.values()))))


def write_archive(runs, path):
    with tarfile.open(path, "w:xz", preset=9) as archive:
        for run, files in sorted(runs.items()):
            for name, data in files.items():
                member = tarfile.TarInfo(f"{run}/{name}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


def freeze(family, folder):
    released = stored_runs(without=HERE)
    frozen = {summary["protocol"] for summary in summaries_in(released.values())}
    [protocol] = [one for one in all_protocols() if family_of(one.name) == family and one.name not in frozen]
    print(f"Freezing {protocol.name}", flush=True)
    cases = import_module(f"{__package__}.{family}.cases")
    real = real_run(protocol, cases, folder)
    runs, unusable = golden_runs(protocol.name, cases, real, released)
    if missing := lacking(protocol.name, runs, released):
        sys.exit("\n".join([*unusable, f"Nothing was written. Add cases for: {', '.join(missing)}"]))

    (out := folder / "out").mkdir()
    write_bundle(protocol, real, folder, out)
    write_archive(runs, out / "runs.tar.xz")
    size = sum(path.stat().st_size for path in out.iterdir())
    if size > MAX_BYTES:
        sys.exit(f"The files have {size:,} bytes, over {MAX_BYTES:,}. Define a smaller run in cases.py.")
    shutil.copytree(out, HERE / family, dirs_exist_ok=True)
    codes = {fact for _, fact in facts(runs.values())}
    lines = UNRELEASED.read_text().splitlines(keepends=True)
    UNRELEASED.write_text("".join(line for line in lines if line.strip() not in codes))
    print(f"Froze {len(runs)} golden runs, {size:,} bytes in all.")


if __name__ == "__main__":
    os.environ["BENCHSEAL_DATA"] = str(Path(os.environ["BENCHSEAL_DATA"]).resolve())
    # Away from the repository and the user's settings, of which a run would take note.
    with tempfile.TemporaryDirectory() as temporary, chdir(temporary):
        os.environ |= {SHARED_VARIABLE: temporary, "XDG_CONFIG_HOME": temporary}
        for name in sys.argv[1:] or sorted(path.parent.name for path in HERE.glob("*/cases.py")):
            Path(temporary, name).mkdir()
            freeze(name, Path(temporary, name))
