"""The forge of a repository, found from its remote, and the token that goes to that host and to no other."""

import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from tenderhall_agents.forge.errors import BadToken, ForgeError
from tenderhall_agents.process.environment_variables import allowed
from tenderhall_base.repository_addresses import is_url

GITHUB = "https://github.com"

# GH_ENTERPRISE_TOKEN is left out, since gh would hand it out for any host.
_FOR_GH = ("GH_CONFIG_DIR", "XDG_CONFIG_HOME", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")
_NAME = re.compile(r"(?P<prefix>.*?)/?(?P<name>[\w.-]+/[\w.-]+?)(?:\.git)?/*")


@dataclass(frozen=True)
class Login:
    site: str  # Its pages start with this, as in https://github.com.
    name: str  # It has the form owner/repository.
    token: str = field(default="", repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.site).netloc

    @property
    def url(self) -> str:
        return f"{self.site}/{self.name}"

    def issue_number(self, given: str) -> int:
        """Reads an issue's address or its number. An address elsewhere is refused, and never called."""
        if number := re.fullmatch(rf"(?:(?:{re.escape(self.name)})?#)?([0-9]{{1,9}})", given, re.IGNORECASE):
            return int(number[1])
        own = re.escape(self.url.partition("://")[2])
        if number := re.fullmatch(
            rf"<?(?:https?://)?(?:www\.)?{own}/(?:issues|pulls?)/([0-9]{{1,9}})([/?#>].*)?", given, re.I
        ):
            return int(number[1])
        raise ForgeError(f"that is no issue of {self.url}; give an address such as {self.url}/issues/1, or a number")


def site_of(remote: str, tokens: Mapping[str, str], environment: Mapping[str, str]) -> Login:
    """Returns a login that has no token yet. `tokens` has them by site."""
    url = urlsplit(remote if "://" in remote else f"ssh://{re.sub(r':(?![^@]*[]@])/?', '/', remote, count=1)}")
    named = _NAME.fullmatch(url.path)
    if not (is_url(remote) and url.hostname and named):
        raise ForgeError("its remote is no address of a repository on GitHub, Gitea or Forgejo")
    if url.scheme in ("http", "https"):
        site = f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}{named['prefix']}"
        return Login(GITHUB if url.hostname in ("github.com", "www.github.com") else site, named["name"])
    # An address for ssh says nothing of the pages' port, and its host may be an alias.
    sites = {urlsplit(site).hostname: site for site in (*tokens, GITHUB)}
    host = url.hostname if url.hostname in sites else _host_behind(url.hostname, environment)
    return Login(sites.get(host) or sites.get(host.removeprefix("ssh.")) or f"https://{host}", named["name"])


def _host_behind(alias: str, environment: Mapping[str, str]) -> str:
    found = re.search(r"^hostname (\S+)$", _printed(["ssh", "-G", "--", alias], allowed(environment)), re.MULTILINE)
    return found[1].lower() if found else alias


def with_token(login: Login, tokens: Mapping[str, str], environment: Mapping[str, str]) -> Login:
    token = tokens.get(login.site, "")
    if not token and login.site == GITHUB:
        token = environment.get("GH_TOKEN") or environment.get("GITHUB_TOKEN", "")
    if not token and login.site == f"https://{login.host}":
        token = _printed(["gh", "auth", "token", "--hostname", login.host], allowed(environment, _FOR_GH))
    if not token.strip():
        raise BadToken(f"there is no token for {login.host}. {how_to_sign_in(login)}")
    return Login(login.site, login.name, token.strip())


def how_to_sign_in(login: Login) -> str:
    setting = f"FORGE_TOKENS={login.site.removeprefix('https://')}=TOKEN into the hall's .env"
    return (
        f"Run `gh auth login`, or put {setting}." if login.site == GITHUB else f"Put {setting}."
    ) + " It needs no restart."


def _printed(argv: list[str], environment: dict[str, str]) -> str:
    """Returns what a program prints, or "" if it is missing or fails."""
    try:
        return subprocess.check_output(
            argv, env=environment, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=20, text=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
