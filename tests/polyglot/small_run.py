from benchseal_runners.exercism.corpus import load_corpus
from tests.cli import benchseal, sets
from tests.model_double import ModelDouble
from tests.polyglot.replies import References, whole

SMALL = ("polyglot.corpus=samples", 'polyglot.languages=["python"]', "sandbox=bubblewrap")
WRONG = {"python/bus-fare": whole({"bus_fare.py": "def fare(zones, age):\n    return 200"})}


def small_run(folder, *settings):
    """The two Python samples against a test double: shelf-label passes, and bus-fare fails twice."""
    with ModelDouble(References(load_corpus("samples").select().values(), WRONG), context=32768) as double:
        benchseal("run", "polyglot", "--out", folder, *sets(*SMALL, *double.settings, *settings))
    return folder
