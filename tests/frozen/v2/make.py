"""Freeze every protocol that no other folder of tests/frozen holds: `python -m tests.frozen.v2.make`.

It writes the bundles, their replays, `signer.pub` and `runs.tar.xz` beside itself, and needs BENCHSEAL_DATA.
Run it again whenever one of these protocols changes, and never after their release. If a protocol, status,
claim or deviation code has no golden run, it names them and writes nothing: add a case to `cases.py`.
"""

import io
import json
import os
import re
import shutil
import sys
import tarfile
import tempfile
from contextlib import chdir
from importlib import import_module
from pathlib import Path

from benchseal import seal
from benchseal.format.files import FolderFiles
from benchseal.format.records import encode
from benchseal.format.run_folder import FORMAT, RUN, WORK, RunManifest
from benchseal.protocols import all_protocols, family_of
from benchseal.secrets.scanner import Scanner
from benchseal.verifier.summaries import recompute
from benchseal_runners.registry import in_order
from tests.cli import benchseal
from tests.forgery import edit_json
from tests.frozen.v2 import cases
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
MAX_BYTES = 2 * 2**20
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


def real_run(protocol, folder):
    print(f"Running {protocol}", flush=True)
    module = f"tests.{family_of(protocol)}.small_run"
    small_run = cases.SMALL_RUNS.get(protocol) or import_module(module).small_run
    (folder / protocol).mkdir()
    small_run(folder / protocol / "run")
    files = read_files(folder / protocol / "run")
    if protocol not in {summary["protocol"] for summary in summaries_in([files])}:
        sys.exit(f"{module} does not write {protocol}. Add a run that does to SMALL_RUNS in cases.py.")
    return files


def merged(runs):
    """Put the runs into as few run folders as their runners' names allow."""
    together = []
    for files in runs:
        manifest = json.loads(files[RUN])
        runners = set(manifest["runners"])
        place = next((one for one in together if runners.isdisjoint(one[0])), None)
        if place is None:
            together.append(place := (set(), {}))
        place[0].update(runners)
        place[1].update(files)
        created = max(manifest["created"], *(json.loads(one[RUN])["created"] for one in runs))
        place[1][RUN] = encode(RunManifest(FORMAT, created, in_order(place[0])))
    return [files for _, files in together]


def write_bundles(runs, folder, out):
    """Seal and replay the real runs with a key that is then thrown away."""
    key = folder / "signer"
    benchseal("keygen", key)
    shutil.copy(key.with_suffix(".pub"), out)
    for number, files in enumerate(merged(runs), 1):
        suffix = f"-{number}" if number > 1 else ""
        bundle, replay = out / f"bundle{suffix}.zip", out / f"replay{suffix}.json"
        print(f"Sealing and replaying {bundle.name}", flush=True)
        private = [name for name, data in files.items() if is_private(name, data)]
        seal(write_files(folder / bundle.stem, files), bundle, key=key, withhold=private)
        signed = ("--key", out / "signer.pub", "--sign", key, "-o", replay)
        benchseal("replay", bundle, *signed, cwd=ROOT / "tests/frozen/v1/project")
        if is_private(replay.name, replay.read_bytes() + cases.payload_of(replay)):
            sys.exit(f"{replay.name} holds a path of this machine.")


def without_private(run):
    """Take private attachments out of a run folder, and out of its records."""
    for name, data in read_files(run).items():
        if is_private(name, data):
            path = run / name
            if not path.with_name("record.json").exists() or path.name == "record.json":
                sys.exit(f"{name} holds a path of this machine or a private key.")
            cases.detach(path.parent, path.name)


def golden(base, *changes):
    """Change a copy of a run, and give its files with the summaries that they now earn."""
    with tempfile.TemporaryDirectory() as scratch:
        run = write_files(Path(scratch, "run"), base)
        for change in changes:
            change(run)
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
    """Yield the released golden runs of a protocol's family, under its name."""
    for name, files in released.items():
        for runner in json.loads(files[RUN])["runners"]:
            plan = f"{runner}/plan.json"
            if plan in files and family_of(json.loads(files[plan])["protocol"]) == family_of(protocol):

                def rename(run, plan=plan):
                    edit_json(run / plan, lambda found: found.update(protocol=protocol))

                yield f"{protocol}-from-{name.partition('/')[2]}", files, (rename, cases.one_after_another)


