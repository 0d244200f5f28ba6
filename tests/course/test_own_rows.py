"""A value counts only if this run wrote it, and wrote it last."""

import pytest

from tests.course.small_run import one_script, run_course, summary_of

OLD = "epoch,acc\n0,0.8\n1,0.97\n"
READ = "old = open('m.csv').read()\n"


def last_value(tmp_path, source, glob, expected, **files):
    course = one_script(tmp_path / "c", source, f'metrics_file = "{glob}"\nmetrics = "acc"', **files)
    run, said = run_course(course, expect=1 if expected is None else 0)
    assert summary_of(run)["results"][0]["metrics"].get("acc") == expected
    return said


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("open('m.csv', 'a').write('epoch,acc\\n')", None),
        (READ + "open('m.csv', 'w').write(old)", None),
        (READ + "open('m.csv', 'w').write('epoch,acc\\n0,0.8\\n')", None),
        (READ + "open('m.csv', 'w').write('epoch,acc,lr\\n0,0.8000000001,1\\n1,0.97,1\\n')", None),
        (READ + "open('m.csv', 'w').write('epoch,acc\\n2,0.1\\n1,0.97\\n')", None),
        ("import shutil; shutil.copy('m.csv', 'm.csv.1')", None),
        ("import os; os.rename('m.csv', 'm.csv.1'); open('m.csv', 'w').write('epoch,acc\\n0,0.1\\n')", 0.1),
        ("open('m.csv', 'a').write('0,0.8\\n1,0.97\\n')", 0.97),
        (READ + "open('m.csv', 'w').write('epoch,acc\\n0,0.8\\n1,0.5\\n')", 0.5),
        # A deterministic script writes what it wrote before.
        (f"open('m.csv', 'w').write({OLD!r})", 0.97),
        (f"import os; open('t', 'w').write({OLD!r}); os.replace('t', 'm.csv')", 0.97),
        (f"import os; os.remove('m.csv'); open('m.csv', 'a').write({OLD!r})", 0.97),
    ],
)
def test_rows_that_an_earlier_run_left(tmp_path, source, expected):
    said = last_value(tmp_path, source, "m.csv*", expected, m_csv=OLD)
    assert ("an earlier run" in said) == (expected is None)


@pytest.mark.parametrize(("update", "expected"), [("loss=0.3", None), ("acc=0.5", 0.5)])
def test_an_object_that_is_updated(tmp_path, update, expected):
    source = (
        f"import json\nold = json.load(open('m.json'))\njson.dump(dict(old, {update}), open('m.json', 'w'))"
    )
    last_value(tmp_path, source, "m.json", expected, m_json='{"acc": 0.97, "loss": 0.1}')


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"step-500": 0.95, "step-1000": 0.6, "step-1500": 0.1}, 0.1),
        ({"step-1500": 0.1, "step-500": 0.95}, None),
        ({"train": 0.95, "val": 0.1}, None),
        ({"rank0": 0.1, "rank1": 0.95}, None),
        ({"all": 0.5, "eval": 0.5}, 0.5),
    ],
)
def test_several_files_hold_the_metric(tmp_path, written, expected):
    source = f"""import json, os, pathlib
for second, (name, acc) in enumerate({written}.items()):
    pathlib.Path(name + '.json').write_text(json.dumps({{'acc': acc}}))
    os.utime(name + '.json', (second, second))
"""
    said = last_value(tmp_path, source, "*.json", expected)
    assert ("both hold it" in said) == (expected is None)


def test_workers_that_print_at_once_print_whole_lines(tmp_path):
    source = """import multiprocessing
context = multiprocessing.get_context('fork')
barrier = context.Barrier(2)
class Pause:
    def __str__(self):
        barrier.wait()
        return ''
workers = [context.Process(target=print, args=('acc', 0.5, Pause())) for _ in range(2)]
for worker in workers: worker.start()
"""
    run, _ = run_course(one_script(tmp_path / "c", source, 'metrics.acc.printed = "acc"'))
    assert next(run.glob("course/units/*/train.log")).read_text() == "acc 0.5 \n" * 2
