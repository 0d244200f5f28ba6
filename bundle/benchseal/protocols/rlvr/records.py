"""What an RLVR run records. A `reply` is the text that the model generated, without any prefill."""

from collections.abc import Iterator
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from benchseal.format.claims import Summary
from benchseal.format.evidence import Evidence
from benchseal.format.records import Count, Record, Sha256
from benchseal.protocols.ipo.records import Extraction, Grade, TaskKind
from benchseal.protocols.shared.model import ModelIdentity
from benchseal.protocols.shared.testbed import SandboxRecord, Toolchain

SECOND_SUITE = "second-suite.jsonl"
"""The carried input with one `Question` a line."""
TRAINING_TASKS = "training tasks"
HELD_OUT_TASKS = "held-out tasks"
"""The names of two hashes among the plan's inputs."""
TOKENS = "tokens.json"
"""An evaluation's attachment: the token ids of each reply, in the record's order."""

PREFILL = "<think></think><answer>"
QUESTION_TOKENS = 32
"""The longest reply to a question of the second suite."""
MAX_EVAL_TASKS = 2000

Arm = Literal["trained", "control"]
ARMS: tuple[Arm, ...] = get_args(Arm)
Algorithm = Literal["grpo", "reinforce++"]
Verdict = Literal["improved", "no effect shown", "worse"]
BaselineName = Literal["constant", "copy"]

Calls = tuple[str | None, ...]
"""What each call that grading made in the sandbox gave; None where it gave no value."""


class Training(Record, frozen=True):
    algorithm: Algorithm
    rewards: Literal["true", "shuffled"]
    """Those of the trained arm. The control's are always shuffled."""
    rounds: Annotated[int, Meta(ge=1, le=100)]
    steps: Annotated[int, Meta(ge=1, le=10_000)]
    """In each round."""
    checkpoint_steps: Annotated[int, Meta(ge=1, le=10_000)]
    prompts: Annotated[int, Meta(ge=1, le=1024)]
    """In each step."""
    samples: Annotated[int, Meta(ge=2, le=256)]
    """Of each prompt."""
    learning_rate: float
    temperature: float
    lora_rank: Count
    """0 if all weights are trained."""
    lora_alpha: Count
    lora_modules: tuple[str, ...]
    """Empty for every linear layer."""
    warm_start_steps: Annotated[int, Meta(ge=0, le=10_000)]
    warm_start_learning_rate: float

    @property
    def weights_file(self) -> str:
        """The attachment that holds what was trained."""
        return "adapter_model.safetensors" if self.lora_rank else "model.safetensors"


class RlvrSpec(Record, frozen=True):
    tasks: Literal["ipo", "easy"]
    test_time: Annotated[tuple[str, ...], Meta(max_length=MAX_EVAL_TASKS)]
    """The problems of test-time training. Without any, tasks are held out by problem."""
    kinds: tuple[TaskKind, ...]
    max_prompt_characters: Count | None
    max_answer_characters: Count | None
    held_out_percent: Annotated[int, Meta(ge=1, le=90)]
    eval_tasks: Annotated[int, Meta(ge=1, le=MAX_EVAL_TASKS)]
    prefill: bool
    max_tokens: Count
    program_tokens: Count
    seed: Count
    training: Training
    model: ModelIdentity
    """The base model, with the hash of each of its files."""
    device: Literal["cpu", "cuda"]
    processes: Count
    dtype: Literal["float32", "bfloat16"]
    libraries: dict[str, str]
    sandbox: SandboxRecord
    python: Toolchain


class Question(Record, frozen=True):
    """A task of the second suite, which is never trained on."""

    id: str
    question: str
    answer: str


class Rollout(Record, frozen=True):
    reply: str
    returned: Calls
    grade: Grade
    reward: float
    """The one that it was trained with. After a shuffle, that is another rollout's of the same group."""


class Group(Record, frozen=True):
    """The rollouts of one prompt."""

    task: str
    rollouts: tuple[Rollout, ...]


class Example(Record, frozen=True):
    """What the warm start shows: a task, and an answer that has the right type but is drawn at random."""

    task: str
    answer: str


class Answer(Record, frozen=True):
    task: str
    reply: str
    returned: Calls
    grade: Grade


