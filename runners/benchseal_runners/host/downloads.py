"""Pinned inputs: from BENCHSEAL_DATA if they are there, or else downloaded once and checked by hash."""

import os
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.format.files import file_sha256
from benchseal.locations import cache_folder
from benchseal_runners.host.cache import fill_once

_RETRIES = Retry(
    total=5, connect=1, other=0, backoff_factor=1, status_forcelist=(403, 408, 429, 500, 502, 503, 504)
)
"""Half a minute in all, or as long as Retry-After asks. Maven Central sends a 403 that passes."""


@dataclass(frozen=True)
class PinnedFile:
    name: str
    sha256: str
    urls: tuple[str, ...]

    @property
    def cached(self) -> Path:
        return cache_folder() / "downloads" / self.sha256[:16] / self.name


def in_data_folder(name: str) -> Iterator[Path]:
    """Each file or folder of that name, at any depth of BENCHSEAL_DATA."""
    if not (chosen := os.environ.get("BENCHSEAL_DATA")):
        return
    root = Path(chosen).expanduser().resolve()
    if not root.is_dir():
        raise CannotProceed(
            f"BENCHSEAL_DATA names {root}, which is not a folder.", "Correct it, or unset it."
        )
    seen = set()
    for folder, folders, files in os.walk(root, followlinks=True):
        seen.add(Path(folder).resolve())
        folders[:] = sorted(
            sub for sub in folders if sub != ".git" and Path(folder, sub).resolve() not in seen
        )
        if name in folders or name in files:
            yield Path(folder, name)


def find_pinned(pinned: PinnedFile) -> Path | None:
    """Find a pinned file on this machine. A user's copy with other bytes is an error, never skipped."""
    copies = [path for path in in_data_folder(pinned.name) if path.is_file()]
    for path in (*copies, *([] if copies else [pinned.cached])):
        if path.is_file() and file_sha256(path) == pinned.sha256:
            return path
    if copies:
        raise CannotProceed(
            f"{copies[0]} is not the pinned file: its SHA-256 should be {pinned.sha256}.",
            "Replace it, or move it away so that benchseal downloads the right one.",
        )
    return None


def fetch_pinned(pinned: PinnedFile) -> Path:
    """Give a pinned file's path, and download it if it is not on this machine."""
    if found := find_pinned(pinned):
        return found
    if pinned.cached.exists() and file_sha256(pinned.cached) != pinned.sha256:
        pinned.cached.unlink(missing_ok=True)
    return fill_once(pinned.cached, partial(_download, pinned))


class _SystemTrust(HTTPAdapter):
    """Trusts the system's certificates and SSL_CERT_FILE, beside those that requests brings."""

    def build_connection_pool_key_attributes(self, *arguments: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments)
        return host, {**pool, "ssl_context": ssl.create_default_context()}


def _download(pinned: PinnedFile, target: Path) -> None:
    faults = []
    for url in pinned.urls:
        say(f"Downloading {url}")
        try:
            _save(url, target)
        except requests.RequestException as error:
            faults.append(f"  {url}: {error}")
            continue
        if file_sha256(target) == pinned.sha256:
            return
        faults.append(f"  {url}: its SHA-256 is not {pinned.sha256}")
    raise CannotProceed(
        "\n".join([f"{pinned.name} could not be downloaded:", *faults]),
        "Try again, or put the file into a folder and name that folder in BENCHSEAL_DATA.",
    )


def _save(url: str, target: Path) -> None:
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, _SystemTrust(max_retries=_RETRIES))
        with session.get(url, stream=True, timeout=60) as response, target.open("wb") as file:
            response.raise_for_status()
            file.writelines(response.iter_content(2**20))
