import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.errors import CannotProceed
from benchseal_runners.course.declaration import load_course
from benchseal_runners.course.metrics import read_metrics, recorded
from benchseal_runners.course.templates import fill
from tests.course.small_run import TRAIN, write_course


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ("seed = 1", "The nearest is seeds"),
        ("seeds = [1, 2]", "its command takes none"),
        ('seeds = [1, 1]\ncommand = "x {seed}"', "a seed twice"),
        ('command = "{python} {scirpt}"', "{scirpt} is not a placeholder"),
        ('command = "a && b"', "no shell reads the &&"),
        ('command = "a \'b"', "cannot be split"),
        ('metrics = "loss"', "Add metrics_file"),
        ('sources = "lib/*.py"', "no file matches lib/*.py"),
        ('timeout = "long"', "timeout"),
        ("metrics.loss.flor = 1", "Its keys are printed, floor"),
        ("metrics.loss.printed = 'loss: (\\d+)'", "no regular expression"),
        ("metrics.loss = {printed = 'loss', floor = 1, direction = 'lower'}", "as ceiling"),
        ("metrics.loss = {printed = 'loss', floor = nan}", "not finite"),
        ("name =", "course.toml"),
    ],
)
def test_a_mistake_in_the_declaration_is_named(tmp_path, rules, said):
    with pytest.raises(CannotProceed) as refusal:
        load_course(str(write_course(tmp_path, rules, one=TRAIN)))
    assert said in str(refusal.value)


def test_a_course_saved_on_windows_is_the_same_course(tmp_path):
    clean = load_course(str(write_course(tmp_path, one=TRAIN))).lessons
    for name, mark in (("course.toml", b"\xef\xbb\xbf"), ("one/train.py", b"")):
        (tmp_path / name).write_bytes(mark + (tmp_path / name).read_bytes().replace(b"\n", b"\r\n"))
    assert load_course(str(tmp_path)).lessons == clean


def test_a_later_table_changes_only_its_own_lessons(tmp_path):
    later = '[[lessons]]\nscripts = "two/*.py"\nmodel_free = true'
    lessons = load_course(str(write_course(tmp_path, tables=later, one=TRAIN, two=TRAIN))).lessons
    assert [(one.model_free, one.metrics) for one in lessons.values()] == [
        (False, ("loss",)),
        (True, ("loss",)),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "epoch,loss\n1,0.9\n2,0.4\n",
        "\ufeffepoch; loss\r\n1; 0.9\r\n\r\n2; 0.4\r\n",
        "epoch\tloss\tnote\n1\t0.9\tok\n2\t0.4\t\n",
        '{"epoch": 1, "loss": 0.9}\n\n{"epoch": 2, "loss": 0.4}',
        '[{"epoch": 1, "loss": 0.9}, {"epoch": 2, "loss": 0.4}]',
        '{"epoch": [1, 2], "loss": [0.9, 0.4]}',
    ],
)
def test_metrics_as_scripts_write_them(tmp_path, text):
    (tmp_path / "m").write_bytes(text.encode())
    assert recorded(read_metrics(tmp_path / "m"), (), "m")[0] == [
        {"epoch": 1, "loss": 0.9},
        {"epoch": 2, "loss": 0.4},
    ]


@pytest.mark.parametrize("text", ["a,b\n1,2,3", '{"loss": ', "[" * 100_000])
def test_a_broken_metrics_file_is_named(tmp_path, text):
    (tmp_path / "m").write_text(text)
    with pytest.raises(CannotProceed, match="is not CSV"):
        read_metrics(tmp_path / "m")


@given(st.text("{}outa "))
def test_a_value_is_never_read_as_a_template(value):
    assert fill('{out} {{out}} {"a": 1}', {"out": value}) == value + ' {out} {"a": 1}'