class Attempt(Record, frozen=True):
    """A program that the model wrote in test-time training."""

    problem: str
    reply: str
    tested: Extraction
    """What the problem's tests make of the program."""
    practice: Extraction
    """What the program returns for other inputs. The next round's tasks come from this alone."""


class Recall(Record, frozen=True):
    """The reply to a question of the second suite."""

    question: str
    reply: str


class _Result(Record, frozen=True, tag_field="stage"):
    pass


class Baselines(_Result, frozen=True, tag="baselines"):
    returned: dict[str, dict[str, Calls]]
    """By rule and task, for each answer whose grading made a call."""


class WarmStart(_Result, frozen=True, tag="warm-start"):
    examples: tuple[Example, ...]


class Steps(_Result, frozen=True, tag="steps"):
    """The steps between two checkpoints. The last of a round have the round's weights as an attachment."""

    weights: Sha256 | None
    """Those from which the round started; None for the base model."""
    steps: tuple[tuple[Group, ...], ...]
    """Empty if test-time training had no task."""


class Evaluation(_Result, frozen=True, tag="evaluation"):
    weights: Sha256 | None
    """Those that were evaluated; None for the base model."""
    answers: tuple[Answer, ...]
    programs: tuple[Attempt, ...]
    second_suite: tuple[Recall, ...]


RlvrResult = Baselines | WarmStart | Steps | Evaluation
RlvrEvidence = Evidence[RlvrSpec, RlvrResult, None]


class Tally(Record, frozen=True):
    asked: Count = 0
    well_formed: Count = 0
    correct: Count = 0


class Scores(Record, frozen=True):
    """One evaluation. In test-time training `held_out` counts programs, and there are no kinds."""

    unit: str
    arm: Arm | None
    """None before the rounds."""
    round: Count
    held_out: Tally
    by_kind: dict[TaskKind, Tally]
    non_trivial: Tally
    second_suite: Count


class BestRule(Record, frozen=True):
    rule: str
    correct: Count


class Curve(Record, frozen=True):
    """For each step that an arm trained, counts of its rollouts."""

    step: tuple[Count, ...]
    """Counted from 1, through all rounds."""
    correct: tuple[Count, ...]
    malformed: tuple[Count, ...]
    mixed_groups: tuple[Count, ...]
    """Those whose rewards differ. The others give no gradient."""


class Difference(Record, frozen=True):
    """The last round of the trained arm against another evaluation, on the same tasks."""

    gained: Count
    lost: Count
    p_millionths: Count
    """Rounded up."""
    significant: bool


class Forgetting(Record, frozen=True):
    """The second suite through one arm, from the base model on."""

    best: str
    """The latest evaluation with the highest score."""
    fall: Count
    """From that score to the last."""
    lost: tuple[str, ...]
    """The questions that were answered at some time, and are not at the end."""


class RlvrSummary(Summary, frozen=True):
    model: str | None = None
    rounds: Count = 0
    training_tasks: Count = 0
    """Those that could be drawn. Test-time training makes its own."""
    held_out_problems: Count = 0
    questions: Count = 0
    rollouts: Count = 0
    evaluations: tuple[Scores, ...] = ()
    baselines: dict[BaselineName, dict[TaskKind, BestRule]] = msgspec.field(default_factory=dict)
    curves: dict[Arm, Curve] = msgspec.field(default_factory=dict)
    forgetting: dict[Arm, Forgetting] = msgspec.field(default_factory=dict)
    against_start: Difference | None = None
    """The start is the warm start or, without one, the base model."""
    against_control: Difference | None = None
    verdict: Verdict | None = None
    """None until the last round of both arms is evaluated."""


def evaluations(evidence: RlvrEvidence) -> dict[str, Evaluation]:
    """Give the finished evaluations by unit, in the plan's order."""
    return {unit: entry.result for unit, entry in evidence.units.items() if type(entry.result) is Evaluation}


def replies_of(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    """Yield each reply with the id of what it answers: tasks or problems first, and then the second suite."""
    yield from ((answer.task, answer.reply) for answer in evaluation.answers)
    yield from ((attempt.problem, attempt.reply) for attempt in evaluation.programs)
    yield from ((recall.question, recall.reply) for recall in evaluation.second_suite)
