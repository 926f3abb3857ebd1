"""The runner's connections to forges. Each is kept, with its cached replies, for as long as its token holds."""

import contextlib
from collections.abc import Mapping
from urllib.parse import urlsplit

from tenderhall_agents.forge.api import Api
from tenderhall_agents.forge.errors import ForgeError, Refusal
from tenderhall_agents.forge.gitea import Gitea
from tenderhall_agents.forge.github import GitHub
from tenderhall_agents.forge.login import GITHUB, Login
from tenderhall_agents.forge.protocol import Forge


class Connections:
    """Projects on one site share an `Api`, so that all of them heed a rate limit that one has met."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], tuple[type[GitHub | Gitea], Api]] = {}

    def to(self, login: Login, environment: Mapping[str, str]) -> Forge:
        if (login.site, login.token) not in self._known:
            self._known = {key: found for key, found in self._known.items() if key[0] != login.site}
            self._known[login.site, login.token] = _identified(login, environment)
        kind, api = self._known[login.site, login.token]
        return kind(api, login)


def _identified(login: Login, environment: Mapping[str, str]) -> tuple[type[GitHub | Gitea], Api]:
    if login.site == GITHUB or (urlsplit(login.site).hostname or "").endswith(".ghe.com"):
        return GitHub, Api(f"https://api.{login.host}", login, environment, has_etags=True)
    for kind, root, path, field in (
        (Gitea, "v1", "/version", "version"),
        (GitHub, "v3", "/meta", "verifiable_password_authentication"),
    ):
        api = Api(f"{login.site}/api/{root}", login, environment, has_etags=kind is GitHub)
        # A sign-in page is no JSON.
        with contextlib.suppress(Refusal, ValueError):
            if field in api.get(path):
                return kind, api
    raise ForgeError(f"{login.site} does not answer as GitHub, Gitea or Forgejo does")
