"""What every reader gives: the scored samples of each task, and a verdict on each stated number."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec

from benchseal.format.records import Count, Record, sha256
from benchseal.protocols.imported import arithmetic

Verdict = Literal["equal", "differs", "declared", "incomplete", "unstated"]
Reason = Literal[
    "no-samples",
    "no-scores",
    "no-count",
    "samples-missing",
    "other-samples",
    "custom",
    "not-recomputable",
    "unnamed-filter",
    "subtask",
    "by-size",
    "by-task",
    "edited",
    "threshold",
    "newer-harness",
    "older-harness",
    "labels",
    "unscored-epochs",
    "percentage",
    "group-rule",
    "some-samples",
    "no-ids",
    "maybe-sample",
    "no-reward-is-zero",
    "no-reward-left-out",
]
Absence = Literal["error", "not-tried"]
Release = tuple[int, int, int]


class Number(Record, frozen=True):
    """One number that the harness states, or would have, beside what its samples give."""

    name: str
    stated: float | str | None
    """Text for what JSON has no number for: `NaN`, `Infinity` and `-Infinity`."""
    recomputed: float | str | None
    verdict: Verdict
    reason: Reason | None = None
    samples: Count | None = None
    """How many samples the recomputed value rests on."""
    task: str = ""
    score: str | None = None
    """The samples' score that this number sums up, if there is one."""


class Usage(Record, frozen=True):
    """What a sample took, over all its attempts. None is for what the files do not say."""

    seconds: float | None = None
    input_tokens: float | None = None
    output_tokens: float | None = None
    cost: float | None = None
    """In US dollars."""


class Sample(Record, frozen=True):
    id: str
    content: str | None
    """A hash of the question and its answer, where the harness records them."""
    scores: dict[str, float]
    """A score that the sample did not get is left out."""
    absence: Absence | None = None
    """Why it lacks a score, if the files say."""
    usage: Usage = Usage()


@dataclass(frozen=True)
class Task:
    name: str
    """Empty where the harness runs one benchmark only."""
    samples: list[Sample]
    scores: tuple[str, ...]
    """The names of the samples' scores, the main one first."""
    planned: int | None
    """How many samples there should be, if the files say."""
    complete: bool
    lower_is_better: tuple[str, ...] = ()


@dataclass(frozen=True)
class Results:
    """One evaluation. The model, the time and the settings are as its files state them."""

    source: str
    tasks: list[Task]
    numbers: list[Number]
    model: str | None = None
    version: str | None = None
    started: int | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The tasks of each outermost group whose score is the mean over all their samples."""
    is_subset: bool = False
    """Whether only a part of the benchmark was asked for."""
    is_mock: bool = False
    """Whether the model is the harness's stand-in for one."""
    benchmark: str | None = None
    """The name of the task that has none of its own."""


class Gap(NamedTuple):
    """Why a stated number cannot be held against the samples."""

    verdict: Literal["declared", "incomplete"]
    reason: Reason


NO_SAMPLES = Gap("declared", "no-samples")
SAMPLES_MISSING = Gap("incomplete", "samples-missing")
CUSTOM = Gap("declared", "custom")


def judge(
    name: str,
    stated: float | None,
    recomputed: float | None,
    *,
    gap: Gap | None = None,
    decimals: int | None = None,
    doubt: Reason | None = None,
    hint: Reason | None = None,
    samples: int | None = None,
    task: str = "",
    score: str | None = None,
) -> Number:
    """Give a number its verdict. A gap comes first, since a few samples can match a headline by luck.

    `decimals` is for a number that was rounded for printing. `hint` is a known cause of a difference.
    `doubt` says why the rule was only assumed: a number that does not fit such a rule is declared.
    """
    verdict: Verdict
    reason: Reason | None = None
    if stated is None:
        verdict = "unstated"
        reason = gap.reason if gap else None
    elif gap:
        verdict, reason = gap
    elif recomputed is None:
        verdict, reason = "declared", "no-scores"
    elif agree(stated, recomputed, decimals):
        verdict = "equal"
    elif doubt:
        verdict, reason = "declared", doubt
    else:
        verdict, reason = "differs", hint
    return Number(name, _storable(stated), _storable(recomputed), verdict, reason, samples, task, score)


def agree(stated: float, recomputed: float, decimals: int | None = None) -> bool:
    """Whether two numbers are the same, but for the order of a sum or for half of a last printed digit."""
    if math.isnan(stated) or math.isnan(recomputed):
        return math.isnan(stated) and math.isnan(recomputed)
    rounding = 0.0 if decimals is None else float(f"5e{-decimals - 1}")
    return math.isclose(stated, recomputed, rel_tol=1e-9, abs_tol=1e-12 + rounding * (1 + 1e-9))


def _storable(value: float | None) -> float | str | None:
    if value is None:
        return None
    return float(value) if math.isfinite(value) else json.dumps(value)


def as_number(value: object) -> float | None:
    """A JSON number or truth value as a float; None for anything else."""
    if not isinstance(value, int | float):
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def as_text(value: object) -> str:
    """Text as it is, and any other JSON value as JSON. A lone surrogate, which UTF-8 lacks, becomes `?`."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    return text.encode(errors="replace").decode()


def content_hash(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode())


def instant(text: str) -> int | None:
    """An ISO date or time in milliseconds since 1970. One without a zone is taken as UTC."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    if not 1971 <= time.year <= 3000:
        return None
    return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)


def total_usage(parts: Iterable[Usage]) -> Usage:
    """Add up each amount over the parts that have it."""
    columns = zip(*map(msgspec.structs.astuple, parts), strict=True)
    known = (
        [amount for amount in column if amount is not None and 0 <= amount < 2**53] for column in columns
    )
    return Usage(*(arithmetic.total(amounts) if amounts else None for amounts in known))


def release(version: str | None) -> Release | None:
    """The last release that a version includes: `0.3.138.dev45` was built before 0.3.138."""
    parts = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})(\.dev)?", version or "", re.ASCII)
    if parts is None:
        return None
    return int(parts[1]), int(parts[2]), int(parts[3]) - bool(parts[4])


def is_newer(version: str | None, known: Release) -> bool:
    parts = [part for part in (version or "").split(".")[:3] if part.isascii() and part.isdigit()]
    return tuple(int(part[:9]) for part in parts) > known
