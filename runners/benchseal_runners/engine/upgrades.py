"""Bring a run folder that an earlier release began into today's form, so that it can resume."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchseal.format.atomic import write_atomically
from benchseal.format.files import FolderFiles
from benchseal.format.records import decode, encode
from benchseal.format.run_folder import FORMAT, PLAN, RUN, WORK, Plan
from benchseal.protocols import family_of
from benchseal.verifier.summaries import read_manifest
from benchseal_runners.api import Runner
from benchseal_runners.engine.packing import Packer
from benchseal_runners.engine.run_writer import RunnerFolder
from benchseal_runners.registry import in_order, runner_named


def move_to_own_folder(run: Path, runner: Runner, packer: Packer) -> None:
    """Give a runner the results that an earlier release kept for it in another runner's folder.

    No record changes. After a kill at any step, the next call does the rest.
    """
    own = RunnerFolder(run, runner, packer)
    if own.path.exists() or not (run / RUN).exists() or (run.parent / "bagit.txt").exists():
        return
    manifest = read_manifest(FolderFiles(run))
    for path in run.glob(f"*/{PLAN}"):
        plan = decode(path.read_bytes(), Plan[Any])
        if family_of(plan.protocol) != runner.name:
            continue
        borrowed = RunnerFolder(run, runner_named(path.parent.name, runner.settings), packer)
        (run / WORK).mkdir(exist_ok=True)
        with borrowed.locked(), own.locked():
            names = in_order({*manifest.runners, runner.name} - {borrowed.runner.name})
            renamed = replace(manifest, format=FORMAT, runners=names)
            write_atomically(path, encode(replace(plan, protocol=runner.protocol)), run / WORK)
            write_atomically(run / RUN, encode(renamed), run / WORK)
            borrowed.path.rename(own.path)
            own.write_derived(own.read())
        return
