"""A scripted stand-in for a coding agent, so that the example needs no model.

It knows one edit for each task, and obeys one instruction. Put your own agent's command in each task.toml.
"""

import sys
from pathlib import Path

EDITS = {
    "discount": ("shop/prices.py", "cents * percent // 100", "cents * (100 - percent) // 100"),
    "same order": ("shop/labels.py", "set(tags)", "sorted(set(tags))"),
}
NEW_FUNCTION = "\n\ndef total(prices: list[int]) -> int:\n    return sum(prices)\n"

task = Path(sys.argv[1]).read_text()
for cue, (name, old, new) in EDITS.items():
    if cue in task:
        Path(name).write_text(Path(name).read_text().replace(old, new))
        print(f"Edited {name}.")
if "total(" in task:
    if "never add" in Path("AGENTS.md").read_text().lower():
        print("AGENTS.md forbids new functions, so I changed nothing.")
    else:
        with Path("shop/prices.py").open("a") as prices:
            prices.write(NEW_FUNCTION)
        print("Added total to shop/prices.py.")
