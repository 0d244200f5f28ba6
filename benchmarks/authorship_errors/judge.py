"""The authorship check's error rates, on the replies that `generate.py` kept, or on those of a Polyglot run.

Each reply is judged as text alone, and with the server's tokens. Then it is forged twice: one operator or
digit is changed, and the task's reference takes its place. A forgery states true token counts.
"""

import argparse
import json
import random
import re
import sys
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from benchseal_runners.authorship.judging import judge
from benchseal_runners.authorship.llama_cpp import precision_of, reached, started
from benchseal_runners.authorship.margins import LIMITS
from benchseal_runners.authorship.replies import read_reply
from benchseal_runners.exercism.corpus import PINNED, load_corpus
from benchseal_runners.ipo.problems import load_problems, problems_file
from tests.polyglot.replies import is_summary, reference_reply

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


def mbpp_replies(path):
    problems = load_problems(problems_file("mbpp")).problems
    for row in map(json.loads, path.read_text().splitlines()):
        reply = read_reply(json.dumps(row["request"]), json.dumps(row["response"]), defaults=row["defaults"])
        yield row["problem"], reply, f"```python\n{problems[row['problem']].reference.strip()}\n```"


def polyglot_replies(run, corpus):
    """The run must have been at temperature 0. Its tasks come in the order of their folders' hashes."""
    tasks = load_corpus(corpus).select()
    for unit in sorted(run.glob("polyglot/units/*"), key=lambda folder: folder.name[-8:]):
        task = tasks[json.loads((unit / "record.json").read_bytes())["id"]]
        for number, row in enumerate(map(json.loads, (unit / "exchanges.jsonl").read_bytes().splitlines())):
            if "choices" in json.loads(row["response"] or "{}") and not is_summary(
                json.loads(row["request"])
            ):
                reply = read_reply(row["request"], row["response"])
                yield f"{task.id} {number + 1}", reply, reference_reply(task)


def cases(model, name, reply, reference):
    text_only = replace(reply, tokens=())
    yield "honest, text alone", text_only
    if reply.tokens:
        yield "honest, with tokens", reply
    changed = with_one_change(reply.answer, name)
    if changed:
        yield "one change", replace(text_only, answer=changed)
    counted = len(model.encode(reference)) + 1
    yield "reference", replace(text_only, answer=reference, ended=True, reply_tokens=counted)


def main(stack: ExitStack) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path, help="a file of generate.py, or a run folder")
    parser.add_argument("weights", type=Path, help="a folder or a GGUF file")
    parser.add_argument("--each", action="store_true", help="print every judgement")
    parser.add_argument("--corpus", default=PINNED, help="as polyglot.corpus")
    parser.add_argument("--most", type=int, help="judge only so many replies")
    parser.add_argument("--server", help="a llama-server with that GGUF file, in place of the pinned one")
    options = parser.parse_args()
    if options.weights.is_dir():
        from benchseal_runners.authorship.language_model import LanguageModel

        model = LanguageModel(options.weights, "cpu", "float32")
    elif options.server:
        model = stack.enter_context(reached(options.server, precision_of([options.weights])))
    else:
        model = stack.enter_context(started([options.weights], 8192))
    # A reply's cases mostly begin with the same tokens.
    steps = lru_cache(64)(model.steps)
    model.steps = lambda tokens, start: list(steps(tuple(tokens), start))
    is_run = options.replies.is_dir()
    replies = polyglot_replies(options.replies, options.corpus) if is_run else mbpp_replies(options.replies)
    judged = defaultdict(list)
    for name, honest, reference in islice(replies, options.most):
        for kind, reply in cases(model, name, honest, reference):
            found = judge(model, reply, LIMITS[model.precision])
            judged[kind].append(found)
            if options.each:
                print(name, kind, found.verdict, found.detail, sep="\t", flush=True)
    print(f"{options.replies.stem}: {model.precision}, {LIMITS[model.precision]}")
    for kind, every in judged.items():
        margins = [margin for found in every for margin in found.margins]
        largest = sorted(max(found.margins, default=0) for found in every)
        print(
            f"  {kind:<20} {len(every)} replies, {len(margins):,} tokens, {sum(map(bool, margins))} with a "
            f"margin, mean {sum(margins) / len(margins):.4f}, a reply's largest {largest[0]:.2f} to "
            f"{largest[-1]:.2f}: {dict(Counter(found.verdict for found in every))}"
        )
    honest = [found for kind, every in judged.items() if kind.startswith("honest") for found in every]
    accused = any(found.verdict == "contradicted" for found in honest)
    return int(accused or any(found.verdict != "contradicted" for found in judged["reference"]))


if __name__ == "__main__":
    with ExitStack() as opened:
        sys.exit(main(opened))
