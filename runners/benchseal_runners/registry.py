"""Find the runners: each folder here that has a `settings.py`, and other packages' entry points."""

import pkgutil
import re
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.format.run_folder import RUNNER_NAME
from benchseal_runners.api import Runner, RunnerKind
from benchseal_runners.settings import PROFILES, Settings
from benchseal_runners.settings.sampled import with_sampling

ENTRY_POINTS = "benchseal.runners"
AFTER_THE_BUILT_IN = 1000


@cache
def kinds() -> Mapping[str, RunnerKind]:
    """Give every runner's kind by name, in the order in which they run."""
    folders = sorted(path.parent.name for path in Path(__file__).parent.glob("*/settings.py"))
    found: dict[str, RunnerKind] = {
        name: import_module(f"{__package__}.{name}.settings").KIND for name in folders
    }
    for entry in sorted(entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name):
        # Somebody else's broken package must not stop the other runners.
        try:
            found[entry.name] = _kind_from(entry, found)
        except Exception as error:
            say(f"Warning: the runner {entry.name} ({entry.value}) is left out: {error}")
    return dict(sorted(found.items(), key=lambda pair: pair[1].order))


def _kind_from(entry: EntryPoint, others: Mapping[str, RunnerKind]) -> RunnerKind:
    from benchseal.protocols.items import RESERVED
    from benchseal_runners.items import ItemRunner

    if not re.fullmatch(RUNNER_NAME, entry.name):
        raise CannotProceed(
            "a name is up to 40 lower-case letters, digits, _ and -, and begins with a letter."
        )
    if entry.name in {*others, *RESERVED, *PROFILES, *Settings.__struct_fields__}:
        raise CannotProceed("that name is taken.")
    runner = entry.load()
    if not (isinstance(runner, type) and issubclass(runner, ItemRunner)):
        raise CannotProceed("it is not a subclass of benchseal_runners.ItemRunner.")
    return RunnerKind(
        with_sampling(runner.Options) if runner.uses_model else runner.Options,
        f"{entry.module}:{entry.attr}",
        extra="run",
        order=AFTER_THE_BUILT_IN,
        quick=runner.quick,
        in_all=lambda _settings: False,
    )


def runner_named(name: str, settings: Settings) -> Runner:
    """Make a runner, which imports its code."""
    runner: Runner = pkgutil.resolve_name(kinds()[name].runner)(settings)
    runner.name = name
    return runner


def in_order(names: set[str]) -> tuple[str, ...]:
    """Sort runners as they run. One that is not installed here comes last."""
    known = [name for name in kinds() if name in names]
    return (*known, *sorted(names.difference(known)))
