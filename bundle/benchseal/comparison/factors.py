"""What differs between two runs, apart from their results and their choice of tasks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from benchseal.comparison.records import Change, LayerFile
from benchseal.comparison.sides import Results
from benchseal.protocols.ipo.pins import decode_problems
from benchseal.protocols.ipo.records import PROBLEMS, SAMPLES
from benchseal.records import ABSENT, brief, differences, digest, plain

_FIELDS = {
    "model": ("model",),
    "machine": ("device",),
    "software": ("sandbox", "toolchains", "python", "aider", "linter"),
    "inputs": ("corpus", "tasks", "lessons", "source", "dataset", "name"),
}
"""The fields of a plan's spec, by factor. Any other is part of the protocol."""
_FACTOR = {name: factor for factor, names in _FIELDS.items() for name in names}
_SELECTION = ("order", "preflight", "problems", "available", "skipped", "seeds")

Pairs = Sequence[tuple[Results, Results]]


def _factors(results: Results, other: Results) -> Mapping[str, dict[str, Any]]:
    evidence = results.evidence
    spec, other_spec = plain(evidence.plan.spec), plain(other.evidence.plan.spec)
    if "corpus" in spec:
        languages = other.evidence.plan.spec.corpus.languages
        spec["toolchains"] = {t["language"]: t for t in spec["toolchains"] if t["language"] in languages}
        spec["corpus"] = spec["corpus"]["tasks"]
    if "order" in spec:
        spec["order of the shared tasks"] = [task for task in spec["order"] if task in other_spec["order"]]
    if spec.get("model"):
        del spec["model"]["prices"]
    if evidence.runner == "polyglot":
        del spec["tasks"]  # It follows from the corpus.
    found: dict[str, dict[str, Any]] = {factor: {} for factor in ("protocol", *_FIELDS)}
    for name in spec.keys() - _SELECTION:
        found[_FACTOR.get(name, "protocol")][name] = spec[name]
    found["protocol"]["name"] = evidence.plan.protocol
    if evidence.runner == "mnist" and "overrides" in spec:
        found["inputs"]["lessons"] = {name: one["source_sha256"] for name, one in spec["lessons"].items()}
    if evidence.runner == "ipo":
        problems = decode_problems(evidence.inputs[PROBLEMS])
        found["inputs"]["hash of"] = {name: digest(problem) for name, problem in problems.items()}
        found["inputs"]["hash of"][SAMPLES] = evidence.plan.carried.get(SAMPLES)
    elif "corpus" not in spec:
        found["inputs"]["hash of"] = evidence.plan.inputs

    processes = [evidence.processes[entry.process] for entry in evidence.units.values()]

    def each(values: Iterable[object]) -> str:
        return "; ".join(sorted(set(map(str, values))))

    found["machine"]["hardware"] = each(evidence.machines)
    found["software"]["system"] = each(f"{one.os}, kernel {one.kernel}" for one in evidence.machines)
    found["software"]["driver"] = each(gpu.driver for one in evidence.machines for gpu in one.gpus)
    found["software"]["benchseal"] = each(
        f"{p.benchseal_version} {p.benchseal_sha256[:12]}" for p in processes
    )
    if evidence.runner == "mnist":
        found["software"]["torch"] = each(process.packages.get("torch") for process in processes)
    return found


def layer_files(pairs: Pairs) -> tuple[LayerFile, ...]:
    changed: list[LayerFile] = []
    for pair in pairs:
        old, new = ({name: one.files for name, one in side.evidence.plan.layers.items()} for side in pair)
        for layer in sorted(old | new):
            before, after = old.get(layer, {}), new.get(layer, {})
            files = (file for file in sorted(before | after) if before.get(file) != after.get(file))
            changed += (LayerFile(layer, file, before.get(file), after.get(file)) for file in files)
    return tuple(dict.fromkeys(changed))


def changes(pairs: Pairs) -> tuple[Change, ...]:
    details: dict[str, list[str]] = defaultdict(list)
    for before, after in pairs:
        old, new = _factors(before, after), _factors(after, before)
        for factor in old:
            for place, was, now in sorted(differences(old[factor], new[factor]), key=lambda found: found[0]):
                # An input that only one run has belongs to a task that is not compared.
                if factor != "inputs" or ABSENT not in (was, now):
                    details[factor].append(f"{place}: was {brief(was)}, is {brief(now)}")
    for file in layer_files(pairs):
        how = "was added" if not file.before else "was removed" if not file.after else "was changed"
        details[f"layers.{file.layer}"].append(f"{file.file} {how}")
    return tuple(Change(factor, tuple(dict.fromkeys(lines))) for factor, lines in details.items())
