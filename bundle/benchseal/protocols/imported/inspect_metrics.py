"""Inspect AI's built-in reducers and metrics. Any other is the user's own code, and is never run."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import median
from typing import Any, NamedTuple

from benchseal.protocols.imported import arithmetic
from benchseal.protocols.imported.results import as_number

Value = str | float
Reducer = Callable[[Sequence[Value], int], float]
"""From a sample's scored epochs, and the count of all its epochs, to one value; NaN for none."""

_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_WITH_K = re.compile(r"(at_least|pass_at|pass_k)_([0-9]{1,4})")
_PLAIN: dict[str, Callable[[Sequence[float]], float]] = {
    "accuracy": arithmetic.mean,
    "mean": arithmetic.mean,
    "std": arithmetic.deviation,
    "var": arithmetic.variance,
    "stderr": arithmetic.standard_error,
}


class Reduced(NamedTuple):
    value: float
    metadata: Mapping[str, str]


def meaning(value: Value) -> float | None:
    """The number that a score's value stands for, or None if it is some other label."""
    if not isinstance(value, str):
        return value
    known = _LETTERS.get(value, _WORDS.get(value.lower()))
    if known is not None:
        return known
    try:
        number = float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def to_float(value: Value) -> float:
    """As Inspect counts a value: an unknown label is 0."""
    return meaning(value) or 0.0


def scalar(value: object) -> Value | None:
    """A logged value, or None if it says that the sample was not scored."""
    if value is None or isinstance(value, str):
        return value
    number = as_number(value)
    if number is None:
        return "[not a single value]"
    return None if math.isnan(number) else number


def has_threshold(reducer: str | None) -> bool:
    """Whether this reducer takes a threshold, which Inspect does not log."""
    return bool(reducer and _WITH_K.fullmatch(reducer))


def reducer_named(name: str) -> Reducer | None:
    with_k = _WITH_K.fullmatch(name)
    if with_k:
        return partial(_of_k, with_k[1], int(with_k[2]))
    if name in ("mode", "majority"):
        return partial(_most_common, name == "majority")
    statistics: dict[str, Callable[[list[float]], float]] = {
        "mean": arithmetic.mean,
        "median": median,
        "max": max,
        "min": min,
    }
    if name not in statistics:
        return None
    return lambda values, _: statistics[name]([to_float(value) for value in values])


def _most_common(needs_majority: bool, values: Sequence[Value], epochs: int) -> float:
    value, count = Counter(values).most_common(1)[0]
    return math.nan if needs_majority and 2 * count <= epochs else to_float(value)


def _of_k(kind: str, k: int, values: Sequence[Value], _: int) -> float:
    count = len(values)
    correct = sum(to_float(value) >= 1 for value in values)
    if kind == "at_least":
        return float(correct >= k)
    if count < k:
        return math.nan
    if kind == "pass_at":
        return arithmetic.pass_at(k, count, correct)
    return math.comb(correct, k) / math.comb(count, k)


def is_mean(name: str, params: Mapping[str, Any]) -> bool:
    return name in ("accuracy", "mean") and not _given(params)


def metadata_keys(params: object) -> set[str]:
    """The keys of the samples' metadata that a metric with these parameters reads."""
    if not isinstance(params, dict):
        return set()
    keys = {params[name] for name in ("cluster", "group_key") if isinstance(params.get(name), str)}
    return keys | metadata_keys(params.get("metric")) | metadata_keys(params.get("params"))


def _given(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value is not None}


class Metrics:
    """The metrics of one score's reduced values, of which there is at least one."""

    def __init__(self, reduced: Sequence[Reduced]) -> None:
        self._reduced = reduced
        self._grouped: dict[str, dict[str, float | None]] = {}

    def value(self, name: str, params: Mapping[str, Any]) -> float | None:
        """A metric's value, or None if it is not one that can be recomputed."""
        given = _given(params)
        if "group_key" in given:
            # Each group is stated as a metric of its own, with the same parameters.
            if repr(given) not in self._grouped:
                self._grouped[repr(given)] = self._by_group(given)
            return self._grouped[repr(given)].get(name)
        if name == "stderr" and set(given) == {"cluster"}:
            return self._clustered_error(given["cluster"])
        if name in _PLAIN and not given:
            return _PLAIN[name]([one.value for one in self._reduced])
        return None

    def _split(self, key: object) -> dict[str, list[Reduced]]:
        """The samples by one key of their metadata; nothing if any of them lacks it."""
        groups = defaultdict(list)
        for one in self._reduced:
            if not isinstance(key, str) or key not in one.metadata:
                return {}
            groups[one.metadata[key]].append(one)
        return groups

    def _clustered_error(self, key: object) -> float | None:
        clusters = self._split(key).values()
        if len(clusters) < 2:
            return 0.0 if clusters else None
        centre = arithmetic.mean([one.value for one in self._reduced])
        sums = [arithmetic.total(one.value - centre for one in cluster) for cluster in clusters]
        return math.sqrt(arithmetic.squares(sums) * len(sums) / (len(sums) - 1)) / len(self._reduced)

    def _by_group(self, params: Mapping[str, Any]) -> dict[str, float | None]:
        inner = params.get("metric")
        known = {"metric", "group_key", "all", "all_label", "name_template"}
        if not isinstance(inner, dict) or not isinstance(inner.get("params"), dict) or set(params) - known:
            return {}
        name = str(inner.get("name")).removeprefix("inspect_ai/")
        template = str(params.get("name_template", "{group_name}"))
        values = {
            template.replace("{group_name}", group): Metrics(members).value(name, inner["params"])
            for group, members in self._split(params["group_key"]).items()
        }
        numbers = [value for value in values.values() if value is not None]
        overall = params.get("all", "samples")
        label = str(params.get("all_label", "all"))
        if overall == "samples":
            values[label] = self.value(name, inner["params"])
        elif overall == "groups" and numbers and len(numbers) == len(values):
            values[label] = arithmetic.mean(numbers)
        return values
