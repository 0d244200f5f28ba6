"""A bundle's files on the site, under names that no browser or web server runs."""

import re
from codecs import BOM_UTF8

from benchseal.format.files import Files
from benchseal.format.records import sha256
from benchseal.format.run_folder import slug
from benchseal_site.build.staging import Staging
from benchseal_site.html.markup import Content, code, link

_PLAIN = re.compile("[a-z0-9][a-z0-9-]{0,79}")
_PNG = b"\x89PNG\r\n\x1a\n"


def served_name(path: str, data: bytes) -> str:
    """Give the name under which a raw file is served.

    It has one dot, since servers also act on inner extensions, and no two paths get the same name. Its
    innermost folder becomes part of it: a folder for each task would take as much disk as the task's record.
    """
    *folders, name = path.split("/")
    stem, _, extension = name.rpartition(".")
    if extension == "png" and data.startswith(_PNG):
        name = f"{_part(stem)}.png"
    elif extension == "json":
        name = f"{_part(stem)}.json"
    else:
        name = f"{slug(name)}.{'bin' if 0 in data[:8000] and extension != 'log' else 'txt'}"
    return "_".join(filter(None, ("/".join(map(_part, folders)), name)))


def _part(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else f"{slug(name)}_"


class RawFiles:
    """Gives out addresses, and copies the files that a page links to. The rest are only in the bundle.

    A link cannot lead into the zip, because a page that is opened from disk may not read another file.
    """

    def __init__(self, files: Files, staging: Staging, folder: str) -> None:
        self._files = files
        self._staging = staging
        self._folder = folder
        self._addresses: dict[str, str] = {}
        self.shown: set[str] = set()
        """The files whose content is on a page."""

    def address(self, path: str) -> str:
        if path not in self._addresses:
            # A JSON file's name does not depend on its content.
            self._name(path, b"" if path.endswith(".json") else self._files.read(path))
        return self._addresses[path]

    def fetch(self, path: str) -> tuple[bytes, str]:
        """Give a file's bytes and its address, for a page that shows it."""
        data = self._files.read(path)
        self._name(path, data)
        self.shown.add(path)
        # Before an excerpt can cut a key in two.
        return self._staging.scanner.redacted(data), self._addresses[path]

    def text(self, text: str) -> str:
        """Give a file of its own to a text that is too long for its page, and return its address."""
        data = self._staging.scanner.redacted(text.encode(errors="replace"))
        return self._staging.file(f"{self._folder}/text-{sha256(data)[:16]}.txt", _marked(data))

    def in_bundle(self, path: str) -> Content:
        """Say where to get a file that the site does not serve by itself."""
        run = self._folder.rpartition("/")[0]
        bundle = f"{run}/bundle-{run.rpartition('/')[2]}.zip"
        return "in ", link(bundle, "the bundle", download=True), ", at ", code(f"data/{path}")

    def _name(self, path: str, data: bytes) -> None:
        self._addresses[path] = f"{self._folder}/{served_name(path, data)}"

    def copy_linked(self) -> None:
        """Call it once the run's pages are staged."""
        for path, address in self._addresses.items():
            if address in self._staging.linked:
                data = self._staging.scanner.redacted(self._files.read(path))
                self._staging.file(address, _marked(data) if address.endswith(".txt") else data)


def _marked(text: bytes) -> bytes:
    """Put a byte-order mark before text that is not ASCII, since many servers name no encoding."""
    return text if text.isascii() or text.startswith(BOM_UTF8) else BOM_UTF8 + text
