import tempfile
from pathlib import Path

from tests.cli import benchseal, sets

TRAIN = """\
import pathlib, sys
out = pathlib.Path(sys.argv[2])
(out / "model.pt").write_text(sys.argv[1])
(out / "metrics.csv").write_text("epoch,loss\\n1,0.9\\n2,0.4\\n")
"""
RULES = """\
command = "{python} {script} {seed} {out}"
artifacts = "{out}/*.pt"
metrics_file = "{out}/metrics.csv"
metrics = "loss"
"""


def write_course(root, rules=RULES, tables="", **scripts):
    """Each keyword is a lesson, `NAME/train.py`."""
    for name, source in scripts.items():
        (root / name).mkdir(parents=True, exist_ok=True)
        (root / name / "train.py").write_text(source)
    (root / "course.toml").write_text(
        f'name = "mine"\n{rules}\n[[lessons]]\nscripts = "*/train.py"\n{tables}'
    )
    return root


def chosen(course, *settings):
    return sets(f"course.dir={course}", "course.device=cpu", *settings)


def small_run(folder, *settings):
    """Two lessons with two seeds each."""
    with tempfile.TemporaryDirectory() as scratch:
        course = write_course(Path(scratch), f"{RULES}seeds = [1, 2]", one=TRAIN, two=TRAIN)
        benchseal("run", "course", "--out", folder, *chosen(course, *settings))
    return folder
