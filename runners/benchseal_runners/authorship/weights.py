"""The weights that the checker names, and whether they are those whose hashes a run sealed."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from benchseal.errors import CannotProceed
from benchseal.format.files import file_sha256
from benchseal.protocols.shared.model import ModelIdentity
from benchseal_runners.model.weights import Weights, is_needed

_CHANGES_TOKENS = re.compile(
    r"(?<!\S)--(?:chat-template\S*|no-jinja|system-prompt\S*|reverse-prompt|ignore-eos|reasoning-budget"
    r"|lora\S*|enable-lora|control-vector\S*|grammar\S*|json-schema\S*|logit-bias|logits-processors"
    r"|\w+-penalty|dry-multiplier|xtc-\w+|mirostat|samplers|sampl\w+-seq|typical\S*|context-shift|cache-reuse"
    r"|rope-\S+|yarn-\S+|override-\S+|hf-overrides)(?![\w-])"
)
"""Options of llama.cpp, vLLM and transformers serve under which a reply need not be the plain top tokens."""
_ROUNDS_MORE = re.compile(r"(?<!\S)(?:-ct[kv]|--cache-type-[kv]|--kv-cache-dtype|--quantization)(?![\w-])")
_FLOATS = re.compile(r"(?i)\b(?:b?f(?:loat|p)?(?:16|32)|none)\b|\W")
_WEIGHTS = (".gguf", ".safetensors")


def command_doubt(model: ModelIdentity) -> str | None:
    """Name an option of the run's server that can change its tokens."""
    option = _CHANGES_TOKENS.search(model.command or "")
    if option is None:
        return None
    what = "another chat template" if "template" in option[0] else "other rules for its tokens"
    return f"the server was started with {option[0]}, so it may have had {what}"


@dataclass(frozen=True)
class NamedWeights:
    name: str
    folder: Path
    is_gguf: bool
    hashes: Mapping[str, str]
    """Of each file that is loaded, by its name."""

    @contextmanager
    def alone(self) -> Iterator[Path]:
        """Yield a folder with only the hashed files, so that nothing that lies beside them is loaded."""
        with tempfile.TemporaryDirectory(prefix="benchseal-weights-") as folder:
            for name in self.hashes:
                Path(folder, name).symlink_to(self.folder / name)
            yield Path(folder)

    def mismatch(self, model: ModelIdentity) -> str | None:
        """Say why these are not the weights that a run sealed; None if they are. Files may be renamed."""
        if not model.files:
            return "the run sealed no hashes of its weights (model.files), so none can be shown to be its own"
        for name, found in self.hashes.items():
            if (name.endswith(_WEIGHTS) or self.is_gguf) and found not in model.files.values():
                return f"these are not the sealed weights: the run names no file with the hash of {name}"
        for name, sealed in self._beside_the_weights(model).items():
            if name not in self.hashes:
                return f"these are not the sealed weights: they lack {name}"
            if self.hashes[name] != sealed:
                return f"these are not the sealed weights: {name} has another hash"
        return None

    def _beside_the_weights(self, model: ModelIdentity) -> dict[str, str]:
        """Return the sealed hashes of a folder's configuration, tokenizer and template."""
        if self.is_gguf:
            return {}
        ours = {found for name, found in self.hashes.items() if name.endswith(_WEIGHTS)}
        paths = {PurePosixPath(name): sealed for name, sealed in model.files.items()}
        folder = next(path.parent for path, sealed in paths.items() if sealed in ours)
        beside = {path.name: sealed for path, sealed in paths.items() if path.parent == folder}
        return {name: sealed for name, sealed in beside.items() if is_needed(name) and sealed not in ours}

    def doubt(self, model: ModelIdentity) -> str | None:
        """Say why the run's server may have chosen other tokens than these weights alone do."""
        if doubt := command_doubt(model):
            return doubt
        for name, sealed in model.files.items():
            is_copy = PurePosixPath(name).name.startswith("consolidated")
            if name.endswith((*_WEIGHTS, ".jinja")) and sealed not in self.hashes.values() and not is_copy:
                return f"the run also names {name}, which its server may have used"
        return None

    def rounded_further(self, model: ModelIdentity) -> bool:
        """Say whether the run's server quantised something that these files hold more exactly."""
        declared = not self.is_gguf and _FLOATS.sub("", model.quantisation or "")
        return bool(declared or _ROUNDS_MORE.search(model.command or ""))


def _parts_of(path: Path) -> list[Path]:
    """List a GGUF file alone, or all parts of a split one."""
    split = re.fullmatch(r"(.*)-\d{5}-of-(\d{5})\.gguf", path.name)
    if split is None:
        return [path]
    names = (f"{split[1]}-{number:05}-of-{split[2]}.gguf" for number in range(1, int(split[2]) + 1))
    parts = [path.with_name(name) for name in names]
    for part in parts:
        if not part.is_file():
            raise CannotProceed(f"The part {part.name} is missing.", f"Put it beside {path.name}.")
    return parts


def find_weights(source: str) -> NamedWeights:
    """Hash a GGUF file, a Hugging Face folder, or the files of `ID[@REVISION]`, which are fetched once."""
    path = Path(source).expanduser().absolute()
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise CannotProceed(f"{source} is not a GGUF file.", "For safetensors, name their folder.")
        parts = _parts_of(path)
        return NamedWeights(path.name, path.parent, True, {part.name: file_sha256(part) for part in parts})
    if source.lower().endswith(".gguf") and not path.is_dir():
        raise CannotProceed(f"There is no file {source}.", "Check the path.")
    name, _, revision = (source, "", "") if path.is_dir() else source.partition("@")
    weights = Weights(name, revision or None)
    weights.prepare()
    if not any(weights.folder.glob("*.safetensors")):
        raise CannotProceed(
            f"{source} is no GGUF file, no Hugging Face id, and no folder with safetensors weights.",
            "Weights in a pickle, such as pytorch_model.bin, are never loaded.",
        )
    files = (file for file in sorted(weights.folder.iterdir()) if is_needed(file.name) and file.is_file())
    return NamedWeights(weights.name, weights.folder, False, {file.name: file_sha256(file) for file in files})
