"""A language's /opt/benchseal under a sandbox that cannot mount, in a real folder of the same shape."""

import re
from pathlib import Path
from uuid import uuid4

from benchseal.format.records import digest
from benchseal_runners.exercism.languages.language import CACHE, REPORT, SEEDED, Language
from benchseal_runners.host.cache import relocated_folder
from benchseal_runners.sandbox import Mount
from benchseal_runners.sandbox.relocation import (
    open_folder,
    own_mount,
    relocated,
    require_a_plain_path,
)

_TOP = str(Path(CACHE).parent)


def relocated_mounts(language: Language, installed: list[Mount]) -> tuple[Path, list[Mount]]:
    """Make the language's folder, and give it with the mounts that lead through it.

    What differs from one command to the next is a link that leads each command to its own.
    """
    require_a_plain_path()
    top = relocated_folder() / f"{language.name}-{digest(language.built)[:12]}"
    targets = {mount.inside: str(relocated(mount.host, mount.inside)) for mount in installed}
    targets |= {inside: own_mount(inside) for inside in (SEEDED, REPORT, "/tmp")}
    open_folder(top)
    for inside, target in targets.items():
        if not (link := top / Path(inside).name).is_symlink():
            fresh = top / uuid4().hex
            fresh.symlink_to(target)
            fresh.replace(link)
    return top, [Mount(top / Path(mount.inside).name, mount.inside) for mount in installed]


def relocated_kit(language: Language, top: Path) -> dict[str, bytes]:
    """Give the kit's files with their paths in `top`. A pattern for any task's folder loses its /work."""
    names = {"/tmp/": f"{top}/tmp/", f"{REPORT}/": f"{top}{REPORT}/", _TOP: str(top), "/work/*": "/*"}
    pattern = re.compile("|".join(map(re.escape, names)))
    return {
        path: pattern.sub(lambda found: names[found[0]], data.decode()).encode()
        for path, data in language.kit.items()
    }
