"""CPU seconds to check replies to Polyglot's prompts, beside those to generate them, on one thread.

Both use the same weights in float32 under transformers. As in transformers serve, generation reads each
prompt whole. The check reads what the prompts share once, as `benchseal authorship` does.

The prompts are Aider's first requests. A reply has as many tokens as its task's reference solution, and the
tasks are those for which that is nearest to the corpus's median. One that the model ends sooner is skipped.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchseal.protocols.polyglot.records import Rules
from benchseal_runners.authorship.judging import judge
from benchseal_runners.authorship.language_model import LanguageModel
from benchseal_runners.authorship.margins import LIMITS
from benchseal_runners.authorship.replies import SealedReply, read_reply
from benchseal_runners.authorship.weights import find_weights
from benchseal_runners.exercism.aider.environment import AiderEnvironment, upstream_prompts
from benchseal_runners.exercism.corpus import Task, load_corpus
from benchseal_runners.polyglot.aider_process import AiderProcess
from benchseal_runners.polyglot.attempts import first_order
from benchseal_runners.sandbox import open_sandbox
from tests.polyglot.replies import reference_reply

TARGET = 5


@dataclass(frozen=True)
class Seconds:
    prompt: float
    total: float


@dataclass(frozen=True)
class Generated:
    task: str
    prompt: list[int]
    reply: SealedReply
    seconds: Seconds


def first_request(aider: AiderProcess, task: Task) -> dict:
    bodies = []
    with aider.chat(task.name) as chat:
        chat.edit(first_order(upstream_prompts(), task), lambda body, _: bodies.append(body), time.monotonic)
    return bodies[0]


def generate(model, tokenizer, task: Task, request: dict, tokens: int) -> Generated:
    inputs = tokenizer.apply_chat_template(
        request["messages"], add_generation_prompt=True, return_tensors="pt"
    )
    prompt, times = inputs["input_ids"][0].tolist(), [time.process_time()]

    def note_time(_ids, logits):
        times.append(time.process_time())
        return logits

    output = model.generate(**inputs, max_new_tokens=tokens, do_sample=False, logits_processor=[note_time])
    written = output[0, len(prompt) :].tolist()
    choice = {
        "message": {"content": tokenizer.decode(written, skip_special_tokens=True)},
        "finish_reason": "stop" if written[-1] == tokenizer.eos_token_id else "length",
    }
    usage = {"prompt_tokens": len(prompt), "completion_tokens": len(written)}
    reply = read_reply(json.dumps(request), json.dumps({"choices": [choice], "usage": usage}))
    return Generated(task.id, prompt, reply, Seconds(times[1] - times[0], times[-1] - times[0]))


def typical_replies(folder: Path, aider: AiderProcess, tasks: Mapping[str, Task]) -> Iterator[Generated]:
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    lengths = {name: len(tokenizer.encode(reference_reply(task))) for name, task in tasks.items()}
    median = statistics.median(lengths.values())
    print(f"The median reference of {len(tasks)} tasks has {median:.0f} tokens.")
    for name in sorted(tasks, key=lambda name: abs(lengths[name] - median)):
        found = generate(model, tokenizer, tasks[name], first_request(aider, tasks[name]), lengths[name])
        counts = f"a prompt of {len(found.prompt):,} tokens, a reply of {found.reply.reply_tokens:,}"
        print(f"  {name}: {counts}{'; skipped' * found.reply.ended}", flush=True)
        if not found.reply.ended:
            yield found


def check(checker: LanguageModel, generated: Generated) -> tuple[str, Seconds]:
    """Read the prompt first, to time it apart. `judge` then finds it in the cache."""
    began = time.process_time()
    checker.steps(generated.prompt, len(generated.prompt) - 1)
    read = time.process_time()
    verdict = judge(checker, generated.reply, LIMITS[checker.precision]).verdict
    return verdict, Seconds(read - began, time.process_time() - began)


def summed(parts: list[Seconds]) -> Seconds:
    return Seconds(sum(part.prompt for part in parts), sum(part.total for part in parts))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a folder or an id")
    parser.add_argument("--corpus", default="aider-polyglot", help="as polyglot.corpus")
    parser.add_argument("--tasks", type=int, default=3)
    parser.add_argument("--sandbox", default="auto")
    options = parser.parse_args()
    torch.set_num_threads(1)
    folder, tasks = find_weights(options.weights).folder, load_corpus(options.corpus).select()
    checker, environment = LanguageModel(folder, "cpu", "float32"), AiderEnvironment()
    environment.install()
    with open_sandbox(options.sandbox) as sandbox, AiderProcess(sandbox, environment, Rules()) as aider:
        # Each reply is checked as soon as it is there, so that a change of load meets both sides.
        replies = islice(typical_replies(folder, aider, tasks), options.tasks)
        rows = [(one, *check(checker, one)) for one in replies]
    if not rows:
        sys.exit("The model ended every reply before the length of its reference.")

    generated, verdicts, checked = zip(*rows, strict=True)
    generating, checking = summed([one.seconds for one in generated]), summed(checked)
    read, written = (
        sum(len(one.prompt) for one in generated),
        sum(one.reply.reply_tokens for one in generated),
    )
    print(f"{len(rows)} replies, {', '.join(sorted(set(verdicts)))}")
    print(f"                  {'all':>8} {'prompts':>8} {'share':>6}")
    print(f"  tokens          {read + written:8,} {read:8,} {read / (read + written):6.0%}")
    for name, side in (("generating, CPU s", generating), ("checking, CPU s", checking)):
        print(f"  {name:<17}{side.total:7.1f} {side.prompt:8.1f} {side.prompt / side.total:6.0%}")
    alone = (generating.total - generating.prompt) / (checking.total - checking.prompt)
    print(
        f"  ratio {generating.total / checking.total:.1f}, target {TARGET}; without the prompts {alone:.1f}"
    )
    return int(set(verdicts) != {"consistent"} or generating.total < TARGET * checking.total)


if __name__ == "__main__":
    sys.exit(main())
