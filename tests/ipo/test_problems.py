import gzip
import json
from pathlib import Path

import pytest

from benchseal.errors import CannotProceed
from benchseal.protocols.ipo.pins import PINNED_SETS, encode_problems, pinned_name
from benchseal.protocols.ipo.records import program_passed
from benchseal_runners.ipo import row_files
from benchseal_runners.ipo.extraction import extract
from benchseal_runners.ipo.problems import chosen_ids, load_problems, load_samples, problems_file
from tests.ipo.cases import DOUBLE, SPEC, mbpp_row, write_rows

ROWS = [mbpp_row(1), mbpp_row("mine/2")]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
HUMANEVAL = {
    "task_id": "HumanEval/7",
    "prompt": "def f(x):\n",
    "entry_point": "f",
    "canonical_solution": "    return 2 * x\n",
    "test": "def check(candidate):\n    assert candidate(1) == 2\n",
}

SAVED = {
    "byte-order mark": LINES.encode("utf-8-sig"),
    "UTF-16": LINES.encode("utf-16"),
    "CRLF and blank lines": ("\n" + LINES).replace("\n", "\r\n \r\n").encode(),
    "no last line end": LINES.strip().encode(),
    "gzip": gzip.compress(LINES.encode()),
    "array": json.dumps(ROWS).encode(),
    "indented array": json.dumps(ROWS, indent=2).encode(),
    "array with a last comma": json.dumps(ROWS).replace("}]", "},]").encode(),
    "indented rows": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    "CRLF in the code": LINES.replace("\\n", "\\r\\n").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_gives_the_same_problems_however_it_is_saved(tmp_path, form):
    (path := tmp_path / "my prüfung.txt").write_bytes(SAVED[form])
    found = load_problems(path)
    assert found == load_problems(write_rows(tmp_path / "clean.jsonl", ROWS))
    assert [(name, problem.reference) for name, problem in found.problems.items()] == [
        ("1", DOUBLE),
        ("mine/2", DOUBLE),
    ]


def test_a_bad_row_is_reported_with_its_line_and_the_others_go_on(tmp_path):
    bad = {
        '{"task_id": 3, "code": "': "is not JSON",
        "[1]": "is not a JSON object",
        '{"task_id": 3}': "has neither",
        '{"task_id": 3, "code": "x"}': "test_list",
        json.dumps({**mbpp_row(3), "test_list": "assert f(1)"}): "Expected `array`",
        json.dumps(mbpp_row(3, tests=[" "])): "has no tests",
        json.dumps(mbpp_row(1)): "repeats the id 1 of line 1",
        json.dumps(mbpp_row("answer:1")): "which are taken",
        json.dumps(mbpp_row("a\nb")): "printable",
        json.dumps(mbpp_row(3, "'\ud800'")): "surrogate",
        json.dumps(mbpp_row(3, "key = 'hush'")): "secret",
        json.dumps({**HUMANEVAL, "entry_point": "f()"}): "no name of a function",
        '{"a":' * 100_000: "is not JSON",
    }
    (path := tmp_path / "p.jsonl").write_text("\n".join([json.dumps(ROWS[0]), *bad, json.dumps(HUMANEVAL)]))
    found = load_problems(path, lambda text: text.encode(errors="replace").decode().replace("hush", "[KEY]"))
    assert list(found.problems) == ["1", "HumanEval/7"]
    for line, (row, words) in enumerate(zip(found.skipped, bad.values(), strict=True), 2):
        assert str(row).startswith(f"p.jsonl:{line}: ")
        assert words in row.reason


def test_a_bad_row_of_an_array_has_its_line_too(tmp_path):
    (path := tmp_path / "p.json").write_text(f"[\n{json.dumps(ROWS[0])},\n\n  7\n]")
    assert list(map(str, load_problems(path).skipped)) == ["p.json:4: is not a JSON object"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "no row that can be used"),
        (b"id,code\n1,x\n", "p:1: is not JSON"),
        (json.dumps(ROWS, indent=1)[:-40].encode(), "not valid JSON.* line"),
        (b"[{}] [{}]", "more after the array"),
        (SAVED["gzip"][:-20], "damaged gzip"),
        (LINES.encode("cp1252"), "p:1 is not UTF-8"),
        (gzip.compress(b" " * 2**21), "limit of 1 MiB"),
    ],
    ids=range(7),
)
def test_an_unreadable_file_names_the_cause(tmp_path, monkeypatch, data, words):
    monkeypatch.setattr(row_files, "MAX_BYTES", 2**20)
    (tmp_path / "p").write_bytes(data)
    with pytest.raises(CannotProceed, match=words):
        load_problems(tmp_path / "p")


