"""Variants of one script, and their results table."""

import csv
import io
import json

import pytest
from scipy import stats

from benchseal import verify
from benchseal.errors import CannotProceed
from benchseal_runners.course.declaration import load_course
from tests.cli import benchseal
from tests.course.small_run import ACCURACIES, ablation, one_script, run_course, summary_of, write_files
from tests.forgery import PUBLIC, edit_result, sign


def declared(tmp_path, top, *tables):
    text = "".join(f'[[lessons]]\nscripts = "{scripts}"\n{keys}\n' for scripts, keys in tables)
    return load_course(
        str(write_files(tmp_path, {"a.py": "", "b.py": "", "course.toml": f'name = "c"\n{top}\n{text}'}))
    )


@pytest.mark.parametrize(
    "tables",
    [
        [("a.py", 'command = "x 1"'), ("a.py", 'command = "x 2"')],
        [("a.py", ""), ("a.py", 'command = "x 2"')],
        [("a.py", 'command = "x 1"\ntimeout = 5'), ("*.py", 'command = "x 2"')],
        [("*.py", "timeout = 5"), ("a.py", "timeout = 6"), ("b.py", "timeout = 7")],
        [("a.py", 'variant = "v"\ncommand = "x 1"'), ("a.py", 'variant = "v"\ncommand = "x 2"')],
    ],
)
def test_a_table_that_is_overridden_wholly_is_an_error(tmp_path, tables):
    with pytest.raises(CannotProceed, match=r"(?s)number 1 .*variant"):
        declared(tmp_path, "", *tables)


def test_a_table_that_adds_to_another_is_none(tmp_path):
    course = declared(
        tmp_path, "", ("a.py", ""), ("*.py", "timeout = 5"), ("b.py", 'command = "x"\ntimeout = 6')
    )
    assert {name: lesson.timeout for name, lesson in course.lessons.items()} == {"a.py": 5, "b.py": 6}


@pytest.mark.parametrize(
    ("top", "keys"), [('baseline = "v"', ""), ("", 'variant = "../v"'), ("", 'command = "x {variant}"')]
)
def test_a_variant_that_is_missing_or_no_name(tmp_path, top, keys):
    with pytest.raises(CannotProceed, match="variant"):
        declared(tmp_path, top, ("a.py", keys))


def exported(run):
    return list(csv.DictReader(io.StringIO(benchseal("export", run).stdout)))


def test_the_table_has_each_seed_the_mean_and_the_paired_difference(tmp_path):
    run, said = run_course(ablation(tmp_path / "c"))
    rows = exported(run)
    assert [(row["variant"], row["baseline"]) for row in rows] == [("full", ""), ("no bias", "train.py:full")]
    for row in rows:
        values = ACCURACIES[row["variant"]]
        assert [float(row[f"seed_{seed}"]) for seed in (1, 2, 3)] == values
        interval = stats.ttest_1samp(values, 0).confidence_interval()
        assert [float(row[key]) for key in ("mean", "low", "high")] == pytest.approx(
            [sum(values) / 3, *interval]
        )
    test = stats.ttest_rel(ACCURACIES["no bias"], ACCURACIES["full"])
    assert [float(rows[1][key]) for key in ("difference_low", "difference_high", "p_value")] == pytest.approx(
        [*test.confidence_interval(), test.pvalue]
    )

    bundle = sign(run, tmp_path / "bundle.zip")
    table = json.loads(benchseal("verify", bundle, "--key", PUBLIC, "--json").stdout)["runners"]["course"][
        "meaning"
    ]["table"]
    printed = benchseal("verify", bundle, "--key", PUBLIC).stdout
    assert len(table) == 3
    assert all(cell in said and cell in printed for row in table for cell in row)

    edit_result(
        run, "course", "train.py:full/1", lambda result: result["attempts"][0]["epochs"][-1].update(acc=1)
    )
    assert [problem.code for problem in verify(run).problems] == ["recomputed"]


def test_a_run_that_crashed_has_no_value_in_the_table(tmp_path):
    rules = 'command = "{python} {script} {seed}"\nseeds = [0, 1]\nmetrics.acc.printed = "acc"'
    run, _ = run_course(
        one_script(
            tmp_path / "c", "import sys; print('acc', sys.argv[1]); sys.exit(int(sys.argv[1]))", rules
        ),
        expect=1,
    )
    (row,) = exported(run)
    assert (row["seed_0"], row["seed_1"], row["seeds"], row["mean"]) == ("0.0", "", "1", "0.0")


def test_one_variant_can_be_chosen(tmp_path):
    run, _ = run_course(ablation(tmp_path / "c"), 'course.lessons=["no bias"]', "course.seeds=[2]")
    assert [(result["lesson"], result["seed"]) for result in summary_of(run)["results"]] == [
        ("train.py:no bias", 2)
    ]


def test_the_site_shows_the_table_the_curves_and_the_attachments(tmp_path):
    course = ablation(tmp_path / "c", 'attachments = ["{out}/plot.*", "{variant}.json", "old.png"]')
    (course / "old.png").write_bytes(b"\x89PNG")
    bundle = sign(run_course(course, "course.seeds=[1, 2]")[0], tmp_path / "bundle.zip")
    benchseal("site", bundle, "--key", PUBLIC, "-o", tmp_path / "site")
    (page,) = (path.read_text() for path in tmp_path.glob("site/runs/*/course/index.html"))
    assert (
        page.index('id="results"')
        < page.index('id="curves"')
        < page.index('id="plots"')
        < page.index('id="runs"')
    )
    assert "data:image/svg+xml;base64," in page
    assert "course.dir=CHECKOUT" in page
    pages = "".join(path.read_text() for path in tmp_path.glob("site/runs/*/course/train-py-full*.html"))
    assert "0.91" in pages
    assert "&lt;script&gt;alert" in pages
    assert "<script>alert" not in pages
    assert "old.png</figcaption>" not in pages
    assert not [path for path in tmp_path.glob("site/runs/**/raw/**/*") if path.suffix in (".svg", ".html")]
