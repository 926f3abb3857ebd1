"""Mining a repository's history for real fixes: commits whose tests fail before them and pass after.

That is decided by exit codes in a checkout of the benchmark's own, so no verdict of the hall's enters into it.
"""

import re
import subprocess
from dataclasses import dataclass

from tenderhall_agents.projects import toolchains

CODE = re.compile(r"\.(py|go|rs|[cm]?[jt]sx?)$")
_TEST = re.compile(r"(^|/)(tests?|__tests__|spec|testdata)/|(^|/)test[_.-]|[_.-](tests?|spec|test-d)\.\w+$")
_INLINE_TESTS = b"\n#[cfg(test)]\nmod "
_COMMITS_SEARCHED, _MOST_LINES, _PATIENCE = 1_000, 600, 900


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
        rows = self.git("log", "--no-merges", f"-{_COMMITS_SEARCHED}", "--format=%H%x00%P%x00%s", self._tip)
        for commit, parent, title in (row.split("\0") for row in rows.decode(errors="replace").split("\n") if row):
            if parent and (fix := self._candidate(commit, parent, title)):
                self.git("checkout", "-q", "-f", "-B", "replay", parent)
                self.project = self._hall.client.add_project(self.path, base="replay")
                if self.project.check and self.passes(commit) and not self.passes(parent, fix.tests):
                    yield fix

    def _candidate(self, commit, parent, title):
        stats = self.git("diff", "--numstat", "--no-renames", "-z", parent, commit).decode().split("\0")[:-1]
        rows = [row.replace("-\t-\t", "0\t0\t").split("\t", 2) for row in stats]
        is_small = sum(int(added) + int(removed) for added, removed, _ in rows) <= _MOST_LINES
        if not is_small or b"160000" in self.git("diff", "--raw", "--abbrev=4", parent, commit):
            return None
        files = {path: self.read(commit, path) for _, _, path in rows}
        tests = {path: content for path, content in files.items() if _TEST.search(path)}
        sources, inline = [path for path in files if path not in tests and CODE.search(path)], {}
        for path in (path for path in sources if path.endswith(".rs")):
            was, now = ((each or b"").partition(_INLINE_TESTS) for each in (self.read(parent, path), files[path]))
            if was[0] and was[2] != now[2]:
                inline[path] = was[0] + now[1] + now[2]
        sources = [path for path in sources if self.read(parent, path) and files[path] != inline.get(path)]
        only_adds = not inline and all(removed == "0" for _, removed, path in rows if path in tests)
        return (
            Fix(commit, parent, title, files, tests | inline, sources, only_adds)
            if sources and tests | inline
            else None
        )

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


def write(folder, files):
    for path, content in files.items():
        if content is None:
            (folder / path).unlink(missing_ok=True)
        else:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