def test_samples_are_whole_programs_or_go_on_from_the_prompt(tmp_path):
    problems = load_problems(write_rows(tmp_path / "p", [*ROWS, HUMANEVAL])).problems
    rows = [
        {"task_id": 1, "completion": "a"},
        {"task_id": "mine/2", "solution": "b"},
        {"task_id": "HumanEval/7", "completion": "    return 1"},
        {"task_id": "Mbpp/1", "solution": "second"},
        {"task_id": 9, "solution": "c"},
        {"task_id": 1},
    ]
    samples, skipped = load_samples(write_rows(tmp_path / "s", rows), problems, str)
    assert samples == {"1": "a", "mine/2": "b", "HumanEval/7": "def f(x):\n    return 1"}
    assert [row.line for row in skipped] == [4, 5, 6]


def test_ids_are_chosen_by_name_or_number():
    available = dict.fromkeys(["Mbpp/2", "HumanEval/7", "x"])
    assert chosen_ids(available, ["x", 7, "2", "Mbpp/2"], "") == tuple(available)
    with pytest.raises(CannotProceed, match="The nearest is Mbpp/2"):
        chosen_ids(available, ["mbpp/2"], "")
    with pytest.raises(CannotProceed, match="The nearest is humaneval"):
        problems_file("HumanEvals")


def test_a_number_is_kept_and_still_answers_to_its_name_in_mbpp(tmp_path):
    rows = [mbpp_row(12), mbpp_row("007"), mbpp_row(0), mbpp_row(3), mbpp_row("Mbpp/3")]
    problems = load_problems(write_rows(tmp_path / "p", rows)).problems
    assert list(problems) == ["12", "007", "0", "3", "Mbpp/3"]
    assert chosen_ids(problems, ["Mbpp/12", 7, 0, 3], "") == ("12", "007", "0", "3")
    assert chosen_ids(problems, ["Mbpp/3"], "") == ("Mbpp/3",)


def test_the_row_in_the_manual_is_a_problem_that_passes(tmp_path, worker):
    manual = (Path(__file__).parents[2] / "docs/runners/ipo.md").read_text()
    (tmp_path / "p").write_text(manual.partition("```json\n")[2].partition("```")[0])
    problem = load_problems(tmp_path / "p").problems["12"]
    found = extract(worker, SPEC, problem, problem.reference, lambda _: None)
    assert program_passed(found, is_reference=True)


AWKWARD = {
    "mbpp": [2, 313, 362, 436, 486, 533, 596, 912, 945],
    "mbpp-sanitized": [2, 82],
    "humaneval": [32, 33, 38, 44, 50, 53],
    "mbpp-plus": [120, 124, 301, 580, 599, 793],
}


@pytest.mark.parametrize("name", PINNED_SETS)
def test_a_pinned_set_loads_to_its_pin_and_its_awkward_problems_pass(data_folder, worker, name):
    loaded = load_problems(problems_file(name))
    assert (len(loaded.problems), loaded.skipped) == (PINNED_SETS[name].size, ())
    assert pinned_name(encode_problems(loaded.problems.values())) == name
    for problem in map(loaded.problems.get, chosen_ids(loaded.problems, AWKWARD[name], "")):
        found = extract(worker, SPEC, problem, problem.reference, lambda _: None)
        assert program_passed(found, is_reference=True), problem.id
        assert {triple.assertion for triple in found.triples} >= set(range(found.asserts)), problem.id
