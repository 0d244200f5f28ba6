"""Problems, specs and rows for the tests."""

import json

from msgspec.structs import replace

from benchseal.protocols.ipo.records import IpoProblem, IpoSpec
from benchseal.protocols.shared.testbed import SandboxRecord
from benchseal_runners.ipo.extraction import extract
from benchseal_runners.ipo.workers import python_record

SPEC = IpoSpec(
    source="own",
    problems=("P/1",),
    available=1,
    programs="reference",
    seed=0,
    synthetic=0,
    tasks_per_kind=3,
    answers=0,
    max_tokens=1,
    model=None,
    sandbox=SandboxRecord("none", None, {}, 1, 1, 1, ()),
    python=python_record(),
    skipped=(),
)

DOUBLE = "def f(x):\n    return 2 * x\n"


def extracted(worker, reference, *tests, program=None, synthetic=0, seed=0, source="own", **fields):
    problem = IpoProblem("P/1", "", reference, tests, **fields)
    spec = replace(SPEC, synthetic=synthetic, seed=seed, source=source)
    return extract(worker, spec, problem, reference if program is None else program, lambda _: None)


def reasons(found):
    return [item.reason for item in found.rejections]


def mbpp_row(number, code=DOUBLE, tests=("assert f(1) == 2", "assert f(4) == 8")):
    return {"task_id": number, "text": "Double it, süß.", "code": code, "test_list": list(tests)}


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def rows_of(run, name):
    return [json.loads(line) for line in (run / "ipo" / name).read_bytes().splitlines()]


def summary_of(run):
    return json.loads((run / "ipo/summary.json").read_bytes())


def formed(answer):
    return f"<think>so</think><answer>{answer}</answer>"
