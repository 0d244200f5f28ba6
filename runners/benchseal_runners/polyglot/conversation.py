"""Give a task's sealed replies to Aider again, and require the sealed requests, files and test logs."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.run_folder import Entry
from benchseal.protocols.polyglot.records import Edit, PolyglotEvidence, TaskRun
from benchseal_runners.exercism.corpus import Task
from benchseal_runners.exercism.languages import Tested, reference_files
from benchseal_runners.model import Reply
from benchseal_runners.model.sealed import SealedCall, first_mark, require_same, sealed_calls
from benchseal_runners.polyglot.aider_process import STUCK, Chat
from benchseal_runners.polyglot.attempts import first_order, texts_of
from benchseal_runners.polyglot.logs import foreign_lines, new_words, quoted_solution, steady_lines
from benchseal_runners.polyglot.prompts import next_message
from benchseal_runners.sandbox import TaskFolder

FURTHER_RUNS = 3
"""How often the tests run again before a log is called false, in case what they print varies."""
AIDER_SECONDS = 60
"""With its grace, how long Aider may take over one reply."""

_SCRATCH = re.compile(r"(?<![\w.@+/-])~?(?:/[\w.@+-]{1,60}){1,12}/tmp\w{8}/")


def _without_scratch(text: str) -> str:
    """Put /work in place of the temporary folder that a task has where a sandbox cannot mount it there."""
    return _SCRATCH.sub("/work/", text)


@dataclass(frozen=True)
class Retested:
    """One sealed attempt, tested here."""

    tested: Tested
    files: Mapping[str, str]
    """The task's files afterwards."""


class Conversation:
    """Its checks raise `BadEvidence` on a difference, and `CannotProceed` for what they cannot judge."""

    def __init__(
        self,
        evidence: PolyglotEvidence,
        entry: Entry[TaskRun],
        task: Task,
        prompts: Mapping[str, str],
        backend: str,
    ) -> None:
        self._evidence, self._entry, self._task, self._prompts = evidence, entry, task, prompts
        self._run = entry.result
        # A folder's name could carry a hint, so it is let pass only where the sandbox shows one.
        has_mounts = {evidence.plan.spec.sandbox.backend, backend} <= {"docker", "bubblewrap"}
        self._tidy: Callable[[str], str] = str if has_mounts else _without_scratch

    def _sealed_test(self, number: int) -> Tested:
        run, name = self._run.attempts[number - 1].test, f"test-{number}.log"
        if name not in self._entry.attachments:
            raise BadEvidence(f"its record names no {name}")
        log = self._evidence.attachment(self._entry, name)
        if log is None:
            raise CannotProceed(f"{name} is withheld")
        return Tested(run, log.decode(errors="replace"))

    def _quoting(self, tested: Tested) -> str:
        """Return the message with which the protocol gives a model this output."""
        place = f"/work/{self._task.name}"
        shown = Tested(tested.run, self._tidy(tested.log))
        return next_message(self._prompts, self._task, TaskFolder(Path(place), place), shown)

    def check_requests(self, chat: Chat, here: Sequence[Retested]) -> int:
        """Require that Aider sends the sealed requests and writes the sealed files. Returns their number."""
        calls = sealed_calls(self._evidence, self._entry, self._run.exchanges)
        order = first_order(self._prompts, self._task)
        redacted, lines = None, 0
        for number, attempt in enumerate(self._run.attempts, 1):
            own = [call for call in calls if lines < call.number <= lines + len(attempt.exchanges)]
            lines += len(attempt.exchanges)
            is_last = number == len(self._run.attempts)
            playback = _Playback(own, self._tidy, may_stop_early=is_last and self._run.out_of_time)
            edited = chat.edit(order, playback.ask, lambda: time.monotonic() + AIDER_SECONDS)
            if (STUCK.edit.crash == edited.edit.crash) != (STUCK.edit.crash == attempt.edit.crash):
                raise CannotProceed(f"in attempt {number}, Aider ran out of time on one machine only")
            try:
                playback.finish()
                _require_edit(number, attempt.edit, edited.edit)
            except BadEvidence as error:
                replies = (call.message.answer for call in calls if call.number <= lines)
                if any(first_mark(reply) is not None for reply in replies):
                    raise CannotProceed(f"a reply may have been redacted, and {error.cause}") from None
                raise
            redacted = redacted or playback.redacted
            if not is_last:
                files = here[number - 1].files
                shown = {path: files[path] for path in edited.in_chat if path in files}
                order = {"message": self._quoting(self._sealed_test(number)), "files": shown}
        if redacted:
            raise redacted
        return len(calls)

    def check_log(
        self, number: int, here: Tested, test_again: Callable[[], Tested], unlike: str | None
    ) -> None:
        """Require that the log which followed an attempt is what its tests print here.

        `unlike` says how the two machines' toolchains differ, if they do.
        """
        sealed, name = self._sealed_test(number), f"test-{number}.log"
        if sealed.run.exit_code is None:
            return  # The model was told only that the time ran out.
        theirs, ours = self._quoting(sealed), self._quoting(here)
        if steady_lines(theirs) == steady_lines(ours):
            return
        foreign = foreign_lines(theirs, [ours])
        written = [text for attempt in self._run.attempts[:number] for text in attempt.edit.files.values()]
        innocent = [ours, *written, *texts_of(self._task.visible).values()]
        line = quoted_solution(foreign, texts_of(reference_files(self._task)).values(), innocent)
        if line:
            raise BadEvidence(f"{name} quotes the reference solution ({line[:80]!r}), which the tests do not")
        if unlike:
            raise CannotProceed(f"{name} differs from the output here, but so does {unlike}")
        if here.run.exit_code is None or here.run.tests != sealed.run.tests:
            raise CannotProceed(f"{name} differs from the output here, where other tests failed")
        if "bytes of output left out]" in here.log:
            raise CannotProceed(f"{name} was cut short, in another place than here")
        telling = new_words(foreign, innocent)
        if not telling:
            raise CannotProceed(f"{name} differs from the output here, but holds no word that is new")
        for _ in range(FURTHER_RUNS):
            again = self._quoting(test_again())
            if foreign_lines(again, [ours]) or foreign_lines(ours, [again]):
                raise CannotProceed(f"{name} differs from the output here, which changes from run to run")
        raise BadEvidence(f"{name} has the line {telling[0][:120]!r}, which the tests do not print")


