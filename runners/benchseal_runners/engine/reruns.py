"""The settings under which a stranger's run is done again. Nothing comes from a bundle but through here.

A runner that can be reproduced has `rerun.py` in its folder, with `take_work(evidence, rerun)`. That names
each field that it takes, and has no effects. It raises `CannotProceed` to say what the reader must provide.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.corpus import CorpusRecord, pinned_tasks
from benchseal.protocols.shared.model import ModelIdentity, Served
from benchseal_runners.exercism.aider.environment import PINNED as PINNED_AIDER
from benchseal_runners.exercism.choices import ExercismChoices, exercism_choices
from benchseal_runners.exercism.corpus import PINNED, SAMPLES
from benchseal_runners.model.weights import Weights
from benchseal_runners.settings import Settings
from benchseal_runners.settings.model import QUICK

_HUB_ID = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_DTYPES = ("float32", "bfloat16", "float16")


@dataclass
class Rerun:
    """It starts as the reader's settings. Whatever is not taken stays theirs."""

    settings: Settings
    folder: Path
    """In the output, for the inputs that the bundle carries."""
    asks: list[str] = field(default_factory=list)
    """What is shown, and needs `--yes`. Without that, the runner is not even checked."""
    files: dict[Path, bytes] = field(default_factory=dict)
    """Written before the reader is asked, so that they can read what would run."""
    steps: list[Callable[[], None]] = field(default_factory=list)
    """Called once the reader has agreed, before the runner is made."""
    may_differ: list[str] = field(default_factory=list)
    """Globs of further places at which the new plan need not equal the original's."""

    def take(self, table: str, **values: object) -> None:
        """Set fields of `[model]` or of a runner's table. Each must be within its setting's limits."""
        settings = self.settings
        own = settings.model if table == "model" else settings.runners[table]
        try:
            taken = msgspec.convert(msgspec.to_builtins(own) | msgspec.to_builtins(values), type(own))
        except msgspec.ValidationError as error:
            raise CannotProceed(f"Its plan has a value that [{table}] does not allow: {error}.") from None
        if table == "model":
            self.settings = msgspec.structs.replace(settings, model=taken)
        else:
            self.settings = settings.replacing(table, taken)

    def file(self, name: str, data: bytes) -> str:
        """Give the path at which an input will lie. The name is the runner's own, never the bundle's."""
        self.files[self.folder / name] = data
        return str(self.folder / name)

    def take_model(self, model: ModelIdentity) -> None:
        """Use the reader's model. Without one, serve the same files from Hugging Face."""
        extra_body = model.extra_body or {}
        if extra_body and extra_body != self.settings.model.extra_body:
            self.asks.append(f"send these fields with each request: {json.dumps(extra_body)}")
        self.take("model", extra_body=extra_body)
        if self.settings.model.configured:
            return
        advice = "Serve it, and name it under [model] in benchseal.toml."
        served = model.served or Served(model.name, "", (model.quantisation or "").rpartition(", ")[2])
        revision = self.hub_revision(model, served.hub_id, served.revision, advice)
        dtype = served.dtype if served.dtype in _DTYPES else "auto"
        self.take("model", serve=served.hub_id, revision=revision, dtype=dtype)

    def hub_revision(self, model: ModelIdentity, hub_id: str, commit: str, advice: str) -> str | None:
        """Check that a model is one of Hugging Face's, and no folder. Give the revision to ask for."""
        weights = Weights(hub_id, None)
        is_on_hub = model.origin == "served" and _HUB_ID.fullmatch(hub_id) and weights.on_hub
        if not is_on_hub or not re.fullmatch("([0-9a-f]{40})?", commit):
            raise CannotProceed(f"It needs the model {model}.", advice)
        if hub_id == QUICK["serve"] and commit in ("", weights.revision):
            return None
        self.asks.append(f"download and run the model {hub_id} from Hugging Face, at {commit or 'main'}")
        return commit or None

    def take_corpus(self, corpus: CorpusRecord, aider_version: str | None) -> None:
        """Choose the corpus and Aider. Each task is known by its hash, so any copy of it serves."""
        table = next(name for name, own in self.settings.runners.items() if isinstance(own, ExercismChoices))
        own = exercism_choices(self.settings)
        if corpus.kind == "samples":
            self.take(table, corpus=SAMPLES)
        elif own.corpus in (PINNED, SAMPLES):
            if not corpus.tasks.items() <= pinned_tasks().items():
                raise CannotProceed(f"It needs {corpus}.", f"Name a copy of it: --set {table}.corpus=FOLDER")
            self.take(table, corpus=PINNED)
        self.may_differ += ["spec.corpus.kind", "spec.corpus.sha256", "spec.corpus.size", "inputs.corpus"]
        requirement = f"aider-chat=={aider_version}"
        if aider_version is None or requirement == PINNED_AIDER or own.aider != PINNED_AIDER:
            return
        if not re.fullmatch(r"\d{1,4}(\.\d{1,4}){1,2}", aider_version, re.ASCII):
            raise CannotProceed("It needs an Aider that is no release.", f"Name a copy in {table}.aider.")
        self.asks.append(f"install {requirement}, with its requirements, from your package index")
        self.take(table, aider=requirement)
