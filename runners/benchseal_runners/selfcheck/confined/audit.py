"""Runs in the sandbox, under Aider's Python: the linter's report on each file, empty if it is clean."""

import json
from pathlib import Path

from aider.linter import Linter
from grep_ast.parsers import PARSERS

reports = []
for task, path, header_as in json.loads(Path("wanted.json").read_bytes()):
    PARSERS[".h"] = header_as or "c"
    root = Path("tasks", task).absolute()
    reports.append(Linter(root=str(root)).lint(str(root / path)) or "")
Path("reports.json").write_text(json.dumps(reports))
