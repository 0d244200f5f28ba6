"""Runs Aider, in its own environment and inside a sandbox, with a fork for each task.

It has no network and shares no folder: tasks, edits and HTTP all travel as JSON lines over its standard
input and output. `polyglot/aider_process.py` is the other end. Written for Python 3.10.
"""

import errno
import gc
import io
import json
import os
import re
import shutil
import subprocess
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

# Whatever a library prints goes to standard error, so that it cannot be taken for a message.
OUTBOX = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
# Collections would take a quarter of the start. `Forks` turns them on again.
gc.disable()

import aider.linter  # noqa: E402
import flake8.main.cli  # noqa: E402
import httpx  # noqa: E402
import litellm  # noqa: E402
from aider import models  # noqa: E402
from aider.coders import Coder  # noqa: E402
from aider.history import ChatSummary  # noqa: E402
from aider.io import InputOutput  # noqa: E402
from aider.repomap import RepoMap  # noqa: E402
from forks import Forks  # noqa: E402
from grep_ast.parsers import PARSERS  # noqa: E402
from openai.types.chat import ChatCompletion  # noqa: E402

Message = dict[str, Any]

ALIAS = "openai/model-under-test"
"""Aider and litellm change prompts and parameters for names that they know, so they never learn the name."""

PRIVATE = Path.cwd()

LAZY_COMMENT = re.compile(r"^[+]? *#.* [.]{3} ", re.MULTILINE)
"""What the leaderboard counts as code that was left out."""


class Interruption(BaseException):
    """Passes through Aider and litellm, which would turn an `Exception` into an empty reply."""


class OutOfTime(Interruption):
    pass


class DriverError(Interruption):
    pass


def tell(**message: object) -> None:
    OUTBOX.write(json.dumps(message).encode() + b"\n")
    OUTBOX.flush()


def listen() -> Message:
    line = sys.stdin.buffer.readline()
    if not line:
        os._exit(0)
    message: Message = json.loads(line)
    return message


class Pipe(httpx.BaseTransport):
    purpose = "edit"

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        tell(event="request", purpose=self.purpose, body=json.loads(request.read()))
        answer = listen()
        if answer["status"] is None:
            raise OutOfTime
        return httpx.Response(answer["status"], json=answer["body"])


PIPE = Pipe()


class SortedSet(set[str]):
    """Aider lists files in the order of a set, which follows their absolute paths."""

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(super().__iter__()))


def run_flake8(command: list[str], **options: Any) -> Any:
    """Lint one file in this process, and again in a new one unless it is clean.

    The model reads the report, where a traceback must be that of a new process. `python -m flake8` would run
    a `flake8.py` from a reply, and take a file's name for an option.
    """
    flags, file = command[3:-1], command[-1]
    with suppress(Exception):
        if not flake8.main.cli.main([*flags, "--output-file", os.devnull, str(Path(options["cwd"], file))]):
            return subprocess.CompletedProcess(command, 0, "", "")
    start = "import sys; del sys.path[0]; from flake8.main.cli import main; sys.exit(main())"
    return subprocess.run([sys.executable, "-s", "-c", start, *flags, "--", file], **options)


