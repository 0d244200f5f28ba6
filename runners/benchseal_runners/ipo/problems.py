"""Problems in the shapes of MBPP, sanitized MBPP, MBPP+ and HumanEval, and samples in that of EvalPlus."""

import difflib
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from benchseal.errors import CannotProceed
from benchseal.protocols.ipo.pins import PINNED_SETS, encode_problems, pinned_name
from benchseal.protocols.ipo.records import ANSWER_UNIT, PROGRAM_UNIT, IpoProblem, SkippedRow, mbpp_id
from benchseal_runners.host.downloads import PinnedFile, fetch_pinned
from benchseal_runners.ipo.row_files import BadRow, read_rows

BUILT_IN = "samples"
MAX_ID_CHARACTERS = 200

_MBPP = "https://raw.githubusercontent.com/google-research/google-research/master/mbpp"
_FOLDERS = {
    "mbpp": _MBPP,
    "mbpp-sanitized": _MBPP,
    "mbpp-plus": "https://github.com/evalplus/mbppplus_release/releases/download/v0.2.0",
    "humaneval": "https://github.com/openai/human-eval/raw/master/data",
}
PINNED_FILES = {
    name: PinnedFile(pinned.file, pinned.file_sha256, (f"{_FOLDERS[name]}/{pinned.file}",))
    for name, pinned in PINNED_SETS.items()
}

T = TypeVar("T")
Redact = Callable[[str], str]


class _Row(msgspec.Struct):
    task_id: int | str

    @property
    def id(self) -> str:
        return str(self.task_id).strip()


class _Mbpp(_Row):
    code: str
    test_list: list[str]
    text: str | None = None
    prompt: str | None = None
    test_setup_code: str | None = None
    test_imports: list[str] | None = None


class _HumanEval(_Row):
    prompt: str
    entry_point: str
    canonical_solution: str
    test: str | None = None
    assertion: str | None = None
    base_input: list[list[Any]] | None = None
    plus_input: list[list[Any]] | dict[str, None] | None = None
    """Mbpp/793 has an empty object for an empty list."""


class _Sample(_Row):
    solution: str | None = None
    completion: str | None = None


@dataclass(frozen=True)
class Loaded:
    problems: dict[str, IpoProblem]
    skipped: tuple[SkippedRow, ...]


def _finder(ids: Collection[str]) -> Callable[[str], str | None]:
    """Make a function that finds a problem by its id. Failing that, `12` and `Mbpp/12` are the same."""
    aliases = {mbpp_id(name): name for name in ids}
    return lambda given: given if given in ids else aliases.get(mbpp_id(given))


