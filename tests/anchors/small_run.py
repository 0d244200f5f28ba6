import tempfile
from pathlib import Path

from tests.cli import benchseal, sets


def write_task(tasks, name, command="true", check="true", extra=""):
    (tasks / name).mkdir(parents=True)
    (tasks / name / "task.toml").write_text(f"command = '''{command}'''\ncheck = '''{check}'''\n{extra}\n")
    return tasks / name


def small_run(folder, *settings):
    """Two tasks that pass and one that fails, with one layer."""
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        (tree / "AGENTS.md").write_text("Be brief.\n")
        write_task(tree / "anchors", "write", "echo done | tee answer.txt", "grep done answer.txt")
        write_task(tree / "anchors", "read", "cat AGENTS.md")
        write_task(tree / "anchors", "give-up", "echo no idea", "test -e answer.txt")
        chosen = sets("anchors.dir=anchors", "layers.prompt=AGENTS.md", *settings)
        benchseal("run", "anchors", "--out", folder.absolute(), *chosen, cwd=tree)
    return folder
