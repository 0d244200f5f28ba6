"""Use the model layer as a runner does, with the notes kept in a list."""

from contextlib import contextmanager

from benchseal_runners.api import StageContext
from benchseal_runners.config.loading import load_settings
from benchseal_runners.model import Model, NeededContext

QUESTION = [{"role": "user", "content": "What is 2 + 2?"}]


def model_with(*settings):
    return Model(load_settings(assignments=settings).model)


class Bench:
    def __init__(self, run):
        self.work = run / ".work"
        self.work.mkdir(parents=True, exist_ok=True)
        self.written = []
        self.attachments = {}

    def notes(self, kind):
        return [note for note, _ in self.written if isinstance(note, kind)]

    def attached(self, kind):
        return next(attachments for note, attachments in self.written if isinstance(note, kind))

    def open(self, *settings, runner="polyglot", context=None):
        ctx = StageContext(None, None, {}, (), self.work, lambda *note: self.written.append(note))
        needed = NeededContext(runner, context, 1) if context else None
        return model_with(*settings).open(ctx, runner, needed)

    @contextmanager
    def calls(self, *settings, **options):
        with self.open(*settings, **options) as endpoint, endpoint.calls("unit", self.attachments) as calls:
            yield calls
