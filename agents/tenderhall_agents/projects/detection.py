"""Guesses at a project's set-up and check, from the files that its repository already has."""

import configparser
import contextlib
import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import json5
import yaml

from tenderhall_agents.workspaces.file_rules.check_settings import setting_at
from tenderhall_agents.workspaces.file_rules.tests_or_code import is_test

_FOR_TESTS = ("test", "tests", "testing", "dev", "development")
_REQUIREMENTS = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt")
_REQUIREMENTS_IN_FOLDERS = ("requirements/{}.txt", "{}/requirements.txt")
_NODE_INSTALLS = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci"),
    "npm-shrinkwrap.json": ("npm", "npm ci"),
    "bun.lock": ("bun run", "bun install --frozen-lockfile"),
}
_LOADERS: dict[str, Callable[[str], Any]] = {"toml": tomllib.loads, "json": json5.loads, "yml": yaml.safe_load}
_VENV = "python3 -m venv .venv"
# A recipe that was written for a container must not change the user's machine.
_CHANGES_THE_HOST = re.compile(r"\b(sudo|apt|apt-get|apk|dnf|yum|brew|pipx)\s|\s(-g|--global|--user|--system)\b|\$\{\{")
_TEST_FILES_READ = 20


@dataclass(frozen=True)
class Guess:
    setups: list[str]  # The likeliest comes first.
    check: str


@dataclass(frozen=True)
class Files:
    """A commit's files, as seen from a project's folder."""

    paths: Collection[str]
    content: Callable[[str], bytes]
    folder: str
    _parsed: dict[str, Any] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        return posixpath.join(self.folder, name) in self.paths

    def has_here_or_above(self, name: str) -> bool:
        steps = self.folder.split("/")
        return any(posixpath.join(*steps[:depth], name) in self.paths for depth in range(len(steps) + 1))

    def text(self, name: str) -> str:
        return self.content(posixpath.join(self.folder, name)).decode("utf-8-sig", errors="replace")

    def is_unreadable(self, name: str) -> bool:
        """A manifest that cannot be parsed is handed to its installer, which says what is wrong with it."""
        return self.has(name) and self.setting(name) is None

    def setting(self, name: str, dotted: str = "") -> Any:
        if name not in self._parsed:
            self._parsed[name] = None
            with contextlib.suppress(ValueError, yaml.YAMLError):
                self._parsed[name] = _LOADERS[name.rpartition(".")[2]](self.text(name)) if self.has(name) else None
        return setting_at(self._parsed[name], dotted)

    def tests(self, *endings: str) -> list[str]:
        prefix = f"{self.folder}/".lstrip("/")
        named = (path for path in self.paths if path.endswith(endings) and path.startswith(prefix))
        tests = (path for path in named if "test" in posixpath.basename(path).lower() and is_test(path, self.paths))
        return sorted(path.removeprefix(prefix) for path in tests)


def guess(files: Files) -> Guess:
    found = [each for ecosystem in (_python, _node, _go, _rust) if (each := ecosystem(files))]
    tested = [each for each in found if each[1]]
    installers = " && ".join(setup for setup, _ in tested or found if setup)
    installers = installers or _java_setup(files)
    setups = [*_scripts_for_agents(files), installers, *_recipes_for_containers(files)]
    check = " && ".join(check for _, check in tested) or _other_check(files)
    return Guess(list(dict.fromkeys(filter(None, setups))) or [""], check)


