"""Run a toolchain's own package client on the host. It fetches, and runs no package's code."""

import os
import ssl
from collections.abc import Sequence
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal_runners.host.children import Children

_SECONDS = 1800
_CERTIFICATE_VARIABLES = ("NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO")


def run_client(toolchain: Path, command: Sequence[str | Path], folder: Path, **variables: str) -> str:
    """These clients bring their own certificates, so they are told of the system's. Proxies pass through."""
    system = ssl.get_default_verify_paths().cafile
    certificates = dict.fromkeys(_CERTIFICATE_VARIABLES, system) if system else {}
    env = {**certificates, **os.environ, "PATH": f"{toolchain / 'bin'}:{os.defpath}", **variables}
    with Children() as children:
        ended = children.run([str(part) for part in command], timeout=_SECONDS, cwd=folder, env=env)
    if ended.exit_code != 0:
        raise CannotProceed(
            f"A toolchain's libraries could not be fetched:\n{ended.log[-2000:]}",
            "Try again. HTTPS_PROXY and SSL_CERT_FILE are honoured.",
        )
    return ended.log
