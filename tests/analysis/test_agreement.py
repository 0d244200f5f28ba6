"""`compare`, the gate, `rank`, `history`, `export` and the site agree, on runs of every protocol."""

import csv
import io
import json
import re
import tempfile
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchseal import verify
from benchseal.cli import invoke
from benchseal.protocols import families
from benchseal.signing.keys import PrivateKey
from benchseal_site.build.published import open_bundles
from benchseal_site.build.staging import Staging
from benchseal_site.html.markup import html
from benchseal_site.pages.comparisons import stage_comparisons
from benchseal_site.pages.leaderboards import boards_of, leaderboards
from benchseal_site.pages.shown import comparable
from tests.findings import replay_file, retraction_file
from tests.forgery import OTHER_PUBLIC, PUBLIC, sign
from tests.goldens import stored_runs, write_files
from tests.once import built_once

MOST_FILES = 140
KEYS = ("--key", PUBLIC, "--key", OTHER_PUBLIC)
STRANGER = PrivateKey.from_private_bytes(bytes(range(2, 34)))
FINDINGS = {
    "none": None,
    "agreed": ("--replay", replay_file),
    "stranger": ("--replay", lambda bundle, path: replay_file(bundle, path, "disagreed", key=STRANGER)),
    "refuted": ("--replay", lambda bundle, path: replay_file(bundle, path, "disagreed")),
    "retracted": ("--retraction", retraction_file),
}
FALLEN = ("refuted", "retracted")
UNLIKE = {"unlike", "redefined"}


def command(*arguments):
    """Run a command in this process. Gives its exit code and standard output."""
    with (
        redirect_stdout(io.TextIOWrapper(io.BytesIO(), write_through=True)) as out,
        redirect_stderr(io.StringIO()),
    ):
        code = invoke(list(map(str, arguments)))
    return code, out.buffer.getvalue().decode()


def as_json(*arguments):
    code, out = command(*arguments, "--json")
    return code, json.loads(out or "null")


@pytest.fixture(scope="module")
def stored():
    """The smaller stored runs of every release that did some work, as bundles."""

    def seal(folder):
        for name, files in stored_runs().items():
            # Without its release, a name begins with its family: `v2/ipo-sampled`, `v3/ipo/sampled`.
            own_name = re.sub(r"^v\d(-golden)?[-/]", "", name).replace("/", "--")
            write_files(folder / "runs" / own_name, files)
        for run in (folder / "runs").iterdir():
            is_small = sum(path.is_file() for path in run.rglob("*")) <= MOST_FILES
            # The runs on real digits are stored without their labels.
            if (
                is_small
                and not re.search("planned|skipped|unstarted|nothing-done", run.name)
                and not verify(run).problems
            ):
                sign(run, folder / f"{run.name}.zip")

    return built_once(seal, "stored runs as bundles")


def quiz(folder, name, values, wording):
    rows = "".join(f"q{number},{value},{wording} {number}\n" for number, value in enumerate(values))
    (table := folder / name / "quiz.csv").parent.mkdir()
    table.write_text(f"id,correct,input\n{rows}")
    assert command("import", table, "--out", folder / name / "run", "--model", name)[0] == 0
    return sign(folder / name / "run", folder / f"{name}.zip")


def rows_by_run(ranking):
    """For each bundle's path and each table that has it: the table, its row's index, and its own mean."""
    return {
        (run["path"], table["work_sha256"]): (table, index, mean)
        for table in ranking["tables"]
        for index, row in enumerate(table["rows"])
        for run, mean in zip(row["runs"], row["scores"][0]["repeats"], strict=True)
    }


def check_pair(before, after, table, places, options):
    """Two rows of one table are like work for the gate, with the same scores and the same test."""
    rows = [table["rows"][index] for index in places]
    code, comparison = as_json("compare", *before, "vs", *after, *options, "--fail-on-regression")
    if comparison is None:
        assert len(before) + len(after) > 2, "only whole runs that repeat each other in all suites are pooled"
        return
    main = rows[0]["scores"][0]
    runner = comparison["runners"][rows[0]["runner"]]
    (pair,) = (score for score in (runner, *runner["other_scores"]) if score["score"] == main["name"])
    # IPO's answers are like work whoever wrote the programs, so long as the questions are the same.
    assert {gap["name"] for gap in comparison["not_judged"] if gap["cause"] == "unlike"} <= {"programs"}
    assert pair["shared"] + len(pair["only_before"]) == main["tasks"]
    if not (pair["only_before"] or pair["only_after"]):
        means = [pair[side] / pair["shared"] for side in ("passed_before", "passed_after")]
        assert means == pytest.approx([row["scores"][0]["mean"] for row in rows])
        assert list(pair["unanswered"].values()) == [row["scores"][0]["unanswered"] for row in rows]
    (tested,) = (each for each in table["differences"] if (each["upper"], each["lower"]) == places)
    assert (tested["p_value"], tested["won"], tested["lost"]) == pytest.approx(
        (pair["p_value"], len(pair["lost"]), len(pair["gained"]))
    )
    assert pair["significant"] or not tested["significant"]
    assert code == {"held": 0, "regression": 1, "not-judged": 2}[comparison["verdict"]]
    if tested["significant"] and table["suite"] == "imported":
        assert comparison["verdict"] == "regression"


def check_apart(one, other, options):
    """Two runs that share no table are never judged as if they had done the same work."""
    comparisons = [
        as_json("compare", *pair, *options, "--fail-on-regression")[1]
        for pair in ((one, other), (other, one))
    ]
    causes = {gap["cause"] for comparison in comparisons for gap in comparison["not_judged"]}
    assert causes & {*UNLIKE, "missing"}


