"""Train a small model for a few steps of GRPO on exported IPO tasks.

python examples/train_trl.py out/tasks
"""

import argparse
from pathlib import Path

import torch
from datasets import load_dataset
from trl import GRPOConfig, GRPOTrainer

from benchseal_runners.ipo import reward

LONGEST_PROMPT = 500

# A small model never finds the form by itself, and equal rewards teach it nothing. So it is shown an example.
EXAMPLE = [
    {
        "role": "user",
        "content": "What does `len('ab')` return? Reply in exactly this form:\n"
        "<think>your reasoning</think><answer>the value</answer>",
    },
    {"role": "assistant", "content": "<think>It has two letters.</think><answer>2</answer>"},
]


def is_worth_training_on(row: dict) -> bool:
    marks = row["extra_info"]
    trivial = marks["solved_by_constant"] or marks["solved_by_copy"]
    return not trivial and len(row["prompt"][0]["content"]) <= LONGEST_PROMPT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="the folder that `benchseal export --format parquet` wrote")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--out", default="out/trained")
    options = parser.parse_args()

    files = sorted(map(str, options.tasks.glob("train/*.parquet")))
    if not files:
        parser.error(f"{options.tasks} holds no train/*.parquet")
    tasks = load_dataset("parquet", data_files=files, split="train").filter(is_worth_training_on)
    config = GRPOConfig(
        output_dir=options.out,
        max_steps=options.steps,
        per_device_train_batch_size=4,
        num_generations=4,
        max_completion_length=32,
        temperature=0.7,
        learning_rate=1e-5,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        use_cpu=not torch.cuda.is_available(),
        bf16=False,
    )
    trainer = GRPOTrainer(
        model=options.model,
        reward_funcs=reward,
        args=config,
        train_dataset=tasks.map(lambda row: {"prompt": [*EXAMPLE, *row["prompt"]]}),
    )
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main()
