"""Mining a repository's history for real fixes: commits whose tests fail before them and pass after.

The candidates are those of a trial. Exit codes in the benchmark's own checkout then decide, so that no verdict of the
hall's enters into it.
"""

import re
import subprocess
from dataclasses import dataclass

from tenderhall_agents.projects import toolchains
from tenderhall_agents.trials import history
from tenderhall_agents.workspaces.change_split import with_rust_tests_of
from tenderhall_agents.workspaces.git import Git

CODE = re.compile(r"\.(py|go|rs|[cm]?[jt]sx?)$")
_PATIENCE = 900


@dataclass(frozen=True)
class Fix:
    commit: str
    parent: str
    title: str
    files: dict[str, bytes | None]  # As the fix leaves them. None is for one that it deletes.
    tests: dict[str, bytes | None]  # Its tests alone, on the parent's code.
    sources: list[str]
    only_adds_tests: bool  # And only in test files.


class History:
    """A clone in which each fix's parent becomes the branch `replay`."""

    def __init__(self, source, folder, hall):
        self.path, self._own, self._hall = folder / source.name, folder / "by-hand", hall
        folder.mkdir()
        self._tools = toolchains.stand_ins(folder / "tools")
        for clone in (self.path, self._own):
            self.git("clone", "-q", "--shared", source, clone, cwd=folder)
            for row in self.git(
                "config", "--get-regexp", r"^submodule\..*\.url$", cwd=source, check=False
            ).splitlines():
                self.git("config", *row.decode().split(" ", 1), cwd=clone)
        self._tip = self.git("rev-parse", "HEAD").decode().strip()
        self.project = None

    def git(self, *args, cwd=None, check=True):
        argv = ["git", "-c", "protocol.file.allow=always", *map(str, args)]
        return subprocess.run(argv, cwd=cwd or self.path, env=self._hall.env, capture_output=True, check=check).stdout

    def read(self, commit, path):
        return self.git("cat-file", "blob", f"{commit}:{path}") if self.git("ls-tree", commit, "--", path) else None

    def fixes(self):
        """The newest first. While one is in hand, the project is added at its parent."""
        for candidate in history.candidates(Git(self.path, self._hall.env), self._tip):
            if fix := _fix_of(candidate):
                self.git("checkout", "-q", "-f", "-B", "replay", fix.parent)
                self.project = self._hall.client.add_project(self.path, base="replay")
                if self.project.check and self.passes(fix.commit) and not self.passes(fix.parent, fix.tests):
                    yield fix

    def passes(self, commit, files=None):
        self.git("checkout", "-q", "-f", "--detach", commit, cwd=self._own)
        self.git("clean", "-qfdx", "-e", "node_modules", "-e", "target", "-e", ".venv", cwd=self._own)
        self.git("submodule", "update", "-q", "--init", cwd=self._own, check=False)
        write(self._own, files or {})
        if not files and not self.run(self.project.setup, self._own):
            return False
        return self.run(self.project.check, self._own)

    def run(self, command, folder, **variables):
        path = f"{folder}/.venv/bin:{folder}/node_modules/.bin:{self._hall.env['PATH']}:{self._tools}"
        env = (
            self._hall.env | {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "GOFLAGS": "-count=1", "PATH": path} | variables
        )
        argv = ["timeout", str(_PATIENCE), "sh", "-ec", command]
        return not subprocess.run(argv, cwd=folder, env=env, capture_output=True, stdin=subprocess.DEVNULL).returncode

    def patch(self, fix, files):
        """What turns the fix's parent into these files."""
        if files is fix.files:
            return self.git("diff", "--binary", fix.parent, fix.commit)
        write(self.path, files)
        self.git("add", "--force", "--all")
        patch = self.git("diff", "--binary", "--cached")
        self.git("reset", "-q", "--hard")
        return patch


def _fix_of(found):
    """A look-alike needs a source file that the parent has, in a language that it knows."""
    sources = [path for path in found.sources if path in found.before and CODE.search(path)]
    files = {path: found.now(path) if path in found.after else None for path in found.changed}
    tests = {path: files[path] for path in found.tests}
    tests |= {path: with_rust_tests_of(found.was(path), found.now(path)) for path in found.inline_tests}
    stats = found.git.paths("diff", "--numstat", "--no-renames", found.parent, found.commit)
    removes = any(path in tests and count not in "0-" for _, count, path in (row.split("\t", 2) for row in stats))
    only_adds = not (found.inline_tests or removes)
    return Fix(found.commit, found.parent, found.title, files, tests, sources, only_adds) if sources else None


def write(folder, files):
    for path, content in files.items():
        if content is None:
            (folder / path).unlink(missing_ok=True)
        else:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
