"""What differs between two runs, apart from their results and their choice of tasks."""

from collections import defaultdict
from collections.abc import Sequence

from benchseal.analysis.records import Change, LayerFile
from benchseal.analysis.view import AnyView
from benchseal.format.records import ABSENT, brief, differences

Pairs = Sequence[tuple[AnyView, AnyView]]


def layer_files(pairs: Pairs) -> tuple[LayerFile, ...]:
    """List the harness files that differ between the two runs."""
    changed: list[LayerFile] = []
    for pair in pairs:
        old, new = ({name: one.files for name, one in side.evidence.plan.layers.items()} for side in pair)
        for layer in sorted(old | new):
            before, after = old.get(layer, {}), new.get(layer, {})
            files = (file for file in sorted(before | after) if before.get(file) != after.get(file))
            changed += (LayerFile(layer, file, before.get(file), after.get(file)) for file in files)
    return tuple(dict.fromkeys(changed))


def changes(pairs: Pairs) -> tuple[Change, ...]:
    """List what differs between the two runs, by factor: model, machine, software and so on."""
    details: dict[str, list[str]] = defaultdict(list)
    for before, after in pairs:
        old, new = before.setup(after), after.setup(before)
        for factor in old:
            for place, was, now in sorted(differences(old[factor], new[factor]), key=lambda found: found[0]):
                # An input that only one run has belongs to a task that is not compared.
                if factor != "inputs" or ABSENT not in (was, now):
                    details[factor].append(f"{place}: was {brief(was)}, is {brief(now)}")
    for file in layer_files(pairs):
        how = "was added" if not file.before else "was removed" if not file.after else "was changed"
        details[f"layers.{file.layer}"].append(f"{file.file} {how}")
    return tuple(Change(factor, tuple(dict.fromkeys(lines))) for factor, lines in details.items())
