"""Who may call the server."""

import hashlib
import hmac
import ipaddress
import re

from ..errors import RequestError

Headers = dict[bytes, bytes]

# An orchestrator's probes carry no key, and these tell them only that the server is up.
HEALTH_PATHS = {"/health", "/v2/health/live", "/v2/health/ready"}
_HOST = re.compile(r"(?:\[(?P<v6>[^\]]+)\]|(?P<name>[^:]+))(?::\d*)?")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class KeyHolders:
    def __init__(self, key: bytes) -> None:
        # Digests have one length, so the time of a comparison tells nothing of the key's.
        self._digest = hashlib.sha256(key).digest()

    def check(self, path: str, headers: Headers) -> None:
        if path in HEALTH_PATHS:
            return
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        is_right = hmac.compare_digest(hashlib.sha256(key.strip()).digest(), self._digest)
        if not (is_right and scheme.lower() == b"bearer"):
            message = "this server needs its key, as the header 'Authorization: Bearer KEY'"
            raise RequestError(401, message, "invalid_api_key")


class LocalPrograms:
    """Without a key the server is on loopback, which a page in the user's browser can reach too.

    A browser names the page in `Origin`. It leaves that out where the page has pointed its own
    domain at loopback (DNS rebinding), but then `Host` has that domain.
    """

    def __init__(self, host: str) -> None:
        self._own_name = host.lower()

    def check(self, path: str, headers: Headers) -> None:
        if b"origin" in headers or headers.get(b"sec-fetch-site", b"none") != b"none":
            raise RequestError(403, "a web page may not use a server that has no key")
        match = _HOST.fullmatch(headers.get(b"host", b"localhost").decode("latin-1").lower())
        host = (match["v6"] or match["name"]) if match else ""
        if host != self._own_name and not is_loopback(host):
            raise RequestError(403, "a server that has no key answers only to a loopback Host")
