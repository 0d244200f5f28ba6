import csv
import io
import json
import re

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.errors import BenchsealError
from tests.imported.files import by_name, read, said, scores, transcripts, write

CLEAN = "id,correct,f1,input\nq1,true,0.5,Café\nq2,false,0.25,Two\n"
LINES = '{"id": "q1", "correct": true, "f1": 0.5, "input": "Café"}\n{"id": "q2", "correct": false, "f1": 0.25, "input": "Two"}\n'  # noqa: E501


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", CLEAN.replace("\n", "\r")),
        ("a.csv", "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",")),
        ("a.tsv", CLEAN.replace(",", "\t")),
        ("a.csv", "Results, March\n\n" + CLEAN + ",,,\n \n"),
        ("a.csv", 'Input , F1,Correct, ID,\n"Cafe\u0301 ", 50%,PASS, q1,\nTwo,2.5e-1,No,q2,\n'),
        ("a.csv", "id,correct,f1,input,tokens,seed\nq1,1,.5,Café,120,0\nq2,0.0,0.25,Two,80,0\n"),
        ("a.jsonl", LINES),
        ("a.jsonl", LINES.replace("0.5", '"0.5"').replace("\n", "\r\n\r\n")),
        ("a.json", f"[{LINES.strip().replace(chr(10), ',')}]"),
        ("a.json", LINES),
        ("a.jsonl", LINES.replace('"correct"', '"scores": {"correct"').replace(', "input', '}, "input')),
    ],
)
def test_a_file_as_it_is_really_saved_gives_the_clean_files_samples(tmp_path, name, text):
    clean = read(write(tmp_path / "clean.csv", CLEAN))
    assert scores(clean, "f1") == {"q1": 0.5, "q2": 0.25}
    assert read(write(tmp_path / name, text)).tasks == clean.tasks


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.5", "#DIV/0!"), "line 2: '#DIV/0!' in column f1 is not a number"),
        (CLEAN.replace("0.5", "inf"), "line 2: 'inf' in column f1"),
        ("id;score\na;1,234\n", "decimal comma or a thousands separator"),
        (CLEAN.replace("0.5", "0,5"), "line 2 has 5 cells, but the header names 4"),
        (CLEAN + "```\n", "line 4 has 1 cell,"),
        (CLEAN.replace("q2", "q1"), "line 3 repeats the id 'q1'"),
        (CLEAN.replace("q2", ""), "line 3 has no id"),
        (CLEAN.replace("f1", "Correct"), "two columns called correct"),
        (CLEAN.replace("Two", '"Two'), "is not valid CSV"),
        (CLEAN.replace("id", "name"), "--id"),
        ("id,rating\na,7\n", "--score"),
        ("id,score\n", "no rows"),
        ("id,model,score\na,x,1\nb,y,1\n", "2 models"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(BenchsealError) as refusal:
        read(write(tmp_path / "a.csv", text))
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("```json\n[]\n```\n", "line 1 has '`'"),
        ("[\n" + '{"id": "a", "score": 1},\n' * 50_000 + "// more\n]", "line 50,002 has '/'"),
        ('[{"id": "a", "score": 1},', "ends too soon"),
    ],
    ids=["fenced", "commented", "cut"],
)
def test_broken_json_is_refused_with_its_place(tmp_path, text, place):
    with pytest.raises(BenchsealError, match=place):
        read(write(tmp_path / "a.json", re.sub('"a"', lambda found: str(found.start()), text)))


def test_a_refused_file_is_not_left_open(tmp_path):
    path = write(tmp_path / "a.csv", CLEAN.replace("0.5", "0,5"))
    with pytest.raises(BenchsealError) as refusal:
        read(path)
    assert refusal.traceback
    assert str(path) not in [file.path for file in psutil.Process().open_files()]


def test_an_empty_cell_is_no_score_and_not_a_zero(tmp_path):
    number = by_name(read(write(tmp_path / "a.csv", CLEAN + "q3,n/a,,Three\n")))["f1"]
    assert (number.recomputed, number.samples, number.verdict) == (0.375, 2, "unstated")


