"""Read an RLVR run folder."""

import json

from benchseal.format.files import FolderFiles
from benchseal.format.run_folder import unit_folder
from benchseal.verifier.summaries import recompute
from benchseal_runners.rlvr.replay import replayer
from benchseal_runners.settings import Settings

ADAPTER = "adapter_model.safetensors"


def outcome_of(run):
    found = recompute(FolderFiles(run), sealed=False)
    assert not found.problems
    return found.runners["rlvr"]


def summary_of(run):
    return json.loads((run / "rlvr/summary.json").read_bytes())


def results_of(run):
    return {unit: entry.result for unit, entry in outcome_of(run).evidence.units.items()}


def problems_in(run):
    return [str(problem) for problem in recompute(FolderFiles(run), sealed=False).problems]


def file_of(run, unit, name=ADAPTER):
    return run / unit_folder("rlvr", unit) / name


def replayed(run):
    found = replayer(outcome_of(run).evidence, Settings(sandbox="bubblewrap", jobs=1))
    with found.open(found.units) as replay:
        return {unit: replay(unit) for unit in found.units}
