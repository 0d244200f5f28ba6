"""Code can give another result on another processor: on Arm `char` is unsigned, and floats round apart."""

from typing import Any

from benchseal.format.evidence import Evidence
from benchseal.format.replay import ReplayVerdict
from benchseal_runners.host.platforms import PLATFORMS
from benchseal_runners.host.provenance import this_machine


def across_processors(
    evidence: Evidence[Any, Any, Any], unit: str, rerun: tuple[ReplayVerdict, str]
) -> tuple[ReplayVerdict, str]:
    """Give the verdict of code that was run again. Only the unit's own kind of processor can refute it.

    A processor on which benchseal does not run excuses nothing, since nobody could replay it.
    """
    verdict, detail = rerun[:2]
    theirs = evidence.processes[evidence.units[unit].process].machine.architecture
    if verdict == "disagreed" and theirs in PLATFORMS and theirs != this_machine().architecture:
        return "not-replayed", f"{detail}, on another processor; replay it on {theirs}"
    return rerun
