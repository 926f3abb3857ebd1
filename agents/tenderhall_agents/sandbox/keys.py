"""Keys, which the proxy adds to a request outside the sandbox, and blanks out of the answer."""

import base64
import contextlib
import hmac
import re
import secrets
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from tenderhall_agents.sandbox import aws_signature

Headers = list[tuple[str, str]]

# A service may repeat any other header in an error, in a form that the proxy would not recognise.
CARRIES_A_KEY = re.compile(r"auth|key|token|secret|password|cookie", re.IGNORECASE)
_SALT = secrets.token_bytes()


@dataclass(frozen=True)
class Key:
    """Inside, the variable has a stand-in for the secret. With no variable, the secret is a mirror's Authorization."""

    url: str
    secret: str = field(repr=False)
    variable: str = ""
    is_a_models: bool = False  # It is for the agent's own program, and not for its commands.

    @property
    def is_tls(self) -> bool:
        return self.url.startswith("https:")

    @property
    def stand_in(self) -> str:
        return f"stand-in-{hmac.digest(_SALT, self.secret.encode(), 'sha256').hex()[:12]}"

    def is_asked_for_in(self, request: str) -> bool:
        """A signature that is made with the stand-in does not show it."""
        return self.stand_in in request or self.variable == aws_signature.VARIABLE


def of_a_model(environment: Mapping[str, str], names: Iterable[str], url: str, shared: Container[str]) -> list[Key]:
    """The operator has given the `shared` variables to the agent's commands as well."""
    return [
        Key(url, secret, name, name not in shared) for name in names if (secret := environment.get(name, "").strip())
    ]


def added(keys: Sequence[Key], method: str, target: str, headers: Headers) -> tuple[str, Headers]:
    """Returns a request's target and headers with the keys in them."""
    # The signature comes last, since it covers the other headers.
    for key in sorted((key for key in keys if key.variable), key=lambda key: key.variable == aws_signature.VARIABLE):
        if key.variable == aws_signature.VARIABLE:
            headers = aws_signature.renewed(key.secret, method, target, headers)
            continue
        path, mark, query = target.partition("?")
        target = path + mark + query.replace(key.stand_in, quote(key.secret, safe=""))
        headers = [(name, _replaced(key, value) if CARRIES_A_KEY.search(name) else value) for name, value in headers]
        # A compressed answer could not be searched for the key.
        headers = [(name, value) for name, value in headers if name != "accept-encoding"]
    # A password that may also publish packages, or read other projects, serves only to fetch from its mirror.
    path = unquote(target.partition("?")[0])
    of_mirrors = [key for key in keys if not key.variable and path.startswith(_scope(key)) and ".." not in path]
    if of_mirrors and method in ("GET", "HEAD") and "authorization" not in dict(headers):
        nearest = max(of_mirrors, key=lambda key: (path.startswith(urlsplit(key.url).path), len(key.url)))
        headers = [*headers, ("authorization", nearest.secret)]
    return target, headers


def _scope(key: Key) -> str:
    """A mirror keeps its files beside its index, as in /team/simple and /team/files."""
    return unquote(urlsplit(key.url).path).rstrip("/").rpartition("/")[0] + "/"


def _replaced(key: Key, value: str) -> str:
    if value.startswith("Basic "):
        with contextlib.suppress(ValueError):
            login = base64.b64decode(value[6:], validate=True).decode().replace(key.stand_in, key.secret)
            return f"Basic {base64.b64encode(login.encode()).decode()}"
    return value.replace(key.stand_in, key.secret)


class Blanker:
    """Blanks keys out of a stream. It keeps the stream's length, so that the answer's framing stays right."""

    def __init__(self, keys: Sequence[Key]) -> None:
        # A shorter value is a dummy, and may be an ordinary word.
        self._secrets = [secret.encode() for key in keys if len(secret := key.secret.split(" ")[-1]) >= 12]
        self._held = b""

    def __call__(self, chunk: bytes) -> bytes:
        """Holds back an end that may be the start of a key. An empty chunk ends the stream."""
        data = self._held + chunk
        for secret in self._secrets:
            data = data.replace(secret, b"*" * len(secret))
        starts = [n for each in self._secrets for n in range(1, len(each)) if chunk and data.endswith(each[:n])]
        cut = len(data) - max(starts, default=0)
        self._held = data[cut:]
        return data[:cut]
