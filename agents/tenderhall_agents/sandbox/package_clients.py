"""The settings of pip, uv, npm, Go, Cargo and their kind: their mirrors, their certificates and their passwords."""

import base64
import contextlib
import netrc
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from string import Template
from urllib.parse import unquote, urlsplit

from tenderhall_agents.sandbox.keys import Key
from tenderhall_agents.sandbox.shown_paths import user_home
from tenderhall_base.addresses import listed_host
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import read_text

_OF_THE_SYSTEM = ("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/etc/npmrc", "/usr/etc/npmrc")
_IN_HOME = (".pip/pip.conf", ".npmrc", ".yarnrc", ".yarnrc.yml", ".m2/settings.xml")
_IN_CONFIG = ("pip/pip.conf", "uv/uv.toml", "pypoetry/config.toml", "pnpm/rc", "go/env")
# Without these, the clients keep their caches in the sandbox's own home.
MOVING_A_CACHE = ("GOPATH", "GOMODCACHE", "GOCACHE", "CARGO_HOME")
_NAMING_A_SOURCE = re.compile(r"(PIP|UV)_\w*(INDEX|LINKS)\w*|\w*NPM_\w*REGISTRY|GOPROXY", re.IGNORECASE)
NAMING_CERTIFICATES = (
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"),
    *("NPM_CONFIG_CAFILE", "CARGO_HTTP_CAINFO"),
)