class _Playback:
    """Answers Aider's requests with the sealed replies. After a difference it tells Aider to stop."""

    def __init__(
        self, calls: Sequence[SealedCall], tidy: Callable[[str], str], *, may_stop_early: bool
    ) -> None:
        self._left = list(calls)
        self._tidy = tidy
        self._may_stop_early = may_stop_early
        self._difference: BadEvidence | None = None
        self.redacted: CannotProceed | None = None

    def ask(self, body: Mapping[str, Any], purpose: str) -> Reply | None:
        if not self._left and not self._may_stop_early:
            self._difference = BadEvidence(f"Aider sends a request ({purpose}) that the bundle lacks")
        if self._difference or not self._left:
            return None
        call = self._left.pop(0)
        try:
            call.require_request(body, self._tidy)
        except CannotProceed as error:
            self.redacted = error
        except BadEvidence as error:
            self._difference = error
            return None
        return Reply(call.exchange, call.message, call.exchange.status or 0, b"", 0)

    def finish(self) -> None:
        if self._difference:
            raise self._difference
        if self._left:
            raise BadEvidence(f"request {self._left[0].number} is one that Aider does not send")


def _require_edit(number: int, sealed: Edit, found: Edit) -> None:
    for path in sorted(sealed.files.keys() ^ found.files.keys()):
        where = "the record, but in no reply" if path in sealed.files else "a reply, but not in the record"
        raise BadEvidence(f"attempt {number} changes {path} in {where}")
    for path, text in sealed.files.items():
        try:
            require_same("it", text, found.files[path])
        except BadEvidence as error:
            raise BadEvidence(
                f"{path} of attempt {number} is not what the reply wrote: {error.cause}"
            ) from None
    if (sealed.applied, sealed.malformed) != (found.applied, found.malformed):
        raise BadEvidence(f"attempt {number} misstates whether its replies were well formed")
