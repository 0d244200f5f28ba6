"""The zip of each bundle that the site offers. It holds only what was signed."""

import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from benchseal.errors import BadEvidence
from benchseal.format.files import file_sha256
from benchseal.sealing.writer import members, staged
from benchseal.verifier.results import Verification

_HEADER_BYTES = 30 + 46
_END_BYTES = 22


@dataclass(frozen=True)
class Download:
    verification: Verification
    sha256: str | None
    """Of the given zip, taken before it was verified. None for a folder."""

    def write(self, target: Path) -> None:
        """Copy the given zip if it is as `seal` writes one. Pack any other again, which takes far longer."""
        source = self.verification.path
        if self.sha256 is None or not self._is_as_sealed():
            assert self.verification.bag
            with staged(members(self.verification.bag.whole), target):
                pass
        elif file_sha256(shutil.copyfile(source, target)) != self.sha256:
            raise BadEvidence(f"{source} was changed while the site was built.", "Build the site again.")

    def _is_as_sealed(self) -> bool:
        """Say whether the zip has the signed files in order, and no byte to spare for anything else."""
        found = self.verification
        assert found.bag and found.manifest_sha256
        names = [f"bundle-{found.manifest_sha256[:12]}/{name}" for name in sorted(found.bag.whole.names)]
        try:
            with zipfile.ZipFile(found.path) as archive:
                entries = archive.infolist()
        except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
            return False
        needed = sum(_HEADER_BYTES + 2 * len(one.filename.encode()) + one.compress_size for one in entries)
        return (
            [one.filename for one in entries] == names
            and {one.date_time for one in entries} == {(1980, 1, 2, 0, 0, 0)}
            and found.path.stat().st_size == needed + _END_BYTES
        )
