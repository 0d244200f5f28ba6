"""The authorship check's error rates, on the replies that `generate.py` kept of one server.

Each reply is judged as text alone, and with the server's tokens. Then it is forged twice: one operator or
digit is changed, and MBPP's reference takes its place. A forgery states true token counts.
"""

import argparse
import json
import random
import re
import sys
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from benchseal_runners.authorship.judging import judge
from benchseal_runners.authorship.llama_cpp import started
from benchseal_runners.authorship.margins import LIMITS
from benchseal_runners.authorship.replies import read_reply
from benchseal_runners.ipo.problems import load_problems, problems_file

OPERATORS = {"+": "-", "-": "+", "*": "+", "/": "*", "//": "*", "%": "//", "==": "!=", "!=": "=="}
OPERATORS |= {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "+=": "-=", "-=": "+="}
CHANGES = OPERATORS | {str(digit): str((digit + 1) % 10) for digit in range(10)}
CHANGEABLE = re.compile(rf"(?<= )(?:{'|'.join(map(re.escape, OPERATORS))})(?= )|[0-9]")


def with_one_change(text: str, seed: str) -> str | None:
    """Change an operator or a digit at random: in the first block of code, if that has one."""
    every = list(CHANGEABLE.finditer(text))
    in_code = [found for found in every if text.count("```", 0, found.start()) == 1]
    if not every:
        return None
    found = random.Random(seed).choice(in_code or every)
    return text[: found.start()] + CHANGES[found[0]] + text[found.end() :]


def cases(model, row, reference):
    reply = read_reply(json.dumps(row["request"]), json.dumps(row["response"]))
    text_only = replace(reply, tokens=())
    yield "honest, text alone", text_only
    if reply.tokens:
        yield "honest, with tokens", reply
    changed = with_one_change(reply.answer, row["problem"])
    if changed:
        yield "one change", replace(text_only, answer=changed)
    block = f"```python\n{reference.strip()}\n```"
    yield "reference", replace(text_only, answer=block, ended=True, reply_tokens=len(model.encode(block)) + 1)


def main(stack: ExitStack) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path)
    parser.add_argument("weights", type=Path, help="a folder or a GGUF file")
    parser.add_argument("--each", action="store_true", help="print every judgement")
    options = parser.parse_args()
    if options.weights.is_dir():
        from benchseal_runners.authorship.language_model import LanguageModel

        model = LanguageModel(options.weights, "cpu", "float32")
    else:
        model = stack.enter_context(started([options.weights], 4096))
    problems = load_problems(problems_file("mbpp")).problems
    judged = defaultdict(list)
    for line in options.replies.read_text().splitlines():
        row = json.loads(line)
        for kind, reply in cases(model, row, problems[row["problem"]].reference):
            found = judge(model, reply, LIMITS[model.precision])
            judged[kind].append(found)
            if options.each:
                print(row["problem"], kind, found.verdict, found.detail, sep="\t", flush=True)
    print(f"{options.replies.stem}: {model.precision}, {LIMITS[model.precision]}")
    for kind, every in judged.items():
        margins = [margin for found in every for margin in found.margins]
        largest = sorted(max(found.margins, default=0) for found in every)
        print(
            f"  {kind:<20} {len(every)} replies, {len(margins):,} tokens, {sum(map(bool, margins))} not the "
            f"top, mean margin {sum(margins) / len(margins):.4f}, a reply's largest {largest[0]:.2f} to "
            f"{largest[-1]:.2f}: {dict(Counter(found.verdict for found in every))}"
        )
    honest = [found for kind, every in judged.items() if kind.startswith("honest") for found in every]
    accused = any(found.verdict == "contradicted" for found in honest)
    return int(accused or any(found.verdict != "contradicted" for found in judged["reference"]))


if __name__ == "__main__":
    with ExitStack() as opened:
        sys.exit(main(opened))
