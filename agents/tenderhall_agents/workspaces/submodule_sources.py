"""The submodules of a checkout, which are filled from the user's own copies where those have the commit."""

import contextlib
import posixpath
from collections.abc import Mapping
from pathlib import Path

from tenderhall_agents.workspaces.git import FETCH, Git, GitFailed
from tenderhall_agents.workspaces.local_repository import Repository
from tenderhall_agents.workspaces.remote_repository import Mirror
from tenderhall_base.errors import Invalid


def links_in(files: Mapping[str, str]) -> dict[str, str]:
    """Returns the commit of each submodule, by its path."""
    return {path: entry.split()[2] for path, entry in files.items() if entry.startswith("160000")}


def declared(git: Git, *source: str) -> dict[str, tuple[str, str]]:
    """Returns the name and the URL of each submodule that a `.gitmodules` lists, by its path."""
    try:
        settings = git.settings("--no-includes", *source)
    except GitFailed:
        return {}
    names = {path: key.removesuffix(".path") for key, path in settings.items() if key.endswith(".path")}
    return {path: (key.removeprefix("submodule."), settings.get(f"{key}.url", "")) for path, key in names.items()}


class Submodules:
    def __init__(self, repository: Repository, mirrors: Path, environment: Mapping[str, str]) -> None:
        self._repository, self._mirrors, self._environment = repository, mirrors, environment
        self._sources: dict[tuple[str, str], Repository | None] = {}
        self.problems: dict[str, str] = {}  # Why each submodule that stays empty could not be had.

    def source(self, git: Git, base: str, path: str, commit: str) -> Repository | None:
        """Returns a repository that has this commit of a submodule of `base`."""
        listed = declared(git, "--blob", f"{base}:.gitmodules")
        return self._source(self._repository, path, *listed[path], commit) if path in listed else None

    def fill(self, folder: Path, parent: Repository, git: Git, links: dict[str, str], base: str) -> None:
        listed = declared(git, "--blob", f"{base}:.gitmodules") if links else {}
        for path, commit in links.items():
            if path in listed and (source := self._source(parent, path, *listed[path], commit)):
                own = Git(folder / path, self._environment, GIT_LFS_SKIP_SMUDGE="0")
                own("init", "-q", "--template=", f"--object-format={source.git('rev-parse', '--show-object-format')}")
                own("-c", "protocol.version=2", *FETCH, "--keep", "--depth=1", source.git_folder, commit)
                lfs = (f"lfs.storage={source.git_folder / 'lfs'}", f"remote.origin.url={source.upstream}")
                own("-c", lfs[0], "-c", lfs[1], "checkout", "-q", "--detach", commit)
                self.fill(folder / path, source, own, links_in(own.files(commit)), commit)

    def _source(self, parent: Repository, path: str, name: str, url: str, commit: str) -> Repository | None:
        if (path, commit) not in self._sources:
            try:
                self._sources[path, commit] = self._find(parent, path, name, url, commit)
            except Invalid as error:
                self._sources[path, commit], self.problems[path] = None, str(error)
        return self._sources[path, commit]

    def _find(self, parent: Repository, path: str, name: str, url: str, commit: str) -> Repository:
        for place in (parent.git.cwd / path, parent.git_folder / "modules" / name):
            with contextlib.suppress(Invalid):
                if (own := Repository(place, self._environment)).git.has(commit):
                    return own
        url = parent.settings.get(f"submodule.{name}.url") or _resolved(parent.upstream, url)
        mirror = Mirror(url, self._mirrors, self._environment, commit)
        mirror.commit(commit)
        return mirror


def _resolved(upstream: str, url: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    host, colon, path = upstream.rpartition(":")
    return host + colon + posixpath.normpath(f"{path}/{url}".replace("///", "\0")).replace("\0", "///")
