"""Speed as a result."""

import csv
import io
import json

import pytest

from benchseal.analysis.pace import pace_of, speedup
from benchseal.analysis.results import Result, Source, Task, pooled
from benchseal.cli.reading import read_runs
from benchseal.format.run_folder import unit_folder
from tests.analysis.conftest import compared
from tests.cli import benchseal
from tests.forgery import edit_json, rederive
from tests.ipo.small_run import small_run
from tests.model_double import ModelDouble
from tests.runs import copied_run, shared_run


def timed(*times, jobs=1):
    tasks = {str(number): Task("", time_ms=time) for number, time in enumerate(times)}
    return Result(
        Source("run"), *"sss", "complete", "smoke", tasks=tasks, wall_ms=sum(times) // jobs, jobs=jobs
    )


def test_the_ratio_is_paired_so_that_long_and_short_tasks_leave_it_sharp():
    slow, fast = timed(300, 2900, 28_000, 291_000), timed(100, 1000, 10_000, 100_000)
    assert str(speedup(slow, fast)) == "2.9 times faster (2.8 to 3.0)"
    assert str(speedup(fast, slow)) == "2.9 times slower (2.8 to 3.0)"
    assert speedup(slow, fast, ["0"]).ratio == pytest.approx(3)
    assert speedup(slow, timed(0, 0, 0, 0)) is None


def test_times_that_overlapped_are_marked_and_a_part_has_no_start_or_finish():
    assert str(speedup(timed(100), timed(200, jobs=4))) == "2.0 times slower (no interval)*"
    texts = pace_of(timed(2000, 2000, jobs=2)).texts()
    assert (texts["start to finish"], texts["sum of tasks"]) == ("2.0 s with 2 jobs", "4.0 s*")
    assert pace_of(timed(2000, 2000), ["0"]).wall_ms is None


def test_repeats_give_the_time_of_one_run():
    pace = pace_of(pooled([timed(100, 100), timed(300, 300)]))
    assert (pace.wall_ms, pace.time_ms) == (400, 400)


def rescheduled(folder, sittings, jobs):
    """A run of anchors whose tasks took 10 s each. A sitting lists when its tasks started, in seconds."""
    run = copied_run("anchors", folder)
    journal = run / "anchors/journal.jsonl"
    opened, *events, closed = map(json.loads, journal.read_text().splitlines())
    units, lines = (event["unit"] for event in events), []
    for starts in sittings:
        lines.append(opened | {"at": opened["at"] + 1000 * starts[0], "conditions": {"jobs": str(jobs)}})
        for start, unit in zip(starts, units, strict=False):
            at = opened["at"] + 1000 * start
            lines.append(events[0] | {"at": at, "unit": unit})
            record = run / unit_folder("anchors", unit) / "record.json"
            edit_json(record, lambda entry, at=at: entry.update(started=at, duration_ms=10_000))
        lines.append(closed | {"at": at + 10_000})
    journal.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    rederive(run)
    return run


def test_start_to_finish_leaves_out_the_night_and_compare_names_the_jobs(tmp_path):
    count = len(list(shared_run("anchors").glob("anchors/units/*")))
    resumed = rescheduled(tmp_path / "resumed", [[0], range(86_400, 86_400 + 10 * (count - 1), 10)], 1)
    at_once = rescheduled(tmp_path / "at-once", [[0] * count], count)
    comparison = compared(resumed, at_once)
    anchors = comparison["runners"]["anchors"]
    assert anchors["wall_ms"] == {"before": 10_000 * count, "after": 10_000}
    assert anchors["jobs"] == {"before": 1, "after": count}
    assert (anchors["speedup"]["ratio"], anchors["speedup"]["overlapped"]) == (1, True)
    assert comparison["changes"] == [{"factor": "machine", "details": [f"jobs: was 1, is {count}"]}]
    (table,) = json.loads(benchseal("rank", resumed, at_once, "--json").stdout)["tables"]
    assert [(row["wall_ms"], row["jobs"]) for row in table["rows"]] == [(10_000 * count, 1), (10_000, count)]
    assert "The soonest to finish is at-once" in benchseal("rank", resumed, at_once).stdout


def test_the_models_time_is_parted_from_the_tests():
    ((*_, polyglot),) = read_runs([shared_run("polyglot")])
    pace = pace_of(polyglot)
    assert 0 < pace.test_ms < pace.model_ms + pace.test_ms <= pace.time_ms <= pace.wall_ms


@pytest.mark.parametrize("streams", [True, False])
def test_the_first_token_is_given_where_it_was_measured(streams, tmp_path):
    with ModelDouble(lambda body: "No idea.", streams=streams) as double:
        run = small_run(tmp_path / "run", *double.settings)
    (table,) = json.loads(benchseal("rank", run, "--json").stdout)["tables"]
    first_token = table["rows"][0]["first_token_ms"]
    assert (first_token is not None) == streams
    both = {"before": first_token, "after": first_token} if streams else None
    assert compared(run, run)["runners"]["ipo"]["first_token_ms"] == both


def test_mnist_is_exported_with_its_metrics_and_speed():
    rows = list(
        csv.DictReader(io.StringIO(benchseal("export", shared_run("mnist"), "--runner", "mnist").stdout))
    )
    summary = json.loads((shared_run("mnist") / "mnist/summary.json").read_text())
    assert [(row["lesson"], int(row["seed"])) for row in rows] == [
        (run["lesson"], run["seed"]) for run in summary["results"]
    ]
    row, run = rows[0], summary["results"][0]
    assert float(row["recomputed accuracy"]) == run["correct"] / run["tested"]
    assert float(row["images_per_second"]) == pytest.approx(
        1000 * int(row["images"]) / run["duration_ms"], abs=0.1
    )
    assert int(row["images"]) > 0
