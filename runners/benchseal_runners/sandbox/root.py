"""The root that both back ends show: a shell, a few tools and the C library. None is the host's."""

import shutil
from pathlib import Path

from benchseal.format.records import digest
from benchseal.locations import cache_folder
from benchseal_runners.host.cache import fill_once
from benchseal_runners.host.conda import Environment, open_to_all
from benchseal_runners.host.platforms import LOCKED, this_platform
from benchseal_runners.sandbox.backend import sandbox_user

PACKAGES = Environment(Path(__file__).with_name("sandbox-root.lock.json"), "/usr")
HOSTNAME = "localhost"

_SYSROOT = (this_platform() or LOCKED).sysroot
_COPIES = {
    "bin/*": "usr/bin",
    "lib/*.so*": "usr/lib",
    "share/zoneinfo": "usr/share",
    f"{_SYSROOT}/lib64/*.so*": "usr/lib",
    f"{_SYSROOT}/usr/bin/get*": "usr/bin",
    f"{_SYSROOT}/usr/lib64/locale/C.utf8": "usr/lib/locale",
}
LINKS = {"bin": "usr/bin", "lib": "usr/lib", "lib64": "usr/lib"}
_INNER_LINKS = {"usr/lib64": "lib", "usr/bin/sh": "bash"}
_TEXTS = {
    "etc/passwd": "root:x:0:0::/:/bin/sh\nsandbox:x:{0}:{1}::/tmp:/bin/sh\n",
    "etc/group": "root:x:0:\nsandbox:x:{1}:\n",
    "etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}


def root_sha256() -> str:
    return digest([PACKAGES.sha256, _COPIES, LINKS, _INNER_LINKS, _TEXTS])


def root_contents() -> dict[str, str]:
    return {package.name: package.version for package in PACKAGES.lock.packages}


def root_folder() -> Path:
    return cache_folder() / "toolchains" / f"image-{digest([root_sha256(), sandbox_user()])[:12]}"


def build_root() -> Path:
    return fill_once(root_folder(), _assemble)


def _assemble(root: Path) -> None:
    prefix = PACKAGES.install()
    for pattern, folder in _COPIES.items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        for source in prefix.glob(pattern):
            if source.is_dir():
                shutil.copytree(source, root / folder / source.name, symlinks=True)
            else:
                shutil.copy(source, root / folder, follow_symlinks=False)
    for name, target in (LINKS | _INNER_LINKS).items():
        (root / name).symlink_to(target)
    (root / "etc").mkdir()
    for name, text in _TEXTS.items():
        (root / name).write_text(text.format(*sandbox_user()))
    open_to_all(root)
