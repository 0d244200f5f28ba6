"""The public sets of problems: each as its publisher's file, and as the problems that a run carries."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from benchseal.format.records import decode, encode_line, sha256
from benchseal.protocols.ipo.records import IpoProblem


@dataclass(frozen=True)
class PinnedSet:
    title: str
    credit: str
    size: int
    file: str
    file_sha256: str
    carried_sha256: str


PINNED_SETS: Mapping[str, PinnedSet] = {
    "mbpp": PinnedSet(
        "MBPP",
        "Austin et al., Google Research; CC BY 4.0",
        974,
        "mbpp.jsonl",
        "ccf64ceae9c5403bf50a044cb6d505bfd2a2963ee58338ba268fd65beab92a9f",
        "80cac1661fdeede17fe8858d8201fea3071d554111953e8a503a6d9168262aa4",
    ),
    "mbpp-sanitized": PinnedSet(
        "sanitized MBPP",
        "Austin et al., Google Research; CC BY 4.0",
        427,
        "sanitized-mbpp.json",
        "ca95deaa9a01ef0a6f439f88bcf0dd3db3563d22f22aad6cae04ebb9a8d8c8e9",
        "ae5549476e73a329faee892ab172f27894f880d5046b4737f16566ddfb0a1785",
    ),
    "mbpp-plus": PinnedSet(
        "MBPP+ v0.2.0",
        "EvalPlus; Apache-2.0",
        378,
        "MbppPlus.jsonl.gz",
        "af43697e8791c4c149bdfd6b489d8b5412507551ac20e28a439f650b8225db63",
        "c7f4b0d128b8ee0d30c1dfdf77de6581e171b6c69f1450da5af43c2cb456f213",
    ),
    "humaneval": PinnedSet(
        "HumanEval",
        "OpenAI; MIT",
        164,
        "HumanEval.jsonl.gz",
        "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef",
        "b0edd4b8ebfef2a0eb1bbc97189b515560a899f5a1ffe81452a55c87897d99c0",
    ),
}


def encode_problems(problems: Iterable[IpoProblem]) -> bytes:
    return b"".join(map(encode_line, problems))


def decode_problems(data: bytes) -> dict[str, IpoProblem]:
    problems = (decode(line, IpoProblem) for line in data.splitlines())
    return {problem.id: problem for problem in problems}


def pinned_name(carried: bytes) -> str | None:
    """Name the public set that these problems are, by their hash; None for any other."""
    found = sha256(carried)
    return next((name for name, pinned in PINNED_SETS.items() if pinned.carried_sha256 == found), None)
