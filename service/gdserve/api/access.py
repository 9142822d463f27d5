"""Who may call: anyone with a key or, on a server without keys, only programs on this machine."""

import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from gdserve.errors import CannotStart, Forbidden, Unauthorized
from gdserve.settings import Settings

_OPEN_PATHS = ("/", "/docs", "/openapi.json", "/healthz", "/readyz")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_address(settings: Settings) -> None:
    if not settings.api_keys and not is_loopback(settings.host):
        raise CannotStart(f"Listening on {settings.host} would let anyone in. Set API_KEYS, or use --host 127.0.0.1.")


@lru_cache(maxsize=64)
def _names_this_machine(host_header: bytes) -> bool:
    try:
        return b"@" not in host_header and is_loopback(urlsplit("//" + host_header.decode()).hostname or "")
    except ValueError:
        return False


class Access:
    def __init__(self, settings: Settings) -> None:
        self._keys = [key.get_secret_value().encode() for key in settings.api_keys]

    def check(self, path: str, headers: dict[bytes, bytes]) -> None:
        is_open = path in _OPEN_PATHS or path.startswith("/static/")
        if self._keys:
            if not is_open:
                self._check_key(headers.get(b"authorization", b""))
            return
        # A web page can point a name of its own at 127.0.0.1, or simply post there.
        host = headers.get(b"host", b"localhost")
        if not _names_this_machine(host):
            raise Forbidden("foreign_host", "Without API_KEYS, this server answers only as localhost or 127.0.0.1.")
        from_elsewhere = headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
        if not is_open and (from_elsewhere or headers.get(b"origin", b"http://" + host) != b"http://" + host):
            raise Forbidden(
                "cross_site_request", "Without API_KEYS, this server refuses requests from other web pages."
            )

    def _check_key(self, authorization: bytes) -> None:
        scheme, _, token = authorization.partition(b" ")
        matches = [hmac.compare_digest(token.strip(), key) for key in self._keys]
        if scheme.lower() != b"bearer" or not any(matches):
            raise Unauthorized("unauthorized", "Send one of this server's API keys as Authorization: Bearer KEY.")