def _python(files: Files) -> tuple[str, str] | None:
    check = _python_check(files)
    groups, extras = _for_tests(files.setting("pyproject.toml", "dependency-groups")), _python_extras(files)
    lists = [name for name in ("requirements.txt", _test_requirements(files)) if name and files.has(name)]
    tables = ["project.dependencies", "tool.uv.dev-dependencies", "tool.poetry.dev-dependencies"]
    tables += [f"dependency-groups.{name}" for name in groups[:1]]
    tables += [f"project.optional-dependencies.{name}" for name in extras[:1]]
    tables += [f"tool.poetry.group.{name}" for name in _FOR_TESTS]
    declared = " ".join([*map(files.text, lists), *(str(files.setting("pyproject.toml", name)) for name in tables)])
    runner = ["pytest"] if "pytest" in check and not re.search(r"""(^|["'\s])pytest\b""", declared) else []
    if files.has("pyproject.toml") and files.has_here_or_above("uv.lock"):
        options = [f"--group {name}" for name in groups[:1]] + [f"--extra {name}" for name in extras[:1]]
        return " ".join(["uv sync", *options, *(f"&& uv pip install {name}" for name in runner)]), check
    if files.has("poetry.lock") or files.setting("pyproject.toml", "tool.poetry"):
        named = _for_tests(files.setting("pyproject.toml", "tool.poetry.group")) + groups
        options = [f"--with {name}" for name in named[:1] if name != "dev"] + [f"-E {name}" for name in extras[:1]]
        return " ".join(["poetry install --compile", *options, *(f"&& pip install {name}" for name in runner)]), check
    wanted = [f"-r {name}" for name in lists] + [f"--group {name}" for name in groups[:1]]
    is_a_package = any(files.setting("pyproject.toml", key) for key in ("project", "build-system"))
    if is_a_package or files.has("setup.py") or files.is_unreadable("pyproject.toml"):
        wanted.append(f"-e '.[{extras[0]}]'" if extras else "-e .")
    if wanted:
        newer_pip = ["pip install --upgrade pip"] if groups else []  # Groups need pip 25.1.
        return " && ".join([_VENV, *newer_pip, " ".join(["pip install", *wanted, *runner])]), check
    if runner:
        return f"python3 -c 'import pytest' 2>/dev/null || ({_VENV} && pip install pytest)", check
    return ("", check) if check else None


def _for_tests(table: object) -> list[str]:
    return [name for name in _FOR_TESTS if isinstance(table, dict) and name in table]


def _python_extras(files: Files) -> list[str]:
    names = dict.fromkeys(re.findall(r"""["'](\w+)["']\s*:""", files.text("setup.py").partition("extras_require")[2]))
    parser = configparser.ConfigParser(interpolation=None)
    with contextlib.suppress(configparser.Error):
        parser.read_string(files.text("setup.cfg"))
        names |= dict.fromkeys(parser.options("options.extras_require"))
    return _for_tests(files.setting("pyproject.toml", "project.optional-dependencies")) or _for_tests(names)


def _test_requirements(files: Files) -> str:
    names = (form.format(word) for word in _FOR_TESTS for form in (*_REQUIREMENTS, *_REQUIREMENTS_IN_FOLDERS))
    return next(filter(files.has, names), "")


def _python_check(files: Files) -> str:
    tests = files.tests(".py")
    if not tests:
        return ""
    code = "\n".join(map(files.text, tests[:_TEST_FILES_READ]))
    settings = "".join(map(files.text, ["pyproject.toml", "setup.cfg", "tox.ini", _test_requirements(files) or "-"]))
    has_own_files = files.has("pytest.ini") or any(path.endswith("conftest.py") for path in tests)
    if has_own_files or "pytest" in settings or re.search(r"^((async )?def test|(import|from) pytest)", code, re.M):
        return "python3 -m pytest"
    if files.has("manage.py"):
        return "python3 manage.py test"
    if "TestCase" in code:
        return _unittest_check(files, tests)
    if "def test" in code:
        return "python3 -m pytest"
    return " && ".join(f"python3 {shlex.quote(path)}" for path in tests if "/" not in path)


def _unittest_check(files: Files, tests: list[str]) -> str:
    """unittest's discovery finds only `test*.py` and enters only packages. pytest finds the same tests anywhere."""
    folders = {posixpath.dirname(path) for path in tests}
    above = {str(parent) for folder in folders for parent in PurePosixPath(folder, "_").parents} - {"."}
    if all(posixpath.basename(path).startswith("test") for path in tests):
        if all(files.has(f"{folder}/__init__.py") for folder in above):
            return "python3 -m unittest"
        if len(folders) == 1:
            return f"python3 -m unittest discover -s {shlex.quote(folders.pop())}"
    return "python3 -m pytest"


