"""Reinforcement learning with verifiable rewards."""

from typing import Annotated, Literal

import msgspec

from benchseal.protocols.ipo.records import KINDS, TaskKind
from benchseal.protocols.rlvr.records import MAX_EVAL_TASKS, Algorithm
from benchseal_runners.api import RunnerKind
from benchseal_runners.settings.section import Section, about

_Limit = Annotated[int, msgspec.Meta(ge=1, le=10**6)]
_SMOKE = "Setting it makes the claim `smoke`."


class RlvrSettings(Section, frozen=True):
    may_change = (
        "model",
        "revision",
        "test_time",
        "second_suite",
        "device",
        "processes",
        "dtype",
        "micro_batch",
        "activation_checkpointing",
    )

    model: Annotated[
        str | None,
        about(
            "The Hugging Face id or folder of the model to train. With it, `all` runs RLVR too."
            " Without it, `run rlvr` trains `model.serve`."
        ),
    ] = None
    revision: Annotated[str | None, about("The commit, tag or branch of `rlvr.model`.")] = None
    tasks: Annotated[
        Literal["ipo", "easy"],
        about("The tasks of the run's IPO pipeline, or the built-in positive control."),
    ] = "ipo"
    test_time: Annotated[
        tuple[int | str, ...] | None,
        about("Problems for test-time training, such as `Mbpp/2` or `2`. Without any, tasks are held out."),
    ] = None
    kinds: Annotated[
        tuple[TaskKind, ...],
        about("The kinds of task. Leaving one out makes the claim `smoke`.", min_length=1),
    ] = KINDS
    max_prompt_characters: Annotated[_Limit | None, about(f"Leave out longer tasks. {_SMOKE}")] = None
    max_answer_characters: Annotated[
        _Limit | None, about(f"Leave out tasks whose known answer is longer. {_SMOKE}")
    ] = None
    held_out_percent: Annotated[
        int, about("The share of problems that are never trained on. 10 is IPO's `test` split.", ge=1, le=90)
    ] = 10
    eval_tasks: Annotated[
        int, about("The most tasks that an evaluation takes from each suite.", ge=1, le=MAX_EVAL_TASKS)
    ] = 300
    second_suite: Annotated[
        str | None,
        about(
            "A JSON Lines file of `question` and `answer`, which shows forgetting. By default a built-in one."
        ),
    ] = None
    algorithm: Annotated[Algorithm, about("How rewards become advantages.")] = "grpo"
    rewards: Annotated[
        Literal["true", "shuffled"],
        about(
            "`shuffled` gives both arms shuffled rewards, to check the verdict. The claim is then `smoke`."
        ),
    ] = "true"
    rounds: Annotated[int, about("Rounds of training, each followed by an evaluation.", ge=1, le=100)] = 3
    steps: Annotated[int, about("Optimiser steps in a round.", ge=1, le=10_000)] = 50
    checkpoint_steps: Annotated[int, about("Steps between two checkpoints.", ge=1, le=10_000)] = 10
    prompts: Annotated[int, about("Tasks in a step, over all processes.", ge=1, le=1024)] = 24
    samples: Annotated[int, about("Rollouts of each task.", ge=2, le=256)] = 8
    max_tokens: Annotated[int, about("The longest reply to a task.", ge=1, le=10**5)] = 512
    program_tokens: Annotated[
        int, about("The longest reply that holds a program, in test-time training.", ge=1, le=10**5)
    ] = 512
    prefill: Annotated[
        bool, about("Begin each reply with `<think></think><answer>`, so that the model only answers.")
    ] = False
    temperature: Annotated[float, about("For rollouts. Evaluation is greedy.", gt=0, le=10)] = 1.0
    learning_rate: Annotated[float, about("AdamW's constant rate in the rounds.", gt=0, le=1)] = 2e-5
    warm_start_steps: Annotated[
        int, about("Supervised steps on the reply's format, before the rounds.", ge=0, le=10_000)
    ] = 0
    warm_start_learning_rate: Annotated[float, about("The rate of those steps.", gt=0, le=1)] = 5e-4
    lora_rank: Annotated[int, about("The adapter's rank. 0 trains all weights.", ge=0, le=1024)] = 16
    lora_alpha: Annotated[int, about("The adapter is scaled by this over its rank.", ge=1, le=10**4)] = 32
    lora_modules: Annotated[
        tuple[str, ...], about("The layers to adapt, such as `q_proj`. By default every linear one.")
    ] = ()
    seed: Annotated[int, about("Sets the tasks' order, the sampling and the shuffles.", ge=0, lt=2**31)] = 0
    device: Annotated[
        Literal["auto", "cpu", "cuda"], about("`auto` is CUDA on a machine that has an NVIDIA GPU.")
    ] = "auto"
    processes: Annotated[
        Annotated[int, msgspec.Meta(ge=1, le=64)] | None,
        about("Processes that share each step. By default one for each GPU, or one on the CPU."),
    ] = None
    dtype: Annotated[
        Literal["auto", "float32", "bfloat16"],
        about("Of the base model. `auto` is bfloat16 under LoRA on CUDA, and otherwise float32."),
    ] = "auto"
    micro_batch: Annotated[
        int, about("The most rollouts in a forward pass. Lower it if memory runs out.", ge=1, le=10**5)
    ] = 32
    activation_checkpointing: Annotated[bool, about("Trade time for memory in the backward pass.")] = False


KIND = RunnerKind(
    RlvrSettings,
    "benchseal_runners.rlvr.runner:RlvrRunner",
    replayer="benchseal_runners.rlvr.replay:replayer",
    own_replies="benchseal_runners.rlvr.authorship:own_replies",
    extra="rlvr",
    order=45,
    in_all=lambda settings: settings.of(RlvrSettings).model is not None,
    needs=lambda _settings, _only_to_prepare: {"rlvr"},
    quick={
        "tasks": "easy",
        "kinds": ["deduction"],
        "eval_tasks": 12,
        "rounds": 1,
        "steps": 3,
        "prompts": 2,
        "max_tokens": 12,
        "prefill": True,
        "learning_rate": 1e-4,
        "warm_start_steps": 12,
    },
)
