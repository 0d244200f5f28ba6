"""Python, under pytest. The cache holds the bytecode of pytest and the standard library."""

from benchseal_runners.languages.language import CACHE, Language

LANGUAGE = Language(
    name="python",
    command="pytest",
    tools={"python": "python", "pytest": "pytest"},
    seconds=1,
    tuning={
        "PYTHONPYCACHEPREFIX": f"{CACHE}/bytecode",
        "PYTHONPATH": CACHE,
        "PYTEST_PLUGINS": "benchseal_inventory",
    },
)
