"""A bundle's files on the site: the same bytes, under names that no browser or web server runs."""

import re

from benchseal.format.files import Files
from benchseal.format.run_folder import slug
from benchseal_site.build.staging import Staging

_PLAIN = re.compile("[a-z0-9][a-z0-9-]{0,79}")
_PNG = b"\x89PNG\r\n\x1a\n"


def served_name(path: str, data: bytes) -> str:
    """Give the name under which a raw file is served.

    It has one dot, since servers also act on inner extensions, and no two paths get the same name.
    """
    *folders, name = path.split("/")
    stem, _, extension = name.rpartition(".")
    if extension == "png" and data.startswith(_PNG):
        name = f"{_part(stem)}.png"
    elif extension == "json":
        name = f"{_part(stem)}.json"
    else:
        name = f"{slug(name)}.{'bin' if 0 in data[:8000] and extension != 'log' else 'txt'}"
    return "/".join((*map(_part, folders), name))


def _part(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else f"{slug(name)}_"


class RawFiles:
    """Copies a file when a page first links to it. What no page links to stays in the bundle alone."""

    def __init__(self, files: Files, staging: Staging, folder: str) -> None:
        self._files = files
        self._staging = staging
        self._folder = folder
        self._published: dict[str, str] = {}

    def address(self, path: str) -> str:
        return self._published.get(path) or self.fetch(path)[1]

    def fetch(self, path: str) -> tuple[bytes, str]:
        """Its bytes and its address, for a page that also shows it."""
        data = self._files.read(path)
        if path not in self._published:
            self._published[path] = self._staging.file(f"{self._folder}/{served_name(path, data)}", data)
        return data, self._published[path]