def _node(files: Files) -> tuple[str, str] | None:
    builtin_check = "node --test" if files.tests(".test.js", ".test.mjs", ".test.cjs") else ""
    if not files.has("package.json"):
        return ("", builtin_check) if builtin_check and not files.has("go.mod") else None
    if files.is_unreadable("package.json"):
        return "npm install", "npm test"
    locked = [each for has in (files.has, files.has_here_or_above) for n, each in _NODE_INSTALLS.items() if has(n)]
    needs = any(files.setting("package.json", key) for key in ("dependencies", "devDependencies", "workspaces"))
    manager, install = locked[0] if locked else ("npm", "npm install --no-package-lock" if needs else "")
    if not locked and str(files.setting("package.json", "packageManager")).startswith(("pnpm", "yarn")):
        manager = files.setting("package.json", "packageManager")[:4]
        install = f"{manager} install"
    script = str(files.setting("package.json", "scripts.test") or "no test specified")
    if "no test specified" in script:
        return install, builtin_check
    return install, f"CI=true {manager} test" if "react-scripts" in script else f"{manager} test"


def _go(files: Files) -> tuple[str, str] | None:
    if not (files.has("go.mod") or (files.has_here_or_above("go.mod") and files.tests("_test.go"))):
        return None
    return "go mod download", "go test ./..." if files.tests("_test.go") else ""


def _rust(files: Files) -> tuple[str, str] | None:
    if not files.has("Cargo.toml"):
        return None
    scope = "" if files.setting("Cargo.toml", "workspace.members") is None else " --workspace"
    return f"cargo test --no-run{scope}", f"cargo test --no-fail-fast{scope}"


def _java_setup(files: Files) -> str:
    """The check would fetch these by itself, but only a set-up shows the sandbox which hosts it needs."""
    if files.has("pom.xml"):
        return f"{'./mvnw' if files.has('mvnw') else 'mvn'} --batch-mode --quiet --fail-never dependency:resolve"
    return "./gradlew --quiet dependencies" if files.has("gradlew") else ""


def _other_check(files: Files) -> str:
    if target := re.search(r"^(test|check) *:", files.text("Makefile"), re.MULTILINE):
        return f"make {target[1]}"
    if files.has("pom.xml"):
        return f"{'./mvnw' if files.has('mvnw') else 'mvn'} --batch-mode test"
    return "./gradlew test" if files.has("gradlew") else ""


def _scripts_for_agents(files: Files) -> Iterator[str]:
    if files.has(".openhands/setup.sh"):
        yield from _if_harmless(files, "bash .openhands/setup.sh")
    yield from _if_harmless(files, files.setting(".conductor/settings.toml", "scripts.setup"))


def _recipes_for_containers(files: Files) -> Iterator[str]:
    steps = files.setting(".github/workflows/copilot-setup-steps.yml", "jobs.copilot-setup-steps.steps")
    commands = [
        f"cd {shlex.quote(str(step.get('working-directory', '.')))}\n{step['run']}"
        for step in (steps if isinstance(steps, list) else [])
        if isinstance(step, dict) and "run" in step
    ]
    yield from _if_harmless(files, " && ".join(f"bash -ec {shlex.quote(command)}" for command in commands))
    for name in (".devcontainer/devcontainer.json", ".devcontainer.json"):
        hooks = [files.setting(name, f"{hook}Command") for hook in ("onCreate", "updateContent", "postCreate")]
        parts = [part for hook in hooks for part in (hook.values() if isinstance(hook, dict) else [hook]) if part]
        commands = [shlex.join(map(str, part)) if isinstance(part, list) else str(part) for part in parts]
        yield from _if_harmless(files, " && ".join(commands))


def _if_harmless(files: Files, command: object) -> Iterator[str]:
    if isinstance(command, str) and command.strip():
        scripts = [files.text(word.removeprefix("./")) for word in re.findall(r"[\w./-]+\.(?:ba)?sh\b", command)]
        if not _CHANGES_THE_HOST.search("\n".join([command, *scripts])):
            yield command.strip()