_ADDRESS = re.compile(r"""https?://[^\s"'<>,|]+""")
_PATH = re.compile(r"""(?:^|(?<=[\s"'=,])|(?<=file://))~?/[^\s"',/][^\s"',]*""")
_COMMENT = re.compile(r"^\s*[#;].*|<!--(?s:.*?)-->", re.MULTILINE)
_NPM_TOKEN = re.compile(r"""^\s*(//\S*?)?:?(_authToken|_auth|_password|username)\s*=\s*["']?([^\s"']+)""", re.MULTILINE)
_NPM_REGISTRY = re.compile(r"""^\s*registry\s*=\s*["']?([^\s"']+)""", re.MULTILINE)
_PROXY = re.compile(r"""^\s*(?:https?-?)?proxy\s*[=:]\s*["']?(http[^\s"']+).*""", re.MULTILINE | re.IGNORECASE)
_LEFT_OUT = re.compile(
    r"""^[^=\n]*?(token|passw(or)?d|passphrase|secret|_auth|ident|\bkey|\bcache(-dir|folder)?|store-dir|target-dir
        |\bGO(PATH|MODCACHE|CACHE))(["']?\s*(=|:\s)|["']\s).*
      | <(?P<tag>password|passphrase|httpHeaders|proxies|localRepository|properties)>(?s:.*?)</(?P=tag)>""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)

_PACKAGES = (".whl", ".tar.gz", ".tgz", "index.html")
_PIPS_OWN = "from pip._internal.models.index import PyPI as p; print(p.url, f'https://{p.file_storage_domain}')"
# Each client names its own default registry, when a project has one of these files.
_QUESTIONS = {
    r"pyproject\.toml|setup\.py|.*requirements.*\.txt": ("python3", "-c", _PIPS_OWN),
    r"package\.json": ("npm", "config", "get", "registry"),
    r"go\.mod": ("go", "env", "GOPROXY", "GOSUMDB"),
}


class Clients:
    """What a sandbox gets of the clients' settings. Passwords are taken out, and become keys that the proxy adds."""

    def __init__(self, host: Mapping[str, str], env: Mapping[str, str]) -> None:
        self._host, self._user = host, user_home(host)
        self.addresses: list[str] = []
        self.keys: list[Key] = []
        self.proxy = ""
        self.certificates = [Path(env[name]) for name in NAMING_CERTIFICATES if name in env]
        self.folders = [Path(folder) for folder in env.get("SSL_CERT_DIR", "").split(os.pathsep)]
        self.variables = {name: self._take_sources(env[name]) for name in filter(_NAMING_A_SOURCE.fullmatch, env)}
        self.files: dict[Path, str] = {}
        for place, source in self._settings_files().items():
            with contextlib.suppress(Invalid):  # The client could not read it either.
                self.files[place] = self._take_file(read_text(source))
        self._take_netrc()

    @property
    def hosts(self) -> set[str]:
        return set(_hosts_of(self.addresses))

    def _settings_files(self) -> dict[Path, Path]:
        """Maps the place where a client looks inside the sandbox to the host's file."""
        host, user = self._host, self._user
        config, cargo = Path(host.get("XDG_CONFIG_HOME") or user / ".config"), host.get("CARGO_HOME") or user / ".cargo"
        same = [*map(Path, (*_OF_THE_SYSTEM, host.get("PIP_CONFIG_FILE", ""))), *(user / name for name in _IN_HOME)]
        found = {path: path for path in same} | {user / ".config" / name: config / name for name in _IN_CONFIG}
        found |= {user / ".cargo" / name: Path(cargo, name) for name in ("config", "config.toml")}
        return {place: path for place, path in found.items() if path.is_absolute() and os.path.isfile(path)}  # noqa: PTH113

    def _take_file(self, text: str) -> str:
        text = _COMMENT.sub("", text)
        self.keys += self._npm_keys(text)
        self.proxy = next(iter(_PROXY.findall(text)), self.proxy)
        text = re.sub(r'\s(xmlns|xsi)[:\w]*="[^"]*"', "", _LEFT_OUT.sub("", _PROXY.sub("", text)))
        return "\n".join(map(self._take_line, text.split("\n")))

    def _npm_keys(self, text: str) -> Iterator[Key]:
        given = {
            (at, kind): Template(value).safe_substitute(self._host) for at, kind, value in _NPM_TOKEN.findall(text)
        }
        for (address, kind), value in given.items():
            # A token names no scheme, so it goes over plain HTTP only to a registry that is listed in that way.
            scheme = "http" if f"http:{address.rstrip('/')}" in text else "https"
            urls = [f"{scheme}:{address}"] if address else _NPM_REGISTRY.findall(text)
            with contextlib.suppress(ValueError):
                secret = f"{'Bearer' if kind == '_authToken' else 'Basic'} {value}"
                if kind == "_password":
                    secret = _basic(given.get((address, "username"), ""), base64.b64decode(value).decode())
                if kind != "username" and "${" not in value:
                    yield from (Key(url, secret) for url in urls if listed_host(url))

    def _take_line(self, line: str) -> str:
        if re.search(r"(cert|cafile|cainfo|cafilepath)\W", line, re.IGNORECASE):
            self.certificates += self._paths_in(line)
            return line
        return self._take_sources(line, has_folders=bool(re.search(r"^\s|links|index|directory|registry|file:", line)))

    def _take_sources(self, text: str, *, has_folders: bool = True) -> str:
        self.folders += self._paths_in(text) if has_folders else []
        return _ADDRESS.sub(lambda found: self._take_address(found[0]), text)

    def _take_address(self, url: str) -> str:
        scheme, _, rest = url.partition("://")
        login, _, place = rest.rpartition("@") if "@" in rest.partition("/")[0] else ("", "", rest)
        self.addresses.append(bare := f"{scheme}://{place}")
        if login and any(_hosts_of([bare])):
            name, _, password = Template(login).safe_substitute(self._host).partition(":")
            self.keys.append(Key(bare, _basic(unquote(name), unquote(password))))
        return bare

    def _take_netrc(self) -> None:
        with contextlib.suppress(OSError, ValueError, netrc.NetrcParseError):
            logins = netrc.netrc(self._user / ".netrc").hosts
            for url in self.addresses:
                if login := logins.get(urlsplit(url).hostname or ""):
                    self.keys.append(Key(url, _basic(login[0], login[2] or "")))

    def _paths_in(self, text: str) -> list[Path]:
        return [self._user / path[2:] if path.startswith("~") else Path(path) for path in _PATH.findall(text)]


def packages_in(text: str) -> Iterator[Path]:
    """Yields the package files that a text names by their absolute paths, and the folders that hold only such."""
    for path in map(Path, _PATH.findall(text.replace("file:/", " /").replace(" ///", " /"))):
        with contextlib.suppress(OSError):
            files = list(path.iterdir()) if path.is_dir() else [path]
            if path.is_absolute() and files and all(file.name.endswith(_PACKAGES) for file in files):
                yield path


def default_hosts(files: Iterable[str], environment: Mapping[str, str]) -> set[str]:
    """Asks the clients that a project with these files would use for their registries."""
    names = {Path(file).name for file in files}
    asked = (question for pattern, question in _QUESTIONS.items() if any(map(re.compile(pattern).fullmatch, names)))
    return {host for question in asked for host in _answer(question, frozenset(environment.items()))}


@lru_cache(maxsize=64)
def _answer(question: tuple[str, ...], variables: frozenset[tuple[str, str]]) -> list[str]:
    env = dict(variables)
    if not (program := shutil.which(question[0], path=env.get("PATH"))):
        return []
    try:
        said = subprocess.run([program, *question[1:]], env=env, cwd="/", capture_output=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    words = re.split(r"[\s,|]+", os.fsdecode(said))
    return list(
        _hosts_of(re.sub(r"//[^/]*@", "//", word.partition("+")[0]) for word in words if "." in word or ":" in word)
    )


def _hosts_of(addresses: Iterable[str]) -> Iterator[str]:
    for address in addresses:
        with contextlib.suppress(ValueError):
            yield listed_host(address)


def _basic(name: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{name}:{password}'.encode()).decode()}"
