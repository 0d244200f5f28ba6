"""What holds for the records of each runner."""

import copy
import json

import jsonschema
import pytest

import benchseal
from benchseal.format.claims import CLAIMS
from benchseal.format.records import encode
from tests.cli import benchseal as cli
from tests.forgery import PUBLIC, sign
from tests.runs import SMALL_RUNS, copied_run, shared_run


def numbers(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from numbers(value[key], (*path, key))
    elif isinstance(value, int | float):
        yield path, (not value) if isinstance(value, bool) else value + 1


def edited(document, path, value):
    inner = document = copy.deepcopy(document)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    return document


@pytest.mark.parametrize(("name", "runner"), SMALL_RUNS.items())
def test_each_number_and_claim_that_is_edited_and_signed_again_is_caught(name, runner, tmp_path):
    run = copied_run(name, tmp_path / "run")
    assert benchseal.verify(sign(run, tmp_path / "honest.zip"), keys=PUBLIC)
    honest = json.loads((file := run / runner / "summary.json").read_bytes())
    edits = list(numbers(honest))
    assert len(edits) > 5
    edits += ((("claim",), claim) for claim in (*CLAIMS, "paper-benchmark") if claim != honest["claim"])
    for path, value in edits:
        file.write_bytes(encode(edited(honest, path, value)))
        (problem,) = benchseal.verify(sign(run, tmp_path / "forged.zip"), keys=PUBLIC).problems
        assert (problem.code, problem.place) == ("recomputed", f"data/{runner}/summary.json")
        assert problem.message.startswith(path[0])


@pytest.fixture(scope="module")
def schemas(tmp_path_factory):
    cli("schema", "-o", folder := tmp_path_factory.mktemp("schemas"))
    return {
        path.name.removesuffix(".schema.json"): json.loads(path.read_bytes()) for path in folder.iterdir()
    }


@pytest.mark.parametrize(("name", "runner"), SMALL_RUNS.items())
def test_real_records_fit_the_schemas_and_others_do_not(schemas, name, runner):
    run = shared_run(name)
    protocol = json.loads((run / runner / "plan.json").read_bytes())["protocol"]
    globs = {
        "run.json": "run",
        "processes/*": "process",
        f"{runner}/journal.jsonl": "journal-line",
        f"{runner}/plan.json": f"{protocol}.plan",
        f"{runner}/summary.json": f"{protocol}.summary",
        f"{runner}/units/*/record.json": f"{protocol}.unit",
        f"{runner}/notes/*/record.json": f"{protocol}.note",
    }
    for path, kind in ((path, kind) for glob, kind in globs.items() for path in run.glob(glob)):
        validator = jsonschema.Draft202012Validator(schemas[kind])
        for text in path.read_bytes().splitlines() if path.suffix == ".jsonl" else [path.read_bytes()]:
            validator.validate(record := json.loads(text))
            assert not validator.is_valid(record | {"unheard_of": 1})
