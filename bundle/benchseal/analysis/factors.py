"""What differs between two runs, apart from their results and their choice of tasks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchseal.analysis.records import Change, LayerFile, Source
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


def labels(pairs: Pairs, before: Source, after: Source) -> tuple[str, str]:
    """Name two runs by the first thing that differs: model, setting, layer, commit or machine."""
    for old, new in _candidate_labels(pairs, before, after):
        if old != new:
            return old, new
    return "before", "after"


def _candidate_labels(pairs: Pairs, before: Source, after: Source) -> Iterator[tuple[str, str]]:
    for old_view, new_view in pairs:
        if old_view.model_name and new_view.model_name:
            yield old_view.model_name, new_view.model_name
    yield from _differing_values(pairs, ("model", "protocol"))
    for pair in pairs:
        old, new = (view.evidence.plan.layers for view in pair)
        for layer in sorted(old.keys() & new.keys()):
            yield f"{layer} {old[layer].sha256[:7]}", f"{layer} {new[layer].sha256[:7]}"
    if before.repository and after.repository:
        yield f"commit {before.repository.commit[:7]}", f"commit {after.repository.commit[:7]}"
    yield from _differing_values(pairs, ("machine", "software"))


def _differing_values(pairs: Pairs, factors: Sequence[str]) -> Iterator[tuple[str, str]]:
    for before, after in pairs:
        old, new = before.setup(after), after.setup(before)
        for factor in factors:
            for place, was, now in differences(old[factor], new[factor]):
                name = place.rpartition(".")[2]
                yield f"{name} {brief(was)}", f"{name} {brief(now)}"
