"""Calls to a forge's REST interface. githubkit makes them, with conditional requests; Gitea's is of the same make."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import githubkit
import httpx
from githubkit.cache import MemCacheStrategy
from githubkit.exception import RateLimitExceeded, RequestError, RequestFailed

from tenderhall_agents.forge.errors import BadToken, Denied, Missing, Outage, RateLimited, Refusal
from tenderhall_agents.forge.login import Login, how_to_sign_in
from tenderhall_base.addresses import is_loopback
from tenderhall_base.text import clean, headline

Json = dict[str, Any]

_PATIENCE = 30.0
_LEAST_PAUSE, _LONGEST_PAUSE = 1, 3_600
_CACHE_SECONDS = 86_400
_MOST_PAGES = 200


class Api:
    def __init__(self, root: str, login: Login, environment: Mapping[str, str], *, has_etags: bool) -> None:
        self.root, self._login = root, login
        self.last_answer = datetime.now(UTC)  # It is on the forge's clock, once that has answered.
        self._cache, self._cached_since, self._held_until = MemCacheStrategy(), time.monotonic(), 0.0
        is_remote = not is_loopback(urlsplit(root).hostname or "")
        self._client = githubkit.GitHub(
            login.token,
            base_url=root,
            user_agent="Tenderhall",
            timeout=_PATIENCE,
            auto_retry=False,  # It would sleep through a rate limit, and hold up every other project.
            http_cache=has_etags,  # A reply without one would be kept for hours, and never used.
            cache_strategy=self._cache,
            proxy=_proxy_for(root, environment),
            trust_env=is_remote,
            # Otherwise each poll loads the authorities anew, which takes nearly a megabyte that is seldom collected.
            ssl_verify=httpx.create_ssl_context(trust_env=is_remote),
        )

    @contextlib.contextmanager
    def connected(self) -> Iterator[None]:
        """The calls in this block share a connection."""
        if time.monotonic() - self._cached_since > _CACHE_SECONDS:  # The cache drops nothing by itself.
            self._cache.cleanup()
            self._cached_since = time.monotonic()
        with self._client:
            yield

    def get(self, path: str, **query: object) -> Any:
        return self.send("GET", path, query).json()

    def write(self, method: str, path: str, **body: object) -> Json:
        written: Json = self.send(method, path, {}, body).json()
        return written

    def linked_pages(self, path: str, inside: str = "", **query: object) -> Iterator[Json]:
        """Follows `Link` headers. Only their queries are used, so that no reply can send the token elsewhere."""
        for _ in range(_MOST_PAGES):
            response = self.send("GET", path, query)
            yield from (response.json()[inside] if inside else response.json()) or []
            if not (link := response.links.get("next")):
                return
            query = dict(httpx.URL(link["url"]).params)

    def numbered_pages(self, path: str, inside: str = "", **query: object) -> Iterator[Json]:
        """Reads until a page is empty, for lists that have no `Link` header."""
        for page in count(1):
            found = self.get(path, **query, page=page)
            if page > _MOST_PAGES or not (items := found[inside] if inside else found):
                return
            yield from items

    def send(self, method: str, path: str, query: Mapping[str, Any], body: Json | None = None) -> httpx.Response:
        host = self._login.host
        if (left := self._held_until - time.monotonic()) > 0:
            raise RateLimited(host, left)
        try:
            response = self._client.request(method, path, params=query, json=body).raw_response
        except RateLimitExceeded as error:
            raise self._held(error.retry_after.total_seconds()) from None
        except RequestFailed as error:
            raise self._failure(error.response.raw_response) from None
        except RequestError as error:
            cause = headline(str(error.exc) or type(error.exc).__name__, 200)
            raise Outage(f"{host} does not answer ({cause}). The hall keeps trying, and nothing is lost.") from None
        if "date" in response.headers:
            self.last_answer = parsedate_to_datetime(response.headers["date"])
        return response

    def _held(self, seconds: float) -> RateLimited:
        seconds = min(max(seconds, _LEAST_PAUSE), _LONGEST_PAUSE)
        self._held_until = time.monotonic() + seconds
        return RateLimited(self._login.host, seconds)

    def _failure(self, response: httpx.Response) -> Exception:
        host, status, said = self._login.host, response.status_code, clean(_message(response), [self._login.token])
        if status >= 500:
            return Outage(f"{host} answers with HTTP {status}. The hall keeps trying, and nothing is lost.")
        if status == 429 or (status == 403 and "rate limit" in said):
            return self._held(60)
        if status == 401:
            return BadToken(f"{host} refuses the token, which may have expired. {how_to_sign_in(self._login)}")
        kind = {403: Denied, 404: Missing, 410: Missing}.get(status, Refusal)
        return kind(f"{host} answers {response.request.method} {response.request.url.path} with HTTP {status}: {said}")


def _message(response: httpx.Response) -> str:
    try:
        found = response.json()
        details = (each.get("message", "") if isinstance(each, dict) else each for each in found.get("errors") or [])
        return headline(" ".join([found["message"], *details]), 500)
    except (ValueError, KeyError, TypeError, AttributeError):
        return response.reason_phrase


def _proxy_for(root: str, environment: Mapping[str, str]) -> str | None:
    """The runner's process does not inherit the host's proxies, so they come from its config."""
    proxies = {
        name.lower().removesuffix("_proxy"): value
        for name, value in environment.items()
        if name.lower().endswith("_proxy")
    }
    url = urlsplit(root)
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or is_loopback(url.hostname or "") or proxy_bypass_environment(url.netloc, proxies):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
