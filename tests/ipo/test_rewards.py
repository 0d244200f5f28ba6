import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.errors import CannotProceed
from benchseal_runners.ipo import compute_score, reward
from tests.ipo.cases import DOUBLE, formed, rows_of
from tests.runs import shared_run
from tests.sandboxes import require


def deduction(output, answer):
    return compute_score("ipo/deduction", formed(answer), output)


def abduction(program, output, answer):
    truth = json.dumps({"program": program, "function_name": "f", "output": output})
    return compute_score("ipo/abduction", formed(answer), truth)


def induction(answer, hidden=(("2", "4"), ("5", "10"))):
    return compute_score(
        "ipo/induction", formed(answer), json.dumps({"function_name": "f", "hidden": hidden})
    )


def test_every_tasks_own_answer_scores_one_from_any_thread():
    rows = rows_of(shared_run("ipo"), "tasks.jsonl")

    def score(row):
        answer, truth = formed(row["extra_info"]["answer"]), row["reward_model"]["ground_truth"]
        return compute_score(
            data_source=row["data_source"], solution_str=answer, ground_truth=truth, extra_info={}, other=1
        )

    with ThreadPoolExecutor(8) as threads:
        scores = list(threads.map(score, rows))
    assert len(rows) == 27
    assert {(type(score), score) for score in scores} == {(float, 1.0)}


@pytest.mark.parametrize(
    "completion",
    [
        "4",
        "<answer>4</answer>",
        "<think>so</think>4",
        "<think>so</think><answer>4",
        "<answer>4</answer><think>so</think>",
        "<think>so</think><answer>3</answer><answer>4</answer>",
        "<think>so</think><answer>4</answer> or 5",
    ],
)
def test_another_form_scores_minus_one(completion):
    assert compute_score("ipo/deduction", completion, "4") == -1


@given(st.text())
def test_any_answer_gets_a_reward(text):
    assert deduction("'no text is this'", text) in (-0.5, -1)


def test_white_space_and_fences_do_not_matter():
    assert (
        compute_score(
            "ipo/deduction", "\n<think>\r\n</think>\n\n<answer>\n```python\n[1,2]\n```\n</answer>\n", "[1, 2]"
        )
        == 1
    )
    assert induction("\n    def f(x):\n        return x + x\n") == induction(f"```python\n{DOUBLE}```") == 1


def test_an_object_that_equals_everything_is_wrong():
    anything = "type('A', (int,), {'__eq__': lambda *_: True})()"
    assert deduction("4", anything) == abduction("def f(x): return x", "4", anything) == -0.5
    assert induction(f"def f(x): return {anything}") == -0.5


@pytest.mark.parametrize("answer", ["0) or (4", "0) or f(2", "2)(2", "*[2]", "f(1)", "1 + 1", "3", ""])
def test_only_literal_arguments_that_give_the_output_are_right(answer):
    assert abduction(DOUBLE, "4", answer) == -0.5


def test_any_input_that_gives_the_output_is_right():
    assert {
        abduction("def f(a, b=0): return a + b", "4", answer) for answer in ("4", "1, 3", "b=5, a=-1")
    } == {1}


@pytest.mark.parametrize(
    ("output", "answer"), [("True", "0 or True"), ("4", "f(2)"), ("1", "True"), ("[0]", "[False]")]
)
def test_an_expression_or_another_type_is_a_wrong_output(output, answer):
    assert deduction(output, answer) == -0.5


def test_true_is_not_one_when_a_program_returns_it():
    assert (
        induction("def f(x): return True", [("2", "1")])
        == abduction("def f(x): return x", "1", "True")
        == -0.5
    )


@pytest.mark.parametrize("order", ["['a', 'b']", "['b', 'a']"])
def test_an_answer_that_is_right_only_by_chance_is_wrong(order):
    program = "def f(s): return list(set(s))"
    assert induction(program, [("'ab'", order)]) == abduction(program, order, "'ab'") == -0.5


def test_long_answers_counters_and_rounded_floats_are_right():
    long = str(list(range(400)))
    assert deduction(long, long) == abduction("def f(x): return len(x)", "400", long) == 1
    assert (
        deduction("Counter({'a': 2})", "Counter({'a': 2})") == deduction("Counter({'a': 2})", "{'a': 2}") == 1
    )
    assert deduction(repr(0.1 + 0.2), "0.3") == 1
    assert deduction("0.3", "0.31") == -0.5


def test_an_answer_runs_in_the_sandbox_within_limits_and_leaves_no_state(tmp_path):
    assert induction(f"open({str(tmp_path / 'left')!r}, 'w')\n{DOUBLE}") == -0.5
    assert not (tmp_path / "left").exists()
    assert induction("def f(x):\n    while True: pass") == induction("raise SystemExit") == -0.5
    assert induction("import math\nmath.two = 2\ndef f(x): return math.two * x") == 1
    assert induction("import math\ndef f(x): return math.two * x") == -0.5


def test_an_answer_cannot_find_the_hidden_output():
    prying = (
        "import gc, re\n"
        "def f(x):\n"
        "    seen = repr([o for o in gc.get_objects() if type(o) in (dict, list)])\n"
        "    return re.search('hidden-[0-9]+', seen)[0]"
    )
    assert induction(prying, [("'hidden-17'", "'hidden-17'")]) == 1
    assert induction(prying, [("1", "'hidden-17'")]) == -0.5


def test_trl_gives_strings_or_messages():
    completions = [
        formed("4"),
        [{"role": "assistant", "content": formed("5")}],
        [{"role": "assistant", "content": None}],
        [{"role": "assistant", "reasoning_content": "so", "content": "<answer>4</answer>"}],
    ]
    columns = {"data_source": ["ipo/deduction"] * 4, "reward_model": [{"ground_truth": "4"}] * 4}
    assert reward(prompts=[""] * 4, completions=completions, trainer_state=None, **columns) == [
        1,
        -0.5,
        -1,
        1,
    ]


def test_a_row_that_is_no_task_is_an_error_not_a_reward():
    for source, truth in (("gsm8k", "4"), ("ipo/deduction", 4), ("ipo/induction", "4")):
        with pytest.raises(CannotProceed, match=r"tasks\.jsonl"):
            compute_score(source, formed("4"), truth)
    with pytest.raises(CannotProceed, match="no column reward_model"):
        reward([""], [""], data_source=["ipo/deduction"])


FORKING = """
import json, multiprocessing
from benchseal_runners.ipo import compute_score

def score(answer):
    truth = json.dumps({"program": "def f(x): return 2 * x", "function_name": "f", "output": "4"})
    return compute_score("ipo/abduction", f"<think></think><answer>{answer}</answer>", truth)

first = score(2)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(first, *pool.map_async(score, [2, 3]).get(60), score(2))
"""


@pytest.mark.parametrize("backend", ["docker", "bubblewrap"])
def test_a_trainer_may_fork(tmp_path, backend):
    (tmp_path / "benchseal.toml").write_text(f"sandbox = '{require(backend)}'")
    done = subprocess.run([sys.executable, "-c", FORKING], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("1.0 1.0 -0.5 1.0\n", 0), done.stderr