class Model(models.Model):  # type: ignore[misc]
    def __init__(self, rules: Message) -> None:
        super().__init__(ALIAS, weak_model=ALIAS, editor_model=False)
        parameters = dict(rules["parameters"])
        self.use_temperature = parameters.pop("temperature")
        known = {name: parameters.pop(name) for name in ("top_p", "seed", "max_tokens")}
        self.extra_params = {**known, "extra_body": parameters, "max_retries": 0}
        self.max_chat_history_tokens = rules["history_tokens"]

    def send_completion(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().send_completion(*arguments, **options)
        except litellm.ContextWindowExceededError:
            raise
        except Exception as error:
            raise DriverError(f"Aider could not use the endpoint's response: {error}") from None

    def simple_send_with_retries(self, messages: list[Message]) -> str | None:
        """Only summaries come this way. An empty one would wipe the history, so it counts as none."""
        if self.token_count(messages) >= self.info["max_input_tokens"]:
            return None
        summary: str | None = super().simple_send_with_retries(messages)
        return summary if summary and summary.strip() else None


class Terminal(InputOutput):  # type: ignore[misc]
    def offer_url(self, *arguments: Any, **options: Any) -> bool:
        return False


class Chat:
    """One task's conversation: upstream's coder, with what the protocol fixes laid over its methods."""

    def __init__(self, model: Model, rules: Message, task: Message) -> None:
        self.rules = rules
        # A lint report shows the model this path, so it is the same however many chats are open.
        self.folder = PRIVATE / "task" / task["name"]
        self.aside = PRIVATE / "aside" / task["name"]
        for folder in (self.folder, self.aside):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        self.known: dict[str, str] = {}
        self.put(task["files"])
        self.history = self.aside / ".history.md"
        self.coder = Coder.create(
            model,
            rules["edit_format"],
            Terminal(pretty=False, yes=True, fancy_input=False, chat_history_file=self.history),
            fnames=[self.folder / path for path in task["offered"]],
            use_git=False,
            stream=False,
            cache_prompts=True,
            suggest_shell_commands=False,
            auto_lint=rules["lint"],
            summarizer=ChatSummary([model], model.max_chat_history_tokens),
        )
        self.coder.abs_fnames = SortedSet(self.coder.abs_fnames)
        self.coder.get_file_mentions = lambda *arguments, **options: set()
        self.coder.get_user_language = lambda: None
        # Some edit formats would put today's date and the kernel's version into the prompt.
        self.coder.get_platform_info = lambda: "- Platform: Linux\n"
        if rules["map_tokens"]:
            self.add_map(model)
        self.aiders = SimpleNamespace()
        for name in ("allowed_to_edit", "apply_updates", "check_tokens", "lint_edited", "summarize_start"):
            setattr(self.aiders, name, getattr(self.coder, name))
            setattr(self.coder, name, getattr(self, name))
        self.refused: list[str] = []
        self.applied = self.over_limit = False
        self.summaries_skipped = 0

    def add_map(self, model: Model) -> None:
        """Aider maps only a git repository, which a task is not."""
        coder = self.coder
        RepoMap.TAGS_CACHE_DIR = str(self.aside / ".tags")
        prefix = coder.gpt_prompts.repo_content_prefix
        coder.repo_map = RepoMap(self.rules["map_tokens"], coder.root, model, coder.io, prefix)
        coder.get_all_relative_files = lambda: sorted(
            coder.get_rel_fname(str(self.folder / path)) for path in self.known
        )

    def put(self, files: dict[str, str]) -> None:
        for path, text in files.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(text.encode())
        self.known.update(files)

    def changes(self) -> dict[str, str]:
        now = {
            str(path.relative_to(self.folder)): path.read_bytes().decode()
            for path in sorted(self.folder.rglob("*"))
            if path.is_file()
        }
        changed = {path: text for path, text in now.items() if self.known.get(path) != text}
        self.known = now
        return changed

    def allowed_to_edit(self, path: str) -> bool:
        if self.folder not in Path(self.coder.abs_root_path(path)).parents:
            self.coder.io.tool_warning(f"Skipping edits to {path}, which is outside the task's folder.")
            self.refused.append(path)
            return False
        return bool(self.aiders.allowed_to_edit(path))

    def apply_updates(self) -> Any:
        edited = self.aiders.apply_updates()
        self.applied |= bool(edited)
        if self.coder.reflected_message:
            PIPE.purpose = "format-repair"
            if not self.rules["format_repair"]:
                self.coder.reflected_message = None
        return edited

    def check_tokens(self, messages: list[Message]) -> bool:
        """Aider would send it anyway, which would favour the server that has the larger context."""
        model = self.coder.main_model
        if model.token_count(messages) < model.info["max_input_tokens"]:
            return True
        self.coder.io.tool_error("The request was not sent, because it is over the limit for input.")
        self.over_limit = True
        return False

    def lint_edited(self, paths: set[str]) -> Any:
        PIPE.purpose = "lint-repair"
        return self.aiders.lint_edited(sorted(paths))

    def summarize_start(self) -> None:
        """Aider's own runs in a thread, and wipes the history if it fails."""
        if not (self.rules["summaries"] and self.coder.summarizer.too_big(self.coder.done_messages)):
            return
        purpose, PIPE.purpose = PIPE.purpose, "summary"
        try:
            self.coder.done_messages = self.coder.summarizer.summarize(list(self.coder.done_messages))
        except ValueError:
            self.coder.io.tool_warning("There is no summary, so the history stays as it is.")
            self.summaries_skipped += 1
        PIPE.purpose = purpose

    def attempt(self, message: str, files: dict[str, str]) -> Message:
        self.put(files)
        coder = self.coder
        self.refused, self.applied, self.over_limit, self.summaries_skipped = [], False, False, 0
        coder.partial_response_content = ""
        coder.num_malformed_responses = coder.io.num_error_outputs = coder.io.num_user_asks = 0
        PIPE.purpose, crash = "edit", None
        try:
            coder.run(with_message=message, preproc=False)
        except OutOfTime:
            coder.io.tool_error("The task's time ran out.")
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise DriverError("the disk of the cache is full.") from None
            # Some replies crash Aider, such as Python source with a null byte. They would do so again.
            crash = f"{type(error).__name__}: {error}"
            coder.io.tool_error(f"Aider crashed on this reply: {crash}")
        chat = self.history.read_text(encoding="utf-8", errors="replace")
        self.history.write_text("")
        edit = {
            "files": self.changes(),
            "applied": self.applied,
            "refused": self.refused,
            "malformed": coder.num_malformed_responses,
            "over_limit": self.over_limit,
            "summaries_skipped": self.summaries_skipped,
            "crash": crash,
            "error_outputs": coder.io.num_error_outputs,
            "user_asks": coder.io.num_user_asks,
            "lazy_comments": len(LAZY_COMMENT.findall(coder.partial_response_content or "")),
        }
        in_chat = [str(Path(path).relative_to(self.folder)) for path in coder.abs_fnames]
        return {"edit": edit, "in_chat": in_chat, "chat": chat}


def configure(rules: Message) -> Model:
    PARSERS[".h"] = rules["header_language"]
    # The lint report names the interpreter, and the model reads that report.
    aider.linter.sys = SimpleNamespace(executable="python")
    aider.linter.subprocess = SimpleNamespace(run=run_flake8)
    os.environ["OPENAI_API_KEY"] = "added-outside-the-sandbox"
    os.environ["OPENAI_API_BASE"] = "http://pipe.invalid/v1"
    litellm.client_session = httpx.Client(transport=PIPE)
    litellm.disable_hf_tokenizer_download = True
    limits = {
        "max_input_tokens": rules["input_tokens"],
        "max_output_tokens": rules["parameters"]["max_tokens"],
        "litellm_provider": "openai",
        "mode": "chat",
    }
    models.model_info_manager.local_model_metadata[ALIAS] = limits
    litellm.register_model({ALIAS: limits})
    model = Model(rules)
    if not model.token_count([{"role": "user", "content": "word"}]):
        raise DriverError("Aider cannot count tokens, so it could keep to no limit.")
    return model


def warm_up() -> None:
    """Load once what each fork would load at its first request, reply and lint. It starts no thread."""
    import_module("openai.resources")
    choice = {"index": 0, "message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
    litellm.ModelResponse(**ChatCompletion.construct(choices=[choice], usage=usage).model_dump()).model_dump()
    flake8.main.cli.main(["--isolated", os.devnull])


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except DriverError as fault:
        tell(event="fault", cause=str(fault))
    except Exception:
        tell(event="fault", cause=traceback.format_exc())


def converse(model: Model, rules: Message) -> None:
    """Do one task's attempts, in its fork."""
    with reporting_errors(), redirect_stdout(io.StringIO()):
        order = listen()
        chat = Chat(model, rules, order["task"])
        while True:
            tell(event="edited", **chat.attempt(order["message"], order["files"]))
            order = listen()


def serve() -> None:
    rules = listen()
    model = configure(rules)
    warm_up()
    tell(event="ready")
    Forks(OUTBOX, lambda: converse(model, rules)).serve()


if __name__ == "__main__":
    with reporting_errors():
        serve()
    os._exit(0)
