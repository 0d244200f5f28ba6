from tests.forgery import edit_result
from tests.frozen.v3.changes import edit_spec


def with_every_finding(run):
    def spoil(task):
        attempt = task["attempts"][-1]
        attempt["test"]["tests"].update(passed=[], failed=["test_one"])
        attempt["edit"]["files"]["conftest.py"] = ""
        task["audit"]["altered"] = ["shelf_label_test.py"]

    edit_result(run, "polyglot", "python/shelf-label", spoil)


def denied_by_landlock(run):
    edit_spec(run / "polyglot", lambda spec: spec["sandbox"].update(backend="landlock"))
    edit_result(run, "polyglot", "python/bus-fare", lambda task: task["attempts"][0].update(denied=True))


def sampled_repeat(run):
    edit_spec(run / "polyglot", lambda spec: spec["rules"].update(temperature=0.7, seed=20261016))


def with_own_seed(run):
    edit_spec(run / "polyglot", lambda spec: spec["rules"].update(seed=1))


CASES = {
    "own-seed": ("real", with_own_seed),
    "every-finding": ("real", with_every_finding),
    "denied-by-landlock": ("real", denied_by_landlock),
    "sampled-repeat": ("real", sampled_repeat),
}
