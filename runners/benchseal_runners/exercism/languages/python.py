"""Python, under pytest."""

from benchseal_runners.exercism.languages.language import CACHE, Language

LANGUAGE = Language(
    name="python",
    command="pytest",
    tools={"python": "python", "pytest": "pytest"},
    seconds=1,
    local_ipc=True,
    tuning={"PYTHONPATH": CACHE, "PYTEST_PLUGINS": "benchseal_inventory"},
)
