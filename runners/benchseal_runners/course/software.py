"""The packages that a script's own interpreter had, read from the folders on its `sys.path`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import Distribution, distributions
from pathlib import Path

from benchseal.protocols.course import Software


@dataclass(frozen=True)
class _Package:
    version: str
    modules: frozenset[str]
    is_local: bool


def software_on(search_path: Sequence[str], modules: Collection[str]) -> Software:
    """List the packages in these folders. `modules` are the top-level ones that the script imported."""
    packages: dict[str, _Package] = {}
    for folder in map(Path, reversed(search_path)):
        if folder.is_dir():
            packages |= _packages_in(folder, folder.stat().st_mtime_ns)
    packages = dict(sorted(packages.items()))
    return Software(
        packages={name: package.version for name, package in packages.items()},
        imported=tuple(name for name, package in packages.items() if not package.modules.isdisjoint(modules)),
        local=tuple(name for name, package in packages.items() if package.is_local),
    )


@cache
def _packages_in(folder: Path, _modified: int) -> dict[str, _Package]:
    """Installing or removing a package changes its folder's time, and only then is it read again."""
    packages = {}
    for distribution in distributions(path=[str(folder)]):
        metadata = distribution.metadata
        if "Name" in metadata and "Version" in metadata:
            name = re.sub(r"[-_.]+", "-", metadata["Name"]).lower()
            packages[name] = _Package(
                metadata["Version"], _modules(name, distribution), _is_local(distribution)
            )
    return packages


def _modules(name: str, distribution: Distribution) -> frozenset[str]:
    """An editable install lists none of its modules, but is usually named as one."""
    listed = distribution.read_text("RECORD") or distribution.read_text("top_level.txt") or ""
    modules = re.findall(r"^(\w+)(?:/|\.py,|\.[\w.-]*so,|$)", listed, re.MULTILINE)
    return frozenset({*modules, name.replace("-", "_")})


def _is_local(distribution: Distribution) -> bool:
    """Whether it came from a folder, a file or a repository. An index may give its name to other code."""
    if (distribution.read_text("INSTALLER") or "").strip() == "conda":
        return False
    is_source_tree = distribution.read_text("SOURCES.txt") is not None
    return is_source_tree or distribution.read_text("direct_url.json") is not None
