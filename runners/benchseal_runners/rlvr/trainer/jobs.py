"""Generate greedily, warm-start with TRL's SFT trainer, and train a round with its GRPO trainer."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
import trl.trainer.utils
from datasets import Dataset
from transformers import TrainerCallback
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from benchseal_runners.model.prefill import left_to_write
from benchseal_runners.rlvr.messages import (
    Generate,
    Generated,
    Order,
    Prompt,
    Reply,
    Report,
    Rewards,
    Sampled,
    Saved,
    Setup,
    Supervise,
    Train,
)
from benchseal_runners.rlvr.trainer.model import BaseModel

_NO_LOSS = -100


def _score_replies_only() -> None:
    """Have TRL compute logits only where there is a loss, as it does on CUDA.

    Elsewhere it scores the prompts too and discards the result, which is most of a step on a CPU.
    """
    vars(trl.trainer.utils)["_use_triton"] = lambda _device: True


class _OnCheckpoint(TrainerCallback):
    def __init__(self, tell: Callable[[Report], None]) -> None:
        self._tell = tell

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # After the last step, the weights are reported instead.
        if state.global_step < state.max_steps:
            self._tell(Saved())


class Jobs:
    def __init__(self, setup: Setup, tell: Callable[[Report], None], hear: Callable[[], Order]) -> None:
        self._setup, self._tell, self._hear = setup, tell, hear
        self._spec, self._training = setup.spec, setup.spec.training
        self._base = BaseModel(setup)
        _score_replies_only()

    def generate(self, job: Generate) -> None:
        model = self._base.load(job.weights).eval().to(self._spec.device)
        replies: dict[int, Reply] = {}
        for places in self._batches(job.prompts):
            replies.update(
                zip(places, self._greedy(model, [job.prompts[place] for place in places]), strict=True)
            )
        self._tell(Generated(tuple(replies[place] for place in range(len(job.prompts)))))

    def _batches(self, prompts: Sequence[Prompt]) -> Iterator[list[int]]:
        """Group prompts of like length, so that little of a batch is padding."""
        order = sorted(
            range(len(prompts)), key=lambda place: (prompts[place].max_tokens, len(prompts[place].text))
        )
        for _, alike in groupby(order, lambda place: prompts[place].max_tokens):
            places, size = list(alike), self._setup.micro_batch
            yield from (places[first : first + size] for first in range(0, len(places), size))

    def _greedy(self, model: Any, prompts: Sequence[Prompt]) -> Iterator[Reply]:
        tokenizer = self._base.tokenizer
        texts = list(map(self._base.rendered, prompts))
        inputs = tokenizer(texts, padding=True, return_token_type_ids=False, return_tensors="pt").to(
            model.device
        )
        with torch.inference_mode():
            rows = model.generate(**inputs, do_sample=False, max_new_tokens=prompts[0].max_tokens)
        ends = model.generation_config.eos_token_id
        for row in rows[:, inputs["input_ids"].shape[1] :].tolist():
            end = next((place for place, token in enumerate(row) if token in ends), None)
            tokens = row if end is None else row[: end + 1]
            text = tokenizer.decode(row[:end], skip_special_tokens=True, clean_up_tokenization_spaces=False)
            yield Reply(text, tuple(tokens), end is not None)

    def _arguments(self, rows: int, **own: Any) -> dict[str, Any]:
        """Give a trainer's options for steps of so many rows, over all processes."""
        share = rows // self._spec.processes
        micro = max(size for size in range(1, min(share, self._setup.micro_batch) + 1) if share % size == 0)
        return {
            "per_device_train_batch_size": micro,
            "gradient_accumulation_steps": share // micro,
            "lr_scheduler_type": "constant",
            "max_grad_norm": 1.0,
            "use_cpu": self._spec.device == "cpu",
            # The model has its own dtype, and an adapter stays in float32.
            "bf16": False,
            "activation_checkpointing": self._setup.activation_checkpointing,
            "ddp_find_unused_parameters": False,
            "dataloader_pin_memory": False,
            "report_to": "none",
            "disable_tqdm": True,
            **own,
        }

    def _finish(self, trainer: Any, out: str) -> None:
        if trainer.is_world_process_zero():
            self._base.save(trainer.accelerator.unwrap_model(trainer.model), Path(out))
        self._tell(Saved())

    def _example(self, prompt: Prompt, reply: str) -> dict[str, list[int]]:
        """Tokenise the prompt alone, as generation does, and take the loss on the rest of the reply."""
        tokenizer, rendered = self._base.tokenizer, self._base.rendered(prompt)
        opening = self._base.opening(prompt)
        rest = (opening + left_to_write(opening, reply)).removeprefix(rendered)
        given = tokenizer(rendered)["input_ids"]
        taught = [*tokenizer(rest, add_special_tokens=False)["input_ids"], tokenizer.eos_token_id]
        return {"input_ids": given + taught, "labels": [_NO_LOSS] * len(given) + taught}

    def supervise(self, job: Supervise) -> None:
        options = self._arguments(
            self._training.prompts,
            output_dir=self._setup.scratch,
            max_steps=self._training.warm_start_steps,
            learning_rate=self._training.warm_start_learning_rate,
            seed=self._spec.seed,
            save_strategy="no",
            max_length=None,
            dataset_kwargs={"skip_prepare_dataset": True},
        )
        trainer = SFTTrainer(
            self._base.load(None, self._spec.seed),
            args=SFTConfig(**options),
            train_dataset=Dataset.from_list([self._example(*example) for example in job.examples]),
            processing_class=self._base.tokenizer,
        )
        trainer.train()
        self._finish(trainer, job.out)

    def _rewards(self, completions: list[str], place: list[int], **_: object) -> list[float | None]:
        self._tell(Sampled(tuple(place), tuple(completions)))
        answer = self._hear()
        assert isinstance(answer, Rewards)
        return list(answer.values)

    def train(self, job: Train) -> None:
        training = self._training
        options = self._arguments(
            training.prompts * training.samples,
            output_dir=job.checkpoints,
            max_steps=training.steps,
            save_steps=training.checkpoint_steps,
            logging_steps=1,
            learning_rate=training.learning_rate,
            seed=job.seed,
            shuffle_dataset=False,
            num_generations=training.samples,
            max_completion_length=self._spec.max_tokens,
            temperature=training.temperature,
            beta=0.0,
            loss_type="dapo",
            # For REINFORCE++, the runner has already scaled them for each kind of task.
            scale_rewards="group" if training.algorithm == "grpo" else "none",
        )
        rows = [
            {"prompt": self._base.rendered(prompt), "place": place}
            for place, prompt in enumerate(job.prompts)
        ]
        trainer = GRPOTrainer(
            self._base.load(job.weights, job.seed),
            reward_funcs=self._rewards,
            args=GRPOConfig(**options),
            train_dataset=Dataset.from_list(rows),
            processing_class=self._base.tokenizer,
            callbacks=[_OnCheckpoint(self._tell)],
        )
        trainer.train(
            str(Path(job.checkpoints, f"checkpoint-{job.resume_after}")) if job.resume_after else None
        )
        self._finish(trainer, job.out)
