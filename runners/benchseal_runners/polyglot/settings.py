"""The Polyglot suite."""

from typing import Annotated, Literal, Self

from msgspec.structs import replace

from benchseal.protocols.polyglot.records import EditFormat, Rules
from benchseal_runners.api import RunnerKind
from benchseal_runners.exercism.choices import ExercismChoices
from benchseal_runners.settings.section import about

_RULES = Rules()
_TOKENS = 2**30
_DAY = 86400


class PolyglotSettings(ExercismChoices, frozen=True):
    may_change = ("corpus", "aider", "languages", "tasks", "order", "preflight")

    languages: Annotated[tuple[str, ...] | None, about("Only these languages.")] = None
    tasks: Annotated[tuple[str, ...] | None, about("Only these tasks, each as `language/name`.")] = None
    order: Annotated[str | None, about("A file that lists the tasks, one a line, in your own order.")] = None
    preflight: Annotated[
        int,
        about("Unscored tasks to try first. Skipped if the run has no more tasks than this.", ge=0, le=100),
    ] = 5
    instructions_addendum: Annotated[
        str | None, about("Your own text after a task's instructions. `{file_list}` names the files.")
    ] = None
    test_failures: Annotated[
        str | None, about("Your own text after the output of failed tests. `{file_list}` names the files.")
    ] = None
    edit_format: Annotated[EditFormat, about("Aider's edit format.")] = _RULES.edit_format
    map_tokens: Annotated[
        int, about("The size of Aider's map of the task's other files; 0 for none.", ge=0, le=_TOKENS)
    ] = _RULES.map_tokens
    attempts: Annotated[int, about("Test attempts for each task.", ge=1, le=100)] = _RULES.attempts
    lint: Annotated[bool, about("Whether Aider lints each edit, and asks for repairs.")] = _RULES.lint
    header_language: Annotated[
        Literal["cpp", "c"], about("The language in which `.h` is linted. Upstream's is `c`.")
    ] = _RULES.header_language
    format_repair: Annotated[bool, about("Whether Aider asks again after a malformed reply.")] = (
        _RULES.format_repair
    )
    summaries: Annotated[bool, about("Whether the model summarises a long history.")] = _RULES.summaries
    history_tokens: Annotated[
        int, about("The size of history above which it is summarised.", ge=1, le=_TOKENS)
    ] = _RULES.history_tokens
    temperature: Annotated[float, about("Sent with each request.", ge=0, le=10)] = _RULES.temperature
    top_p: Annotated[float, about("Sent with each request.", gt=0, le=1)] = _RULES.top_p
    seed: Annotated[
        int,
        about(
            "Sent with each request. Above temperature 0, a sweep adds 1 for each repeat.", ge=-1, le=2**53
        ),
    ] = _RULES.seed
    reasoning_effort: Annotated[str, about("Sent with each request, unless it is empty.")] = (
        _RULES.reasoning_effort
    )
    context_tokens: Annotated[
        int, about("The context that the server must have, for input and output.", ge=2, le=_TOKENS)
    ] = _RULES.context_tokens
    output_tokens: Annotated[int, about("The part of the context for a reply.", ge=1, le=_TOKENS)] = (
        _RULES.output_tokens
    )
    task_seconds: Annotated[
        int, about("The time after which a task gets no further reply.", ge=1, le=_DAY)
    ] = _RULES.task_seconds
    test_seconds: Annotated[int, about("The limit for one run of a task's tests.", ge=1, le=_DAY)] = (
        _RULES.test_seconds
    )

    def for_repeat(self, repeat: int) -> Self:
        """To servers, -1 already means a new seed each time."""
        return replace(self, seed=self.seed + repeat - 1) if self.temperature and self.seed >= 0 else self


KIND = RunnerKind(
    PolyglotSettings,
    "benchseal_runners.polyglot.runner:PolyglotRunner",
    replayer="benchseal_runners.polyglot.replay:replayer",
    extra="serve",
    order=20,
    in_sweep=True,
    needs=lambda settings, _: {"serve"} if settings.model.serve else set(),
    quick={
        "corpus": "samples",
        "languages": ["python", "cpp"],
        "context_tokens": 8192,
        "output_tokens": 96,
    },
)
