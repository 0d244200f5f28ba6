"""The names that every tool and file system reads alike. `seal` and `verify` take no others."""

import re
import unicodedata
from collections.abc import Collection, Iterator

from benchseal.format.files import is_litter
from benchseal.format.records import Problem

_FAULTS = {
    r"%": "holds %, which BagIt tools decode and sha256sum does not",
    r"\\": "holds a backslash, which sha256sum and Windows take for something else",
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029]": "holds a control character or a line break",
    r"[\ud800-\udfff]": "is not valid UTF-8",
    r"\s\Z": "ends with a space, which some tools drop",
    r"\A\.{0,2}\Z": "is not a plain path inside the bag",
}
_ANY_FAULT = re.compile("|".join(_FAULTS))
_PLAIN = re.compile(r"[\w-][\w.-]*", re.ASCII)


def name_problems(names: Collection[str]) -> Iterator[Problem]:
    """Report each name that some tool or file system would misread."""
    folders: set[str] = set()
    for name in names:
        folder = name
        while "/" in folder and (folder := folder.rpartition("/")[0]) not in folders:
            folders.add(folder)
    seen: dict[str, str] = {}
    for path in (*sorted(folders), *names):
        if fault := _fault(path.rpartition("/")[2]):
            yield Problem("name", path, fault)
        folded = path.casefold()
        if folded not in seen:
            seen[folded] = path
        elif seen[folded] == path:
            yield Problem("name", path, "is both a file and a folder")
        else:
            yield Problem(
                "name", path, f"differs only by case from {seen[folded]}; some systems keep just one"
            )


def _fault(part: str) -> str | None:
    if is_litter(part):
        return "is a file manager's own file, which is never read"
    if _PLAIN.fullmatch(part):
        return None
    if _ANY_FAULT.search(part):
        return next(fault for pattern, fault in _FAULTS.items() if re.search(pattern, part))
    if not unicodedata.is_normalized("NFC", part):
        return "is not in Unicode's composed form (NFC), so other systems would rename it"
    return None