def check_history(bundles, fallen, placed, options):
    code, history = as_json("history", *bundles, *options)
    assert (code == 1) == bool(fallen)
    rounds = [source["path"] for source in history["rounds"]] if history else []
    assert not fallen & set(rounds)
    for (path, _), (table, index, mean) in placed.items():
        if path in rounds:
            place, name = rounds.index(path), table["rows"][index]["scores"][0]["name"]
            series = [own for own in history["suites"] if (own["scores"][place] or {}).get("name") == name]
            means = [own["scores"][place]["mean"] for own in series]
            assert pytest.approx(mean) in means or any(own["passed"][place] is None for own in series)


def check_export(bundle, is_fallen, means, options):
    code, text = command("export", bundle, *options)
    if code != 2:
        assert (code, bool(text)) == ((1, False) if is_fallen else (0, True))
    rows = list(csv.DictReader(io.StringIO(text)))
    column = next(
        (
            name
            for name in ("final_pass", "correct", "recomputed accuracy", "passed")
            if rows and name in rows[0]
        ),
        None,
    )
    if column and len(means) == 1:
        cells = [row[column].replace("true", "1").replace("false", "0") for row in rows if row[column]]
        assert sum(map(float, cells)) / len(cells) == pytest.approx(means[0])


def check_site(bundles, finding_files, ranking, folder):
    with ExitStack() as stack:
        runs, _ = open_bundles(stack, bundles, [PUBLIC, OTHER_PUBLIC], finding_files)
        front = str(html(leaderboards(boards_of(runs))))
        staging = Staging(folder / "site")
        stage_comparisons(comparable(runs), staging)
    boards = dict(re.findall(r'(?s)id="best-(\w{12})"(.*?)</section>', front))
    assert boards.keys() == {table["work_sha256"][:12] for table in ranking["tables"]}
    for table in ranking["tables"]:
        work = table["work_sha256"][:12]
        shown = re.findall(r'data-value="([^"]*)" data-column="Score"', boards[work])
        assert list(map(float, shown)) == [row["scores"][0]["mean"] for row in table["rows"]]
        for row in table["rows"] if len(table["rows"]) > 1 else ():
            names = sorted(run["manifest_sha256"][:12] for run in row["runs"])
            (script,) = [
                path
                for name in names
                for path in staging.files.glob(f"compare/{name}{'-all' * (len(names) > 1)}.js")
            ]
            values = json.loads(script.read_text().partition(" = ")[2][:-2])[work]["scores"][0]["values"]
            assert sum(values.values()) / len(values) == pytest.approx(row["scores"][0]["mean"])


def check_all(bundles, standings, folder):
    options, finding_files = list(KEYS), []
    for number, (bundle, standing) in enumerate(zip(bundles, standings, strict=True)):
        if FINDINGS[standing]:
            flag, write = FINDINGS[standing]
            finding_files.append(write(bundle, folder / f"finding-{number}.json"))
            options += (flag, finding_files[-1])
    fallen = {str(bundle) for bundle, standing in zip(bundles, standings, strict=True) if standing in FALLEN}

    code, ranking = as_json("rank", *bundles, *options)
    placed = rows_by_run(ranking)
    assert code == (1 if fallen else 0 if ranking["tables"] else 2)
    assert fallen == {entry["run"]["path"] for entry in ranking["unranked"] if entry["standing"] in FALLEN}
    assert not fallen & {path for path, _ in placed}
    for table in ranking["tables"]:
        for places in combinations(range(len(table["rows"])), 2):
            sides = ([run["path"] for run in table["rows"][index]["runs"]] for index in places)
            check_pair(*sides, table, places, options)
    works = {str(bundle): {work for path, work in placed if path == str(bundle)} for bundle in bundles}
    for one, other in combinations(works, 2):
        if {one, other} & fallen:
            assert command("compare", one, other, *options) == (1, "")
        elif works[one] and works[other] and not works[one] & works[other]:
            check_apart(one, other, options)
    check_history(bundles, fallen, placed, options)
    for bundle in works:
        means = [mean for (path, _), (_, _, mean) in placed.items() if path == bundle]
        check_export(bundle, bundle in fallen, means, options)
    check_site(bundles, finding_files, ranking, folder)


STANDINGS = st.sampled_from(["none"] * 4 + list(FINDINGS))


@pytest.mark.parametrize("family", families())
def test_all_commands_agree_on_stored_runs(stored, family):
    own = sorted(stored.glob(f"{family}*.zip"))

    # An RLVR run takes ten times as long to verify as any other.
    @settings(max_examples=2 if family == "rlvr" else 8, phases=[Phase.generate])
    @given(st.lists(st.sampled_from(own), min_size=2, max_size=4, unique=True), st.data())
    def agree(bundles, data):
        with tempfile.TemporaryDirectory() as folder:
            check_all(bundles, [data.draw(STANDINGS) for _ in bundles], Path(folder))

    agree()


GOOD, BAD = ["1"] * 9 + ["0", "", "0.5"], ["0"] * 9 + ["1", "", "0.5"]
VALUES = st.sampled_from([GOOD, BAD, GOOD[:-2], BAD[:-2]]).flatmap(
    lambda values: st.lists(st.sampled_from(values), min_size=12, max_size=12).filter(any)
)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(VALUES, st.sampled_from(["Ask"] * 5 + ["Other"]), STANDINGS), min_size=2, max_size=4)
)
def test_all_commands_agree_on_any_scores(runs):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bundles = [quiz(folder, f"m{number}", *run[:2]) for number, run in enumerate(runs)]
        check_all(bundles, [standing for *_, standing in runs], folder)