def _code(text: str) -> str:
    """Python reads every line end as a line feed, within strings too."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _shaped(row: object, shape: type[T]) -> T:
    try:
        return msgspec.convert(row, shape)
    except msgspec.ValidationError as error:
        raise BadRow(str(error)) from None


def _problem(row: dict[str, Any]) -> IpoProblem:
    if row.keys() == set(IpoProblem.__struct_fields__):
        return _shaped(row, IpoProblem)  # As a run carries it.
    if "test_list" in row or "code" in row:
        mbpp = _shaped(row, _Mbpp)
        if not any(map(str.strip, mbpp.test_list)):
            raise BadRow("has no tests")
        pieces = [*(mbpp.test_imports or ()), mbpp.test_setup_code or "", *mbpp.test_list]
        tests = tuple(_code(piece).strip() for piece in pieces if piece.strip())
        return IpoProblem(mbpp.id, mbpp.text or mbpp.prompt or "", _code(mbpp.code), tests)
    if "entry_point" not in row and "canonical_solution" not in row:
        raise BadRow("has neither `code` and `test_list`, nor `entry_point` and `canonical_solution`")
    found = _shaped(row, _HumanEval)
    listed = [*(found.base_input or ()), *(found.plus_input or ())]
    test = found.test or found.assertion or ""
    if not (test.strip() or listed):
        raise BadRow("has no tests")
    if not found.entry_point.strip().isidentifier():
        raise BadRow(f"has the entry point {found.entry_point[:40]!r}, which is no name of a function")
    return IpoProblem(
        found.id,
        _code(found.prompt),
        _code(found.prompt + found.canonical_solution),
        # The `assertion` of Mbpp/120 uses math without importing it.
        (_code(test),) if found.test else ("import math", _code(test)),
        found.entry_point.strip(),
        has_check=bool(re.search(r"^def check\b", found.test or "", re.MULTILINE)),
        inputs=tuple(json.dumps(arguments) for arguments in listed),
    )


def _by_id(
    path: Path, convert: Callable[[dict[str, Any]], tuple[str, T]]
) -> tuple[dict[str, T], list[SkippedRow]]:
    found: dict[str, T] = {}
    lines: dict[str, int] = {}
    skipped = []
    for line, row in read_rows(path):
        try:
            if not isinstance(row, dict):
                raise row if isinstance(row, BadRow) else BadRow("is not a JSON object")
            name, item = convert(row)
            msgspec.json.encode((name, item))
            if name in found:
                raise BadRow(f"repeats the id {name} of line {lines[name]}")
            found[name], lines[name] = item, line
        except (BadRow, RecursionError, UnicodeEncodeError) as error:
            reason = "holds half of a surrogate pair" if isinstance(error, UnicodeError) else str(error)
            skipped.append(SkippedRow(path.name, line, reason))
    if not found:
        lines_said = "".join(f"\n  {row}" for row in skipped[:5])
        raise CannotProceed(
            f"{path} has no row that can be used.{lines_said}", "docs/runners/ipo.md has the formats."
        )
    return found, skipped


def _require_public(texts: Iterable[str], redact: Redact) -> None:
    """A run carries its problems and programs as they are, and taking something out would change them."""
    if any(redact(text) != text.encode(errors="replace").decode() for text in texts):
        raise BadRow("holds a secret or the path of your home folder, which a run must not publish")


def problems_file(source: str) -> Path:
    if source in PINNED_FILES:
        return fetch_pinned(PINNED_FILES[source])
    if source == BUILT_IN:
        return Path(__file__).with_name("sample_problems.jsonl")
    return existing_file("ipo.problems", source, [*PINNED_FILES, BUILT_IN])


def existing_file(setting: str, given: str, names: list[str]) -> Path:
    if (path := Path(given).expanduser()).is_file():
        return path
    nearest = difflib.get_close_matches(given.lower(), names, 1)
    raise CannotProceed(
        f"{setting} is {given!r}, which is no file and none of {', '.join(names)}.",
        f"The nearest is {nearest[0]}." if nearest else "",
    )


def _as_mbpp(problem: IpoProblem) -> IpoProblem:
    return replace(problem, id=mbpp_id(problem.id))


def load_problems(path: Path, redact: Redact | None = None, *, as_mbpp: bool = False) -> Loaded:
    """Read a file of problems. A row that cannot be used is skipped, and listed with its reason.

    Ids stay as they are. Only in MBPP itself, or with `as_mbpp`, does the number 2 become `Mbpp/2`.
    """

    def convert(row: dict[str, Any]) -> tuple[str, IpoProblem]:
        problem = _as_mbpp(_problem(row)) if as_mbpp else _problem(row)
        name = problem.id
        if not 0 < len(name) <= MAX_ID_CHARACTERS or not name.isprintable():
            raise BadRow(f"needs an id of 1 to {MAX_ID_CHARACTERS} printable characters")
        if name.startswith((PROGRAM_UNIT, ANSWER_UNIT)):
            raise BadRow(f"has an id that begins with {PROGRAM_UNIT} or {ANSWER_UNIT}, which are taken")
        if redact:
            _require_public(
                (name, problem.prompt, problem.reference, *problem.tests, *problem.inputs), redact
            )
        return name, problem

    problems, skipped = _by_id(path, convert)
    renamed = list(map(_as_mbpp, problems.values()))
    if pinned_name(encode_problems(renamed)):
        problems = {problem.id: problem for problem in renamed}
    return Loaded(problems, tuple(skipped))


def load_samples(
    path: Path, problems: Mapping[str, IpoProblem], redact: Redact
) -> tuple[dict[str, str], list[SkippedRow]]:
    """Read the user's programs, by problem.

    A `solution` is a whole program. A `completion` goes on from a prompt that is code.
    """
    find = _finder(problems)

    def convert(row: dict[str, Any]) -> tuple[str, str]:
        sample = _shaped(row, _Sample)
        if (name := find(sample.id)) is None:
            raise BadRow(f"is for {sample.id[:MAX_ID_CHARACTERS]!r}, which is not among the problems")
        problem = problems[name]
        if (program := sample.solution) is None:
            if sample.completion is None:
                raise BadRow("has neither `solution` nor `completion`")
            program = (problem.prompt if problem.function_name else "") + sample.completion
        _require_public([program], redact)
        return name, _code(program)

    return _by_id(path, convert)


def chosen_ids(
    available: Mapping[str, object], wanted: Iterable[int | str], lacking: str, setting: str = "ipo.ids"
) -> tuple[str, ...]:
    """Resolve a list of ids, in the file's order. A bare number also matches an id such as HumanEval/7."""
    by_number = {name.rpartition("/")[2]: name for name in available}
    find = _finder(available)
    chosen = set()
    for given in (str(one).strip() for one in wanted):
        name = find(given) or by_number.get(given)
        if name is None:
            nearest = difflib.get_close_matches(given, list(available), 1, 0)
            raise CannotProceed(f"{setting} names {given}, {lacking}.", f"The nearest is {nearest[0]}.")
        chosen.add(name)
    return tuple(name for name in available if name in chosen)
