"""Aider's benchmark folder: a record for each exercise, and the printed statistics if they were kept."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from benchseal.errors import BadEvidence
from benchseal.format.records import Count
from benchseal.protocols.imported import arithmetic
from benchseal.protocols.imported.format import FileKind, Format, Grade, Transcript, exchange
from benchseal.protocols.imported.originals import (
    NotJson,
    Originals,
    Shape,
    excerpt,
    lines,
    read_json,
    shaped,
    unknown_shape,
)
from benchseal.protocols.imported.results import (
    NO_SAMPLES,
    SAMPLES_MISSING,
    Gap,
    Number,
    Results,
    Sample,
    Task,
    Usage,
    as_text,
    instant,
    judge,
    total_usage,
)

RECORD = ".aider.results.json"
INSTRUCTIONS = ".docs/instructions.md"
CHAT = ".aider.chat.history.md"
MOST_TRIES = 100

_FIELD = re.compile(r"(?:[ -]*|.*- (?=dirname))([a-z_0-9]+): +(.*)")
"""In pasted statistics, the first field can stand on the line of the rule above it."""
_NUMBER = re.compile(r"[0-9]{1,18}(?:\.([0-9]{1,18}))?")
_SUMS = {
    "error_outputs": "num_error_outputs",
    "num_malformed_responses": "num_malformed_responses",
    "user_asks": "num_user_asks",
    "lazy_comments": "lazy_comments",
    "syntax_errors": "syntax_errors",
    "indentation_errors": "indentation_errors",
    "exhausted_context_windows": "num_exhausted_context_windows",
    "prompt_tokens": "prompt_tokens",
    "completion_tokens": "completion_tokens",
    "test_timeouts": "test_timeouts",
    "total_cost": "cost",
}


class _Record(Shape, frozen=True):
    tests_outcomes: tuple[bool, ...] | None = None
    exception: str | None = None
    model: str | None = None
    edit_format: str | None = None
    commit_hash: str | None = None
    duration: float = 0
    cost: float = 0
    num_error_outputs: Count = 0
    num_malformed_responses: Count = 0
    num_user_asks: Count = 0
    lazy_comments: Count = 0
    syntax_errors: Count = 0
    indentation_errors: Count = 0
    num_exhausted_context_windows: Count = 0
    prompt_tokens: Count = 0
    completion_tokens: Count = 0
    test_timeouts: Count = 0

    @property
    def usage(self) -> Usage:
        """Older records have no tokens, and a local model has no cost."""
        amounts = (self.duration, self.prompt_tokens, self.completion_tokens, self.cost)
        return total_usage([Usage(*(amount or None for amount in amounts))])

    def passed_in(self, tries: int) -> bool:
        outcomes = self.tests_outcomes or (False,)
        return outcomes[-1] and len(outcomes) <= tries


def _exercise(name: str) -> str | None:
    """The exercise that a file belongs to: `LANGUAGE/NAME`, or `NAME` from before there were languages."""
    for file in (RECORD, INSTRUCTIONS, CHAT):
        if name.endswith(f"/{file}"):
            folders = name.removesuffix(f"/{file}").split("/")
            has_language = len(folders) > 3 and folders[-3:-1] == ["exercises", "practice"]
            return f"{folders[-4]}/{folders[-1]}" if has_language else folders[-1]
    return None


def _records(originals: Originals) -> dict[str, _Record]:
    records = {}
    files: dict[str, str] = {}
    for name in sorted(originals.names):
        exercise = _exercise(name)
        if exercise is None or not name.endswith(RECORD):
            continue
        if exercise in files:
            raise BadEvidence(
                f"{files[exercise]} and {name} are records of the same exercise.",
                "Import the folder of one benchmark run at a time.",
            )
        files[exercise] = name
        # A killed run leaves an empty or a half-written record, and Aider's statistics skip it.
        try:
            fields = read_json(originals, name)
        except NotJson:
            continue
        if not fields:
            continue
        record = shaped(fields, _Record, name)
        if record.tests_outcomes is None and record.exception is None:
            raise unknown_shape(name, "it has neither tests_outcomes nor exception")
        if len(record.tests_outcomes or ()) > MOST_TRIES:
            raise BadEvidence(f"{name} holds more than the limit of {MOST_TRIES} tries.")
        records[exercise] = record
    return dict(sorted(records.items()))


def printed_fields(originals: Originals, pattern: re.Pattern[str] = _FIELD) -> dict[str, str]:
    """The fields of the printed statistics. Aider prints them after each exercise, so the last ones count."""
    files = sorted(name for name in originals.names if _exercise(name) is None)
    if len(files) > 1:
        raise BadEvidence(f"Both {files[0]} and {files[1]} hold Aider's statistics.", "Keep one of them.")
    fields: dict[str, str] = {}
    for line in lines(originals, files[0]) if files else ():
        field = pattern.match(line)
        if field is None:
            continue
        key, value = field[1], field[2].partition(" #")[0].strip()
        if key == "dirname":
            if fields.get(key, value) != value:
                raise BadEvidence(
                    f"{files[0]} holds the statistics of several runs.", "Keep one run's in it."
                )
            fields = {key: value}
        elif fields:
            fields.setdefault(key, value)
    return fields


def _count(printed: Mapping[str, str], key: str) -> int:
    return int(printed[key]) if re.fullmatch("[0-9]{1,9}", printed.get(key, "")) else 0


def _recomputed(records: list[_Record], tries: int) -> dict[str, float]:
    """Aider's statistics. As there, rates divide by the records present, not by the exercises planned."""
    count = len(records)
    if not count:
        return {}
    passed = {n: sum(record.passed_in(n) for record in records) for n in range(tries, 0, -1)}
    malformed = sum(record.num_malformed_responses > 0 for record in records)
    return {
        **{f"pass_rate_{n}": 100 * passes / count for n, passes in passed.items()},
        **{f"pass_num_{n}": passes for n, passes in passed.items()},
        "percent_cases_well_formed": 100 * (count - malformed) / count,
        "test_cases": count,
        "num_with_malformed_responses": malformed,
        "seconds_per_case": arithmetic.mean([record.duration for record in records]),
        **{key: arithmetic.total(getattr(one, field) for one in records) for key, field in _SUMS.items()},
    }


