"""Where an endpoint is, and how much of that may go on record."""

import ipaddress
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from benchseal.errors import CannotProceed
from benchseal_runners.host.public_names import is_public_service


@dataclass(frozen=True)
class Address:
    url: str
    host: str
    port: int

    @property
    def _ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        try:
            return ipaddress.ip_address(self.host)
        except ValueError:
            return None

    @property
    def local(self) -> bool:
        """Decided from the text alone, so that nothing is contacted to find out."""
        return self._ip.is_loopback or self._ip.is_unspecified if self._ip else self.host == "localhost"

    @property
    def service(self) -> str | None:
        """The host, if it is a well-known service's. That of a pod or a tunnel may be its only password."""
        return self.host if is_public_service(self.host) else None

    def route(self, path: str) -> str:
        parts = urlsplit(self.url)
        return parts._replace(path=parts.path.rstrip("/") + path).geturl()

    def server_route(self, path: str) -> str:
        """A route that lies beside /v1, such as /health."""
        parts = urlsplit(self.url)
        return parts._replace(path=parts.path.rstrip("/").removesuffix("/v1") + path).geturl()

    def in_use(self) -> bool:
        try:
            socket.create_connection((self.host, self.port), timeout=2).close()
        except OSError:
            return False
        return True


def parse_address(url: str, setting: str = "model.base_url") -> Address:
    example = "Write it like http://127.0.0.1:8080/v1."
    try:
        parts = urlsplit(url.strip())
        port = parts.port or (443 if parts.scheme == "https" else 80)
        host = (parts.hostname or "").encode("idna").decode()
    except ValueError as error:
        raise CannotProceed(f"{setting} is not a URL: {error}.", example) from None
    if (
        parts.scheme not in ("http", "https")
        or not host
        or len(url.split()) > 1
        or not url.strip().isprintable()
    ):
        raise CannotProceed(
            f"{setting} must begin with http:// or https:// and a host, and hold no space.", example
        )
    if parts.username or parts.password:
        raise CannotProceed(
            f"{setting} holds a user name or password.",
            "Put the key into an environment variable, and name that in model.api_key_env.",
        )
    base = parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions"))
    return Address(base.geturl(), host, port)


def free_address() -> Address:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return parse_address(f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
