"""What differs between two runs, apart from their results and their choice of tasks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchseal.analysis.likeness import changed_settings, likeness
from benchseal.analysis.results import Result
from benchseal.format.records import Record, brief

Pairs = Sequence[tuple[Result, Result]]


class Change(Record, frozen=True):
    factor: str
    """`protocol`, `model`, `machine`, `software`, `inputs` or `layers.NAME`."""
    details: tuple[str, ...]


class LayerFile(Record, frozen=True):
    layer: str
    file: str
    before: str | None
    after: str | None
    diff: str | None = None
    """None unless both versions are on this machine: a run holds only their hashes."""


def layer_files(pairs: Pairs) -> tuple[LayerFile, ...]:
    """List the harness files that differ between the two runs."""
    changed: list[LayerFile] = []
    for pair in pairs:
        old, new = ({name: layer.files for name, layer in result.layers.items()} for result in pair)
        for layer in sorted(old | new):
            before, after = old.get(layer, {}), new.get(layer, {})
            files = (file for file in sorted(before | after) if before.get(file) != after.get(file))
            changed += (LayerFile(layer, file, before.get(file), after.get(file)) for file in files)
    return tuple(dict.fromkeys(changed))


def _settings(pairs: Pairs) -> Iterator[tuple[str, str, object, object]]:
    for before, after in pairs:
        for name, was, now in sorted(changed_settings(before, after), key=lambda change: change[0]):
            factor, _, place = name.partition(".")
            yield factor, place, was, now


def changes(pairs: Pairs) -> tuple[Change, ...]:
    """List what differs between the two runs, by factor: model, machine, software and so on."""
    details: dict[str, list[str]] = defaultdict(list)
    for factor, place, was, now in _settings(pairs):
        if factor != "layers":
            details[factor].append(f"{place}: was {brief(was)}, is {brief(now)}")
    for gap in (gap for pair in pairs for gap in likeness(*pair) if gap.cause == "redefined"):
        details["inputs"].append(f"{gap.name} {gap.detail}")
    for file in layer_files(pairs):
        how = "was added" if not file.before else "was removed" if not file.after else "was changed"
        details[f"layers.{file.layer}"].append(f"{file.file} {how}")
    return tuple(Change(factor, tuple(dict.fromkeys(lines))) for factor, lines in details.items())


def labels(pairs: Pairs) -> tuple[str, str]:
    """Name two runs by the first thing that differs: model, setting, layer, commit or machine."""
    return next(((old, new) for old, new in _candidate_labels(pairs) if old != new), ("before", "after"))


def _candidate_labels(pairs: Pairs) -> Iterator[tuple[str, str]]:
    by_factor = defaultdict(list)
    for factor, place, was, now in _settings(pairs):
        name = place.rpartition(".")[2]
        by_factor[factor].append((f"{name} {brief(was)}", f"{name} {brief(now)}"))
    yield from ((old.model, new.model) for old, new in pairs if old.model and new.model)
    yield from by_factor["model"] + by_factor["protocol"]
    for old, new in pairs:
        for layer in sorted(old.layers.keys() & new.layers.keys()):
            yield f"{layer} {old.layers[layer].sha256[:7]}", f"{layer} {new.layers[layer].sha256[:7]}"
        if old.source.repository and new.source.repository:
            yield f"commit {old.source.repository.commit[:7]}", f"commit {new.source.repository.commit[:7]}"
    yield from by_factor["machine"] + by_factor["software"]