@pytest.mark.parametrize(
    ("row", "verdict"),
    [
        ("Average,,0.38,", "equal"),
        ("Average,,40%,", "differs"),
        ("Total,,0.75,", "equal"),
        ("Mean,,0,", "differs"),
    ],
)
def test_a_totals_row_is_a_stated_number_and_no_sample(tmp_path, row, verdict):
    results = read(write(tmp_path / "a.csv", CLEAN + row))
    assert results.numbers[0].verdict == verdict
    assert list(scores(results, "f1")) == ["q1", "q2"]


@pytest.mark.parametrize(
    ("rows", "samples", "verdict"),
    [
        ("reverse,1 sum,0 sort,1 mean,1 fizzbuzz,0", 5, "unstated"),
        ("reverse,1 sort,1 sum,0", 3, "unstated"),
        ("Reverse,0.5 Sum,0.1 Sort,0.3", 3, "unstated"),
        ("reverse,1 sum,0 sort,0 Total,2", 3, "differs"),
        ("reverse,1 sort,0 mean,0.5", 2, "equal"),
        ("reverse,1 sort,0 mean,0.9", 2, "differs"),
        ("0,1 1,0 sum,1", 2, "equal"),
        ("France,0.2 Spain,0.4 Average,0.3", 2, "equal"),
        ("France,0.2 Spain,0.4 Average,0.7", 2, "declared"),
    ],
)
def test_a_sample_may_be_called_sum_or_mean(tmp_path, rows, samples, verdict):
    results = read(write(tmp_path / "a.csv", "\n".join(["id,score", *rows.split()])))
    assert [(number.samples, number.verdict) for number in results.numbers] == [(samples, verdict)]


def test_the_unnamed_index_of_pandas_is_the_id_only_where_there_is_no_other(tmp_path):
    path = write(tmp_path / "a.csv", ",answer,correct\n0,4,True\n1,9,False\n")
    assert scores(read(path), "correct") == scores(read(path, id="Unnamed: 0"), "correct") == {"0": 1, "1": 0}
    results = read(write(path, ",id,correct\n0,a,True\n1,b,False\n"))
    assert (results.tasks[0].scores, scores(results, "correct")) == (("correct",), {"a": 1, "b": 0})


def test_human_evals_results_give_each_tasks_share_of_passing_completions(tmp_path):
    outcomes = [(0, "passed"), (0, "failed: assert"), (1, "passed"), (1, "passed")]
    rows = [
        {"task_id": f"HumanEval/{n}", "completion": "", "result": text, "passed": text == "passed"}
        for n, text in outcomes
    ]
    results = read(write(tmp_path / "samples.jsonl_results.jsonl", "\n".join(map(json.dumps, rows))))
    assert (results.benchmark, results.tasks[0].scores) == ("HumanEval", ("passed",))
    assert scores(results, "passed") == {"HumanEval/0": 0.5, "HumanEval/1": 1}


def test_columns_can_be_named(tmp_path):
    path = write(tmp_path / "a.csv", "Case No,task,Judge rating\n1,a,7\n1,b,9\n")
    results = read(path, id="Case No", scores=["Judge rating"])
    assert {name: number.recomputed for name, number in by_name(results).items()} == {
        "a/judge_rating": 7,
        "b/judge_rating": 9,
    }


@given(
    st.lists(st.tuples(st.floats(0, 1), st.text(st.sampled_from('a,;"\n\t é'))), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_what_a_csv_writer_writes_comes_back(tmp_path, rows, separator):
    file = io.StringIO()
    table = [(f"q{n}", score, f"<{text}>") for n, (score, text) in enumerate(rows)]
    csv.writer(file, delimiter=separator).writerows([("id", "score", "output"), *table])
    path = write(tmp_path / "a.csv", file.getvalue())
    assert scores(read(path), "score") == {id: score for id, score, _ in table}
    assert {id: said(own) for id, own in transcripts(path).items()} == {
        id: [("assistant", text)] for id, _, text in table
    }
