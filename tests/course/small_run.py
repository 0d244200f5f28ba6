import json
import subprocess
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


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def one_script(root, source, rules="", **files):
    """A course of `t.py`. In a keyword, an underscore stands for the dot of a file's name."""
    files = {name.replace("_", "."): text for name, text in files.items()}
    declaration = f'name = "c"\n{rules}\n[[lessons]]\nscripts = "t.py"\n'
    return write_files(root, {"t.py": source, "course.toml": declaration, **files})


ACCURACIES = {"full": [0.91, 0.93, 0.9], "no bias": [0.85, 0.86, 0.87]}
ABLATION = """\
import json, os, pathlib, sys
seed, out = int(sys.argv[2]), pathlib.Path(sys.argv[3])
acc = json.load(open(sys.argv[1]))[seed - 1] + float(os.environ.get("SHIFT", 0))
(out / "m.csv").write_text(f"epoch,acc\\n1,{acc / 2}\\n2,{acc}\\n")
(out / "plot.svg").write_text("<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>")
(out / "plot.html").write_text("<script>alert(1)</script>")
"""


def ablation(root, rules=""):
    """One script under two configs, of which the second is the baseline. `SHIFT` moves its results."""
    declaration = f"""\
name = "ablation"
baseline = "full"
command = "{{python}} {{script}} {{variant}}.json {{seed}} {{out}}"
seeds = [1, 2, 3]
metrics_file = "{{out}}/m.csv"
metrics.acc.floor = 0.5
{rules}
"""
    for variant in reversed(ACCURACIES):
        declaration += f'[[lessons]]\nscripts = "train.py"\nvariant = "{variant}"\n'
    configs = {f"{variant}.json": json.dumps(values) for variant, values in ACCURACIES.items()}
    return write_files(root, {"train.py": ABLATION, "course.toml": declaration, **configs})


def commit(root):
    """Commit all of a folder, and return the commit's id."""
    git = ["git", "-C", root, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Add"]):
        subprocess.run([*git, *step], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def run_course(course, *settings, out=None, resume=False, **options):
    """Run a course into the folder `run` beside it. Return that folder, and what the run said."""
    run = out or course.parent / "run"
    line = ("run", "course", "--out", run, *chosen(course, *settings), *["--resume"] * resume)
    return run, benchseal(*line, **options).stderr


def summary_of(run):
    return json.loads((run / "course/summary.json").read_bytes())


def records_of(run):
    return [json.loads(path.read_bytes()) for path in sorted(run.glob("course/units/*/record.json"))]


def chosen(course, *settings):
    return sets(f"course.dir={course}", "course.device=cpu", *settings)


def small_run(folder, *settings):
    """Two lessons with two seeds each."""
    with tempfile.TemporaryDirectory() as scratch:
        course = write_course(Path(scratch), f"{RULES}seeds = [1, 2]", one=TRAIN, two=TRAIN)
        benchseal("run", "course", "--out", folder, *chosen(course, *settings))
    return folder
