"""CPU seconds to check replies to Polyglot's prompts, beside those to generate them, on one thread.

Both use the same weights in float32 under transformers. As in transformers serve, generation reads each
prompt whole. The prompts are the first requests of a real run against the tests' double.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchseal_runners.authorship.judging import judge
from benchseal_runners.authorship.language_model import LanguageModel
from benchseal_runners.authorship.margins import LIMITS
from benchseal_runners.authorship.replies import read_reply
from benchseal_runners.authorship.weights import find_weights
from benchseal_runners.exercism.corpus import load_corpus
from tests.cli import benchseal, sets
from tests.model_double import ModelDouble
from tests.polyglot.replies import References

TARGET = 5


def first_requests(corpus: str, count: int) -> list[dict]:
    tasks = list(load_corpus(corpus).select(["python"]).values())[:count]
    chosen = (f"polyglot.corpus={corpus}", f"polyglot.tasks={','.join(task.id for task in tasks)}")
    with tempfile.TemporaryDirectory() as scratch, ModelDouble(References(tasks)) as double:
        settings = sets(*chosen, "polyglot.preflight=0", "selfcheck.lint=false", *double.settings)
        benchseal("run", "polyglot", "--out", Path(scratch, "run"), *settings)
        return double.requests


def generate(model, tokenizer, request: dict, tokens: int) -> dict:
    prompt = tokenizer.apply_chat_template(
        request["messages"], add_generation_prompt=True, return_tensors="pt"
    )
    counted = prompt["input_ids"].shape[1]
    written = model.generate(**prompt, max_new_tokens=tokens, do_sample=False)[0, counted:]
    message = {"content": tokenizer.decode(written, skip_special_tokens=True)}
    choice = {"message": message, "finish_reason": "length" if len(written) == tokens else "stop"}
    return {"choices": [choice], "usage": {"prompt_tokens": counted, "completion_tokens": len(written)}}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a folder or an id")
    parser.add_argument("--corpus", default="samples", help="as polyglot.corpus")
    parser.add_argument("--tasks", type=int, default=2)
    parser.add_argument("--max-tokens", type=int, default=512)
    options = parser.parse_args()
    torch.set_num_threads(1)
    requests, folder = first_requests(options.corpus, options.tasks), find_weights(options.weights).folder
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer, checker = AutoTokenizer.from_pretrained(folder), LanguageModel(folder, None, "cpu", "float32")

    began = time.process_time()
    responses = [generate(model, tokenizer, request, options.max_tokens) for request in requests]
    generating = time.process_time() - began
    replies = [read_reply(*map(json.dumps, pair)) for pair in zip(requests, responses, strict=True)]
    began = time.process_time()
    verdicts = {judge(checker, reply, LIMITS[checker.precision]).verdict for reply in replies}
    checking = time.process_time() - began

    read, written = sum(one.prompt_tokens for one in replies), sum(one.reply_tokens for one in replies)
    print(f"CPU seconds for {len(replies)} replies: {read:,} tokens of prompts, {written:,} of replies")
    print(f"  generating  {generating:6.1f}")
    print(f"  checking    {checking:6.1f}   {', '.join(verdicts)}")
    print(f"  ratio       {generating / checking:6.1f}   target: {TARGET}")
    return int(verdicts != {"consistent"} or generating < TARGET * checking)


if __name__ == "__main__":
    sys.exit(main())