def _numbers(
    records: list[_Record], printed: Mapping[str, str], tries: int, of_fewer: Gap | None
) -> Iterator[Number]:
    stated = {key: match for key, value in printed.items() if (match := _NUMBER.fullmatch(value))}
    cases = _count(printed, "test_cases")
    gap = None
    if not records:
        gap = NO_SAMPLES
    elif len(records) < cases:
        gap = SAMPLES_MISSING
    elif 0 < cases < len(records):
        gap = of_fewer
    recomputed = _recomputed(records, tries)
    scores = {f"pass_{kind}_{n}": f"passed_in_{n}" for kind in ("rate", "num") for n in range(1, tries)}
    scores |= {f"pass_rate_{tries}": "passed", f"pass_num_{tries}": "passed"}
    scores["percent_cases_well_formed"] = "well_formed"
    for key in _recomputed([_Record()], tries):
        number = stated.get(key)
        if number or (key in scores and not stated and records):
            yield judge(
                key,
                float(number[0]) if number else None,
                recomputed.get(key),
                gap=gap,
                decimals=len(number[1] or "") if number else None,
                samples=len(records),
                score=scores.get(key),
            )


def _one(values: list[str | None], otherwise: str | None) -> str | None:
    return as_text(", ".join(sorted({value for value in values if value}))) or otherwise


def read(originals: Originals) -> list[Results]:
    # Statistics of fewer exercises were printed during the run, or with `--stats-languages`.
    return results(originals, printed_fields(originals), of_fewer=Gap("declared", "some-samples"))


def results(originals: Originals, printed: Mapping[str, str], of_fewer: Gap | None) -> list[Results]:
    by_exercise = _records(originals)
    records = list(by_exercise.values())
    printed_tries = (n for n in range(1, MOST_TRIES + 1) if f"pass_rate_{n}" in printed)
    tries = max([1, *printed_tries, *(len(record.tests_outcomes or ()) for record in records)])
    samples = []
    for exercise, record in by_exercise.items():
        scores: dict[str, Any] = {"passed": record.passed_in(tries)}
        scores |= {f"passed_in_{n}": record.passed_in(n) for n in range(1, max(tries, 2))}
        scores["well_formed"] = not record.num_malformed_responses
        values = {name: float(value) for name, value in scores.items()}
        samples.append(Sample(exercise, None, values, usage=record.usage))

    stated_cases = _count(printed, "test_cases")
    folders = {_exercise(name) for name in originals.names} - {None}
    planned = max(stated_cases, _count(printed, "total_tests"), len(folders))
    names = tuple(samples[0].scores) if samples else ()
    task = Task("", samples, names, planned or None, complete=len(samples) >= max(stated_cases, 1))
    settings = {
        "edit_format": _one([record.edit_format for record in records], printed.get("edit_format")),
        "commit_hash": _one([record.commit_hash for record in records], printed.get("commit_hash")),
    }
    return [
        Results(
            "Aider's benchmark folder",
            [task],
            list(_numbers(records, printed, tries, of_fewer)),
            model=_one([record.model for record in records], printed.get("model")),
            version=printed.get("versions") or None,
            is_subset=len(samples) < planned,
            started=instant(printed.get("date", "")),
            settings={key: value for key, value in settings.items() if value},
        )
    ]


def transcripts(originals: Originals) -> Iterator[Transcript]:
    files = {(_exercise(name), name.endswith(CHAT)): name for name in originals.names if name.endswith(".md")}
    for exercise, record in _records(originals).items():
        instructions, chat = files.get((exercise, False)), files.get((exercise, True))
        tries = enumerate(record.tests_outcomes or (), 1)
        yield Transcript(
            "",
            exercise,
            messages=exchange(excerpt(originals, instructions) if instructions else "", ""),
            grades=[Grade(f"the tests, try {number}", passed) for number, passed in tries],
            error=as_text(record.exception or ""),
            texts=[("Aider's chat", excerpt(originals, chat))] if chat else [],
        )


def _in_exercise(file: str) -> str:
    return rf"(?P<name>(?:[^/]+/exercises/practice/)?[^/]+/{re.escape(file)})"


FORMAT = Format(
    "Aider's benchmark",
    (
        FileKind(_in_exercise(RECORD)),
        # PowerShell saves UTF-16. That is found too, so that it is refused and not passed over.
        FileKind(r"(?P<name>[^/]+)", text=rb"- dirname: |d\0i\0r\0n\0a\0m\0e\0:"),
        *(FileKind(_in_exercise(file), is_beside=True) for file in (INSTRUCTIONS, CHAT)),
    ),
    read,
    transcripts,
    for_display=(INSTRUCTIONS, CHAT),
)
