"""The files of `model.serve`: a folder of the user's, or a Hugging Face model in benchseal's cache."""

import json
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.explaining import install_advice
from benchseal.format.files import file_sha256, is_litter
from benchseal.format.run_folder import slug
from benchseal.locations import cache_folder
from benchseal_runners.api import Download
from benchseal_runners.host.cache import fill_once
from benchseal_runners.host.user_files import read_text
from benchseal_runners.model.processes import Server, serving

_PINNED = {"HuggingFaceTB/SmolLM2-135M-Instruct": ("12fd25f77366fa6b3b4b768ec3050bf629380bac", 273)}
"""The commit and megabytes of the quick profile's model."""

_NEEDED = ("*.safetensors", "*.json", "*.jinja", "*.model", "*.tiktoken", "merges.txt", "vocab.txt")
_UNNEEDED = ("*/*", "consolidated*", "train*.json", "*_results.json")
"""Other formats of the same weights, and logs of training."""

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def is_needed(name: str) -> bool:
    return any(fnmatch(name, glob) for glob in _NEEDED) and not any(fnmatch(name, glob) for glob in _UNNEEDED)


@dataclass(frozen=True)
class Weights:
    source: str
    chosen_revision: str | None

    @property
    def on_hub(self) -> bool:
        return not Path(self.source).expanduser().is_dir() and bool(_HUB_ID.fullmatch(self.source))

    @property
    def revision(self) -> str:
        return self.chosen_revision or (_PINNED[self.source][0] if self.source in _PINNED else "main")

    @property
    def name(self) -> str:
        return self.source if self.on_hub else self.folder.name

    @property
    def folder(self) -> Path:
        if self.on_hub:
            return cache_folder() / "models" / slug(f"{self.source}@{self.revision}")
        return Path(self.source).expanduser().resolve()

    def check(self) -> str:
        for package in ("transformers", "torch", "accelerate", "fastapi", "uvicorn"):
            if find_spec(package) is None:
                raise CannotProceed(
                    f"model.serve needs the package {package}, which is not installed.",
                    install_advice(["serve"]),
                )
        if not self.on_hub and not (self.folder / "config.json").is_file():
            raise CannotProceed(
                f"model.serve is {self.source!r}: no Hugging Face id, and no folder with config.json.",
                "Serve a GGUF file with model.command and llama-server.",
            )
        return f"{self.name}, by transformers serve"

    def downloads(self) -> Iterable[Download]:
        if not self.on_hub or self.folder.is_dir():
            return ()
        if self.source in _PINNED:
            megabytes = _PINNED[self.source][1]
        else:
            from huggingface_hub import model_info

            with self._asking_the_hub():
                files = model_info(self.source, revision=self.revision, files_metadata=True).siblings or []
            megabytes = sum(file.size or 0 for file in files if is_needed(file.rfilename)) // 10**6
        return (Download(f"the model {self.source}", megabytes, megabytes),)

    def prepare(self) -> None:
        """Download the model, unless it is there. Once it is whole, it is not looked up again."""
        if self.on_hub:
            fill_once(self.folder, self._download, resumes=True)

    def _download(self, folder: Path) -> None:
        from huggingface_hub import snapshot_download

        say(f"Downloading {self.source}")
        with self._asking_the_hub():
            snapshot_download(
                self.source,
                revision=self.revision,
                local_dir=folder,
                allow_patterns=list(_NEEDED),
                ignore_patterns=list(_UNNEEDED),
            )
        if not any(folder.glob("*.safetensors")):
            raise CannotProceed(
                f"{self.source} has no safetensors weights, or they could not be downloaded.",
                "Serve other formats with model.command.",
            )

    @contextmanager
    def _asking_the_hub(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The hub's client passes on the errors of whichever HTTP library it has.
            raise CannotProceed(
                f"{self.source} could not be fetched from Hugging Face: {error}",
                "Check the id and the network. model.serve also takes a folder.",
            ) from None

    def hashes(self) -> dict[str, str]:
        files = sorted(self.folder.iterdir())
        return {
            file.name: file_sha256(file) for file in files if is_needed(file.name) or file.suffix == ".bin"
        }

    def context_tokens(self) -> int | None:
        path = self.folder / "config.json"
        try:
            config = json.loads(read_text(path))
            config = config.get("text_config", config)
            tokens = config.get("max_position_embeddings") or config.get("n_positions")
        except (ValueError, AttributeError) as error:
            raise CannotProceed(f"{path} is not a model's configuration: {error}.") from None
        return tokens if isinstance(tokens, int) else None

    def generation_config(self) -> dict[str, Any]:
        """Read the model's own defaults for sampling, which `transformers serve` applies."""
        path = self.folder / "generation_config.json"
        try:
            return dict(json.loads(read_text(path))) if path.is_file() else {}
        except (ValueError, TypeError) as error:
            raise CannotProceed(f"{path} is not a model's configuration: {error}.") from None

    @property
    def commit(self) -> str | None:
        """The commit that was downloaded. The hub's client notes it first in a file of its own."""
        noted = self.folder / ".cache/huggingface/download/config.json.metadata"
        return noted.read_text(encoding="utf-8").split()[0] if self.on_hub and noted.is_file() else None

    @contextmanager
    def served(self, name: str, port: int, dtype: str) -> Iterator[Server]:
        """Run `transformers serve` on these weights.

        The server answers only to the name by which it found the model, so a link gives it that name.
        """
        if not all(re.fullmatch(r"[^-.@:][^@:]*", part) for part in name.split("/")):
            raise CannotProceed(
                f"transformers serve cannot serve under the name {name!r}.", "Set a plain model.name."
            )
        with tempfile.TemporaryDirectory() as scratch:
            link = Path(scratch, name)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(self.folder)
            command = [sys.executable, "-P", "-m", "transformers.cli.transformers", "serve", name]
            command += ["--host", "127.0.0.1", "--port", str(port), "--dtype", dtype]
            with serving(command, Path(scratch), {"HF_HUB_OFFLINE": "1"}) as server:
                yield server


def listed_files(names: Iterable[str]) -> dict[str, Path]:
    """The files of `model.files`, by names that say nothing of where they lie."""
    found: dict[str, Path] = {}
    for name in names:
        root = Path(name).expanduser().absolute()
        files = [path for path in (root, *sorted(root.rglob("*"))) if path.is_file()]
        inner = {path.relative_to(root.parent).as_posix(): path for path in files}
        inner = {key: path for key, path in inner.items() if "/." not in key and not is_litter(key)}
        if not inner:
            raise CannotProceed(
                f"model.files names {name}, where there is no file.", "Paths start from the current folder."
            )
        if twice := sorted(key for key in inner if found.get(key, inner[key]) != inner[key]):
            raise CannotProceed(
                f"model.files names two files called {twice[0]}.", "Name their folders instead."
            )
        found |= inner
    return found
