"""Each of the runners' packages imports only those that architecture.md lists before it."""

import ast
import re

from tests.whole.test_layout import ROOT, imported, modules

TOP = "benchseal_runners"


def stated_order():
    page = (ROOT / "docs/architecture.md").read_text()
    rows = re.search(rf"^runners/{TOP}/.*\n((?:  .*\n)+)", page, re.MULTILINE)[1].splitlines()
    columns = [re.split(" {2,}", row)[1] for row in rows if not row.startswith("   ")]
    return [name.removesuffix("/").removesuffix(".py") for column in columns for name in column.split()]


def upward_imports(module, tree):
    order = stated_order()
    later = order[order.index(module.split(".")[1]) + 1 :]
    return [name for name in imported(tree) if name.startswith(f"{TOP}.") and name.split(".")[1] in later]


def runners_modules():
    return {name: tree for name, tree in modules() if name.startswith(TOP) and name != f"{TOP}.__init__"}


def test_every_package_has_one_place_in_the_order():
    assert sorted(stated_order()) == sorted({name.split(".")[1] for name in runners_modules()})


def test_imports_go_down():
    upward = {name: upward_imports(name, tree) for name, tree in runners_modules().items()}
    assert {name: imports for name, imports in upward.items() if imports} == {}


def test_an_upward_import_is_found_even_inside_a_function():
    tree = ast.parse(f"def late():\n    from {TOP} import sandbox")
    assert upward_imports(f"{TOP}.host.cache", tree) == [f"{TOP}.sandbox"]
    assert upward_imports(f"{TOP}.engine.replay", tree) == []
