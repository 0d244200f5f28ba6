"""lm-evaluation-harness's built-in aggregations, of a task's rows and of a group's tasks."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from benchseal.protocols.imported import arithmetic
from benchseal.protocols.imported.results import as_number

RowValue = float | tuple[float, float] | None
"""A row's value of one metric: a number, a pair of numbers, or None for anything else."""

MEANS = ("mean", "nanmean")
BUILT_IN_BUT_UNCHECKED = ("bleu", "chrf", "chrf++", "ter", "brier_score", "bypass", "median")
DEFAULT_AGGREGATIONS = {
    **dict.fromkeys(("acc", "acc_norm", "acc_mutual_info", "acc_bytes", "exact_match"), "mean"),
    **{name: name for name in ("perplexity", "bits_per_byte", "f1", *BUILT_IN_BUT_UNCHECKED)},
    "word_perplexity": "weighted_perplexity",
    "byte_perplexity": "weighted_perplexity",
    "mcc": "matthews_corrcoef",
}
"""For a metric whose task names no aggregation."""
_DEFAULT_METRICS = {
    "loglikelihood": ("perplexity", "acc"),
    "loglikelihood_rolling": ("word_perplexity", "byte_perplexity", "bits_per_byte"),
    "multiple_choice": ("acc", "acc_norm"),
    "generate_until": ("exact_match",),
}
"""For a task that lists no metrics, by its type of output."""

_LN_2 = 0.6931471805599453
_Pairs = Sequence[tuple[float, float]]


def row_value(value: object) -> RowValue:
    if isinstance(value, list) and len(value) == 2:
        first, second = map(as_number, value)
        return None if first is None or second is None else (first, second)
    # NumPy's truth values are written as text.
    return float(value == "True") if value in ("True", "False") else as_number(value)


def _nanmean(values: Sequence[float]) -> float:
    return arithmetic.mean([value for value in values if not math.isnan(value)] or [math.nan])


def _per_unit(pairs: _Pairs) -> float:
    units = arithmetic.total(count for _, count in pairs)
    return arithmetic.total(likelihood for likelihood, _ in pairs) / units if units else math.nan


def _f1(pairs: _Pairs) -> float | None:
    counts = Counter(pairs)
    if not {label for pair in counts for label in pair} <= {0, 1}:
        return None
    return 2 * counts[1, 1] / (2 * counts[1, 1] + counts[0, 1] + counts[1, 0] or 1)


def _matthews(pairs: _Pairs) -> float:
    """For any number of classes; with two it is the usual formula."""
    count = len(pairs)
    gold = Counter(label for label, _ in pairs)
    predicted = Counter(label for _, label in pairs)
    right = sum(one == other for one, other in pairs)
    covariance = right * count - sum(gold[label] * predicted[label] for label in gold)
    spreads = [count * count - sum(n * n for n in side.values()) for side in (gold, predicted)]
    return covariance / math.sqrt(math.prod(spreads)) if all(spreads) else 0.0


_OF_NUMBERS: dict[str, Callable[[Sequence[float]], float]] = {
    "mean": arithmetic.mean,
    "nanmean": _nanmean,
    "median": lambda values: sorted(values)[len(values) // 2],
    "perplexity": lambda values: arithmetic.exp(-arithmetic.mean(values)),
    "stderr": arithmetic.standard_error,
}
_OF_PAIRS: dict[str, Callable[[_Pairs], float | None]] = {
    "weighted_perplexity": lambda pairs: arithmetic.exp(-_per_unit(pairs)),
    "bits_per_byte": lambda pairs: -_per_unit(pairs) / _LN_2,
    "f1": _f1,
    "matthews_corrcoef": _matthews,
}


def is_default(metric: str, output_type: object) -> bool:
    return metric in _DEFAULT_METRICS.get(str(output_type), ())


def is_built_in(aggregation: str) -> bool:
    return aggregation in (*_OF_NUMBERS, *_OF_PAIRS, *BUILT_IN_BUT_UNCHECKED)


def aggregate(aggregation: str, values: Sequence[RowValue]) -> float | None:
    """An aggregation's value, or None if it is unknown or the rows are not what it takes."""
    numbers = [value for value in values if isinstance(value, float)]
    pairs = [value for value in values if isinstance(value, tuple)]
    if aggregation in _OF_NUMBERS and len(numbers) == len(values) > 0:
        return _OF_NUMBERS[aggregation](numbers)
    if aggregation in _OF_PAIRS and len(pairs) == len(values) > 0:
        return _OF_PAIRS[aggregation](pairs)
    return None


def group_means(values: Sequence[float], sizes: Sequence[int]) -> tuple[float, float]:
    """A group's value with its tasks weighted by size, and with each task counting once."""
    weighted = arithmetic.total(value * size for value, size in zip(values, sizes, strict=True))
    return weighted / sum(sizes), arithmetic.mean(values)


def group_errors(errors: Sequence[float], sizes: Sequence[int]) -> tuple[float, float]:
    """A group's standard error: pooled, and that of an unweighted mean, which lm-eval uses from 0.4.13."""
    count = sum(sizes)
    pooled = arithmetic.total((n - 1) * n * error * error for error, n in zip(errors, sizes, strict=True))
    freedom = max(count - len(sizes), 1)
    return math.sqrt(pooled / freedom / count), math.sqrt(arithmetic.squares(errors)) / len(errors)
