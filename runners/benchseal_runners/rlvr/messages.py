"""What the runner and a training process tell each other, as one line of JSON each.

The runner decides what is trained on, and grades it. A training process only generates and takes steps.
"""

import msgspec

from benchseal.protocols.rlvr.records import RlvrSpec


class _Message(msgspec.Struct, frozen=True, tag=True):
    pass


class Setup(_Message, frozen=True):
    """The first message to a training process."""

    spec: RlvrSpec
    base: str
    """The folder of the base model."""
    scratch: str
    threads: int
    micro_batch: int
    activation_checkpointing: bool


class Prompt(msgspec.Struct, frozen=True):
    """The user's message, and the text with which the reply is made to begin."""

    text: str
    prefill: str
    max_tokens: int


class Generate(_Message, frozen=True):
    weights: str | None
    prompts: tuple[Prompt, ...]


class Supervise(_Message, frozen=True):
    examples: tuple[tuple[Prompt, str], ...]
    """Each with its whole reply, prefill included."""
    out: str


class Train(_Message, frozen=True):
    weights: str | None
    prompts: tuple[Prompt, ...]
    """Those of the whole round, step by step."""
    seed: int
    checkpoints: str
    resume_after: int
    """The step of the checkpoint to go on from, or 0."""
    out: str


class Rewards(_Message, frozen=True):
    values: tuple[float, ...]


class Reply(msgspec.Struct, frozen=True):
    text: str
    tokens: tuple[int, ...]
    ended: bool
    """Whether the model ended it, and not the limit."""


class Generated(_Message, frozen=True):
    replies: tuple[Reply, ...]


class Sampled(_Message, frozen=True):
    """This process's rollouts of one step. It waits for `Rewards`."""

    places: tuple[int, ...]
    """Of each one's prompt, in `Train.prompts`."""
    replies: tuple[str, ...]


class Saved(_Message, frozen=True):
    """A checkpoint is whole, or the job's weights are."""


Job = Generate | Supervise | Train
Order = Setup | Job | Rewards
Report = Generated | Sampled | Saved