def golden_runs(real, released):
    """Make each case. Then add each released or generally changed run that brings something new."""
    runs, spare = {}, []
    for protocol, files in real.items():
        runner = cases.runner_of(protocol, files)
        runs |= {f"{protocol}-{name}": golden(one) for name, one in cases.unplanned(protocol, runner).items()}
        spare += upgraded(released, protocol)
        for change in cases.FOR_ANY_RUN:
            bound = lambda run, change=change, runner=runner: change(run / runner)  # noqa: E731
            spare.append((f"{protocol}-{change.__name__.replace('_', '-')}", files, (bound,)))
    bases = {name: (files, changes) for name, files, changes in spare}
    bases |= {protocol: (files, ()) for protocol, files in real.items()}
    for name, (base, change) in cases.CASES.items():
        files, changes = bases[base]
        try:
            runs[name] = golden(files, *changes, change)
        except Contradiction as error:
            sys.exit(f"The case {name} in cases.py contradicts itself: {error}")
    known, unusable = facts([*released.values(), *runs.values()]), []
    for name, files, changes in spare:
        try:
            made = golden(files, *changes)
        except Contradiction as error:
            unusable.append(f"{name} could not be used: {error}")
            continue
        if not facts([made]) <= known:
            runs[name] = made
            known |= facts([made])
    return runs, unusable


def lacking(protocols, runs, released):
    """Name what each protocol lacks. A later version needs every code that its earlier ones have."""
    have, had = facts(runs.values()), facts(released.values())
    summaries = summaries_in(runs.values())
    for protocol in protocols:
        family = family_of(protocol)
        wanted = codes_of(family) | {fact for earlier, fact in had if family_of(earlier) == family}
        missing = {fact for fact in wanted if (protocol, fact) not in have}
        if names := sorted(missing | set(claims_lacking(protocol, summaries))):
            yield f"{protocol} lacks: {', '.join(names)}"


def write_archive(runs, path):
    with tarfile.open(path, "w:xz", preset=9) as archive:
        for run, files in sorted(runs.items()):
            for name, data in files.items():
                member = tarfile.TarInfo(f"{run}/{name}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


def main(folder):
    released = stored_runs(without=HERE)
    frozen = {summary["protocol"] for summary in summaries_in(released.values())}
    protocols = [protocol.name for protocol in all_protocols() if protocol.name not in frozen]
    real = {protocol: real_run(protocol, folder) for protocol in protocols}
    runs, unusable = golden_runs(real, released)
    if missing := list(lacking(protocols, runs, released)):
        sys.exit("\n".join([*unusable, *missing, "Nothing was written. Add a case for each to cases.py."]))

    (out := folder / "out").mkdir()
    write_bundles(list(real.values()), folder, out)
    write_archive(runs, out / "runs.tar.xz")
    sizes = {path.name: path.stat().st_size for path in sorted(out.iterdir())}
    if sum(sizes.values()) > MAX_BYTES:
        sys.exit(f"These files exceed {MAX_BYTES:,} bytes: {sizes}. Put a smaller run in SMALL_RUNS.")
    for path in (*HERE.glob("bundle*.zip"), *HERE.glob("replay*.json")):
        path.unlink()
    shutil.copytree(out, HERE, dirs_exist_ok=True)
    codes = {fact for _, fact in facts(runs.values())}
    lines = UNRELEASED.read_text().splitlines(keepends=True)
    UNRELEASED.write_text("".join(line for line in lines if line.strip() not in codes))
    print(f"Froze {', '.join(protocols)}: {len(runs)} golden runs, {sum(sizes.values()):,} bytes in all.")


if __name__ == "__main__":
    os.environ["BENCHSEAL_DATA"] = str(Path(os.environ["BENCHSEAL_DATA"]).resolve())
    # Away from the repository and the user's settings, of which a run would take note.
    with tempfile.TemporaryDirectory() as temporary, chdir(temporary):
        os.environ |= {SHARED_VARIABLE: temporary, "XDG_CONFIG_HOME": temporary}
        main(Path(temporary))
