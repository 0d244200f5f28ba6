"""CPU seconds of a training step through `benchseal run rlvr`, beside TRL alone with a trivial reward.

Both train the same adapter on the same prompts, of all three kinds, in float32 on one thread. benchseal's
time is that of all its processes: the trainer, grading in the sandbox, the records, and here a checkpoint at
every step. The first step is not timed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil
import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from benchseal.format.files import FolderFiles
from benchseal.format.run_folder import RECORD, unit_folder
from benchseal.protocols.rlvr.curriculum import Curriculum, curriculum_of
from benchseal.protocols.rlvr.records import PREFILL
from benchseal.verifier.summaries import recompute
from benchseal_runners.model.weights import Weights
from tests.cli import BENCHSEAL, sets

TARGET = 1.2


def cpu_seconds(pid: int) -> float:
    """Sum over a process, its descendants, and those that they have waited for."""
    total, top = 0.0, psutil.Process(pid)
    for process in (top, *top.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def through_benchseal(run: Path, settings: list[str], steps: int) -> float:
    command, seen = [*BENCHSEAL, "run", "rlvr", "--out", str(run), *sets(*settings)], []
    with subprocess.Popen(command) as process:
        for step in (1, steps):
            while not (run / unit_folder("rlvr", f"trained/round-1/steps-{step}-{step}") / RECORD).exists():
                if process.poll() is not None:
                    sys.exit("The run stopped.")
                time.sleep(0.05)
            seen.append(cpu_seconds(process.pid))
        process.terminate()
    return (seen[1] - seen[0]) / (steps - 1)


class Clock(TrainerCallback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *_: object, **__: object) -> None:
        self.times.append(time.process_time())


def trl_alone(base: Path, curriculum: Curriculum, scratch: Path) -> float:
    training, tokenizer, clock = curriculum.spec.training, AutoTokenizer.from_pretrained(base), Clock()
    tasks = (task for step in range(training.steps) for task in curriculum.training.batch(1, step + 1))
    chats = [[{"role": "user", "content": task.prompt}] for task in tasks]
    prompts = tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
    options = GRPOConfig(
        output_dir=str(scratch),
        max_steps=training.steps,
        per_device_train_batch_size=training.prompts * training.samples,
        num_generations=training.samples,
        max_completion_length=curriculum.spec.max_tokens,
        learning_rate=training.learning_rate,
        shuffle_dataset=False,
        use_cpu=True,
        bf16=False,
        activation_checkpointing=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    GRPOTrainer(
        AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32),
        reward_funcs=lambda completions, **_: [float(len(text)) for text in completions],
        args=options,
        train_dataset=Dataset.from_list([{"prompt": prompt + PREFILL} for prompt in prompts]),
        processing_class=tokenizer,
        peft_config=LoraConfig(
            task_type="CAUSAL_LM",
            r=training.lora_rank,
            lora_alpha=training.lora_alpha,
            target_modules="all-linear",
        ),
        callbacks=[clock],
    ).train()
    return (clock.times[-1] - clock.times[0]) / (training.steps - 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=2, help="timed steps")
    parser.add_argument("--samples", type=int, default=8, help="rollouts of each of a step's three prompts")
    parser.add_argument("--sandbox", default="auto")
    options = parser.parse_args()
    torch.set_num_threads(1)
    steps = options.steps + 1
    settings = [f"rlvr.model={options.model}", f"rlvr.steps={steps}", f"rlvr.samples={options.samples}"]
    settings += ["rlvr.tasks=easy", "rlvr.prompts=3", "rlvr.prefill=true", "rlvr.max_tokens=12", "jobs=1"]
    settings += [
        "rlvr.eval_tasks=1",
        "rlvr.checkpoint_steps=1",
        "rlvr.device=cpu",
        f"sandbox={options.sandbox}",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        ours = through_benchseal(run := Path(scratch, "run"), settings, steps)
        evidence = recompute(FolderFiles(run), sealed=False).runners["rlvr"].evidence
        baseline = trl_alone(Weights(options.model, None).folder, curriculum_of(evidence), Path(scratch))
    print(f"CPU seconds for a step of {3 * options.samples} rollouts, the mean of {options.steps}")
    print(f"  TRL alone  {baseline:6.1f}")
    print(f"  benchseal  {ours:6.1f}")
    print(f"  ratio      {ours / baseline:6.2f}   target: {TARGET} or less")
    return int(ours > TARGET * baseline)


if __name__ == "__main__":
    sys.exit(main())
