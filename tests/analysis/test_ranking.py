"""Grouping, ordering and testing, on results that are made up for the purpose."""

from dataclasses import replace
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.analysis.blocks import Code, TextTable
from benchseal.analysis.ranking.tables import rank
from benchseal.analysis.ranking.wording import ranking_blocks
from benchseal.analysis.results import Result, Source, Task
from benchseal.analysis.scores import paired
from benchseal.analysis.speed import Speed
from benchseal.analysis.statistics import holm
from benchseal.analysis.view import score_of
from benchseal.protocols.shared.model_use import ModelUse
from benchseal.protocols.shared.rates import wilson
from benchseal.verifier.standing import LinkCheck, Standing

_RECORDS = count()
_VERDICTS = {"0": False, "1": True, "?": None}


def entrant(name, values, *, signer="SHA256:me", lower_is_better=False, path=None, **changes):
    """`values` is a text of 0, 1 and ? for verdicts, or a list of numbers."""
    is_verdict = isinstance(values, str)
    by_task = {f"t{task}": _VERDICTS[value] if is_verdict else value for task, value in enumerate(values)}
    score = score_of("score", by_task, {}, is_verdict=is_verdict, lower_is_better=lower_is_better)
    speed = Speed(replies=1, output_tokens=25, request_ms=500)
    made = Result(
        Source(path or f"{name}.zip", name, "untrusted", (signer,)),
        *("quiz", "quiz", "Quiz", "complete", "executed"),
        scores=(score,),
        tasks={task: Task(task, time_ms=500, use=ModelUse(), speed=speed) for task in by_task},
        records_sha256=str(next(_RECORDS)),
        model="m",
    )
    return replace(made, **changes)


def table_of(*entrants):
    (table,) = rank(entrants).tables
    return table


def said(*entrants):
    return "\n".join(block for block in ranking_blocks(rank(entrants)) if isinstance(block, str))


def column(title, *entrants):
    (table,) = (block for block in ranking_blocks(rank(entrants)) if isinstance(block, TextTable))
    return [row[table.header.index(title)] for row in table.rows]


def test_the_best_is_first_and_equal_scores_share_a_place():
    rows = table_of(entrant("c", "0001"), entrant("b", "0110"), entrant("a", "1100")).rows
    assert [(row.name, row.place) for row in rows] == [("a", 1), ("b", 1), ("c", 3)]


def test_a_number_for_which_lower_is_better_is_ranked_and_tested_that_way():
    slow, quick = [5.0, 6.1, 7.0, 8.2], [1.0, 2.0, 3.1, 4.0]
    table = table_of(
        entrant("slow", slow, lower_is_better=True), entrant("quick", quick, lower_is_better=True)
    )
    assert [(row.name, row.beats) for row in table.rows] == [("quick", (1,)), ("slow", ())]
    assert table.rows[0].scores[0].mean == pytest.approx(2.525)


def test_repeats_share_a_row_and_count_for_more_than_one_run_and_less_than_two():
    runs = entrant("q8 #1", "11110000"), entrant("q8 #2", "11101100")
    (row,) = table_of(*runs).rows
    score = row.scores[0]
    assert (row.name, score.repeats, score.unstable) == ("q8", (0.5, 0.625), 3)
    assert wilson(4.5, 8).low < score.interval.low < wilson(9, 16).low
    assert column("score", *runs) == ["4.5/8 (56.2%)"]
    assert column("repeats", *runs) == ["2 runs: 4 to 5, 3 flipped"]


@pytest.mark.parametrize(
    "other",
    [
        entrant("q4", "10"),
        entrant("q8", "10", signer="SHA256:stranger"),
        entrant("q8", "10", settings={"protocol.temperature": 1}),
        entrant("q8", "10", task_settings={"inputs.lessons.gan": "other"}),
    ],
)
def test_another_name_signer_or_setting_is_no_repeat(other):
    assert len(table_of(entrant("q8", "11"), other).rows) == 2


def test_a_copy_is_no_repeat_and_the_sealed_one_is_kept():
    sealed = entrant("a", "10")
    folder = replace(sealed, source=Source("run", "a"))
    for copies in ((sealed, folder), (folder, sealed, sealed)):
        assert [row.runs for row in table_of(*copies).rows] == [(sealed.source,)]


