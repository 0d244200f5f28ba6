"""The four files of a data set. Real ones are hashed whenever read, and nothing stands in for them."""

import gzip
import zlib
from collections.abc import Mapping
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.format.records import sha256
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.records import Dataset
from benchseal_runners.host.downloads import PinnedFile, fetch_pinned, in_data_folder

MIRRORS = ("https://ossci-datasets.s3.amazonaws.com/mnist/",)
"""Where torchvision gets them. Its own download has no time limit."""

_PACKED_SHA256 = {
    pins.TRAIN_IMAGES: "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    pins.TRAIN_LABELS: "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    pins.TEST_IMAGES: "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    pins.TEST_LABELS: "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
_MAX_BYTES = 48 * 10**6
"""A little more than the largest file holds."""


def _download(name: str) -> PinnedFile:
    return PinnedFile(f"{name}.gz", _PACKED_SHA256[name], tuple(f"{mirror}{name}.gz" for mirror in MIRRORS))


def _users_copies(name: str) -> list[Path]:
    """One for each folder. An unpacked file goes before the packed one beside it, as in torchvision."""
    found = (path for form in (f"{name}.gz", name) for path in in_data_folder(form) if path.is_file())
    return list({path.parent: path for path in found}.values())


def _unpacked(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return file.read(_MAX_BYTES)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return b""


def _pinned(name: str) -> bytes:
    # Fashion-MNIST and others use the same names, so one right copy is enough.
    copies = _users_copies(name) or [fetch_pinned(_download(name))]
    for path in copies:
        if sha256(data := _unpacked(path)) == pins.MNIST_SHA256[name]:
            return data
    raise CannotProceed(
        f"{copies[0]} is not MNIST's {name}: unpacked, its SHA-256 should be {pins.MNIST_SHA256[name]}.",
        "Replace it, or move it out of BENCHSEAL_DATA so that benchseal downloads the right one.",
    )


def is_here(name: str) -> bool:
    return bool(_users_copies(name)) or _download(name).cached.is_file()


def check_mnist() -> str:
    """Hashes the files that are on this machine, and downloads none."""
    here = [_pinned(name) for name in pins.MNIST_SHA256 if is_here(name)]
    missing = len(pins.MNIST_SHA256) - len(here)
    return (
        f"{missing} of its files will be downloaded" if missing else "all four files have the pinned hashes"
    )


def read_files(dataset: Dataset) -> dict[str, bytes]:
    if dataset == "fake":
        from benchseal_runners.mnist.generated import generated_files

        return generated_files()
    return {name: _pinned(name) for name in pins.MNIST_SHA256}


def hashes(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: sha256(data) for name, data in files.items()}