def test_a_row_is_checked_only_if_each_of_its_repeats_is():
    checked = entrant("a", "10", standing=Standing("checked", (LinkCheck("authorship", 2, "trusted", 2, 2),)))
    assert column("model", checked) == ["m, checked"]
    assert column("model", checked, entrant("a", "10")) == ["m, declared"]


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("11111", "00000", "Too few tasks to tell"),
        ("111111", "000000", "a is significantly better than b (p = 0.031)."),
        ("111111", "000001", "a has the best score, but its lead over b is not significant (p = 0.062)."),
        ("111000", "000111", "a and b tie"),
    ],
)
def test_the_verdict_says_only_what_the_tasks_bear_out(first, second, verdict):
    assert verdict in said(entrant("a", first), entrant("b", second))


def test_more_pairs_need_stronger_evidence():
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])
    runs = [entrant("a", "1" * 12), entrant("b", "1" * 6 + "0" * 6), entrant("c", "0" * 12)]
    assert column("beats", *runs) == ["3", "", ""]
    assert column("beats", *runs[:2]) == ["2", ""]
    assert "a and b differ significantly on their own (p = 0.031, as in compare)" in said(*runs)
    assert "on their own" not in said(*runs[:2])


def test_a_score_over_a_quarter_of_the_tasks_is_no_plain_100_percent_and_earns_no_place():
    runs = entrant("few", "11??????"), entrant("all", "11111100")
    assert column("score", *runs) == ["6/8 (75.0%)", "2/2 (100.0%), 6 more unscored"]


def test_one_run_with_fractions_shares_the_table_of_verdicts():
    assert column("score", entrant("a", "11"), entrant("b", [0.5, 0.0])) == ["2/2 (100.0%)", "mean 0.25"]


def test_timings_are_marked_when_tasks_ran_at_once():
    runs = entrant("a", "11"), entrant("b", "10", jobs=8)
    assert column("sum of tasks", *runs) == ["1.0 s", "1.0 s*"]
    assert column("end-to-end tok/s", *runs) == ["50.0", "50.0*"]
    assert "not comparable" in said(*runs)
    assert "not comparable" not in said(runs[0])


def test_of_a_long_setting_only_the_words_that_differ_are_shown():
    command = "llama-server --model weights.gguf --threads {} --port 80"
    runs = [entrant(str(n), "1", settings={"model.model.command": command.format(n)}) for n in (2, 16)]
    assert column("what differs", *runs) == ["model.command=... 16 ...", "model.command=... 2 ..."]


def test_names_that_could_be_taken_for_two_are_quoted():
    assert '"H100" and "H100, 16 jobs" tie' in said(
        entrant("H100", "1" * 6), entrant("H100, 16 jobs", "1" * 6)
    )


def test_a_post_names_no_folder_of_the_publishers_and_quotes_its_commands():
    runs = entrant(None, "1", path="/home/ann/a b.zip"), entrant(None, "0", path="/home/ann/-c.zip")
    blocks = list(ranking_blocks(rank(runs), to_post=True))
    assert "ann" not in str(blocks).replace("cannot", "")
    assert [block.text.splitlines() for block in blocks if isinstance(block, Code)] == [
        [
            "benchseal verify 'a b.zip' --key SHA256:me",
            "benchseal verify ./-c.zip --key SHA256:me",
            "benchseal rank 'a b.zip' ./-c.zip --key SHA256:me",
        ]
    ]


VERDICTS = st.text("01", min_size=9, max_size=9)


@given(VERDICTS, VERDICTS)
def test_two_single_runs_get_the_p_of_compare(first, second):
    one, other = entrant("a", first), entrant("b", second)
    expected = paired(one.main, other.main).p_value
    assert table_of(one, other).differences[0].adjusted_p_value == expected


@given(st.lists(st.tuples(st.sampled_from("abcd"), VERDICTS), min_size=1, max_size=8), st.randoms())
def test_the_order_of_the_runs_changes_no_place_and_no_finding(results, random):
    def outcome(entrants):
        table = table_of(*entrants)
        return [(row.name, row.place, row.beats, row.scores[0].mean) for row in table.rows], table.differences

    entrants = [entrant(*result) for result in results]
    rows, differences = outcome(entrants)
    assert (rows, differences) == outcome(random.sample(entrants, len(entrants)))
    assert all(rows[one.upper][3] > rows[one.lower][3] for one in differences if one.significant)
