"""What this machine lacks for running a hall, and how to mend each thing."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tenderhall import settings as settings_module
from tenderhall.embedded import engines, ports, postgres, status
from tenderhall.settings import Settings
from tenderhall_agents.agent import AgentFolders
from tenderhall_agents.harnesses.claude import VARIABLES, find_claude
from tenderhall_agents.offers import offers
from tenderhall_agents.shell import allowed
from tenderhall_base.errors import HallError
from tenderhall_constitution import loading
from tenderhall_memory_core.models import hub

_OLDEST_GIT = (2, 30)
_LEAST_FREE_BYTES = 2 * 2**30
_INSTALL_CLAUDE = "install Claude Code (`npm install -g @anthropic-ai/claude-code`), or set CLAUDE_BIN to its path"


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warn", "FAIL"]
    subject: str
    detail: str
    fix: str = ""


def examine() -> Iterator[Finding]:
    try:
        settings = settings_module.load()
    except HallError as error:
        yield Finding("FAIL", "settings", str(error), "correct it; .env.example lists every setting")
        return
    for check in (_git, _home, _mongodb, _memory, _agents, _charter, _claude, _hall):
        try:
            yield from check(settings)
        except (HallError, OSError, subprocess.SubprocessError) as error:
            yield Finding("FAIL", check.__name__.lstrip("_"), str(error))


def _output(argv: list[str], env: dict[str, str]) -> str:
    done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, cwd="/")
    return (done.stdout or done.stderr).decode(errors="replace").strip()


def _git(settings: Settings) -> Iterator[Finding]:
    env = allowed(settings.environment)
    git = shutil.which("git", path=env["PATH"])
    if git is None:
        yield Finding("FAIL", "git", "not on PATH", "install git with your package manager")
        return
    version = _output([git, "--version"], env)
    if tuple(map(int, version.split()[2].split(".")[:2])) < _OLDEST_GIT:
        yield Finding("FAIL", "git", version, "install git {}.{} or later".format(*_OLDEST_GIT))
    else:
        yield Finding("ok", "git", version)


def _home(settings: Settings) -> Iterator[Finding]:
    home = settings.home.path
    existing = next(folder for folder in (home, *home.parents) if os.path.exists(folder))  # noqa: PTH110
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        yield Finding("FAIL", "home", f"cannot write to {existing}", "set TENDERHALL_HOME to a folder of your own")
    elif (free := shutil.disk_usage(existing).free) < _LEAST_FREE_BYTES:
        yield Finding("warn", "home", f"{home} has only {free / 2**30:.1f} GB free", "free 2 GB or more")
    else:
        settings.home.secrets()
        yield Finding("ok", "home", str(home))


def _mongodb(settings: Settings) -> Iterator[Finding]:
    if settings.mongo_url:
        yield Finding("ok", "mongodb", "your own, at MONGO_URL")
    elif reason := engines.why_no_mongodb():
        yield Finding("FAIL", "mongodb", reason, "set MONGO_URL to a MongoDB replica set of your own")
    elif program := engines.MONGODB.installed(settings.cache):
        version = _output([str(program), "--version"], {"LC_ALL": "C"}).partition("\n")[0]
        if version.startswith("db version"):
            yield Finding("ok", "mongodb", version)
        else:
            yield Finding(
                "FAIL", "mongodb", f"does not run: {version}", f"delete {settings.cache}, then `tenderhall up`"
            )
    else:
        yield Finding("warn", "mongodb", "not fetched yet", "`tenderhall up` fetches it")


def _memory(settings: Settings) -> Iterator[Finding]:
    if not settings.memory_enabled:
        yield Finding("ok", "memory", "switched off by MEMORY_ENABLED")
        return
    if settings.memory_postgres_url:
        yield Finding("ok", "postgres", "your own, at MEMORY_POSTGRES_URL")
    elif program := engines.POSTGRES.installed(settings.cache):
        try:
            postgres.launcher()
            yield Finding("ok", "postgres", _output([str(program), "--version"], {"LC_ALL": "C"}))
        except HallError as error:
            yield Finding("FAIL", "postgres", str(error), "run the hall as another user, or set MEMORY_POSTGRES_URL")
    else:
        yield Finding("warn", "postgres", "not fetched yet", "`tenderhall up` fetches it")
    if missing := [model for model in hub.wanted() if not hub.is_fetched(settings.models, model)]:
        yield Finding("warn", "models", f"not fetched yet: {', '.join(missing)}", "`tenderhall up` fetches them")
    else:
        yield Finding("ok", "models", ", ".join(hub.wanted()))
    for _, root in settings.memory_roots:
        if not os.access(root, os.R_OK):
            yield Finding(
                "FAIL", "memory roots", f"cannot read {root}", "correct MEMORY_ROOTS; commas part its folders"
            )


def _agents(settings: Settings) -> Iterator[Finding]:
    found = offers(AgentFolders(settings.home.agents), "")
    for offer in found:
        if offer.problem:
            yield Finding("FAIL", f"agent {offer.name}", offer.problem, "correct it; no restart is needed")
    if working := [offer.name for offer in found if offer.enabled]:
        yield Finding("ok", "agents", ", ".join(working))
    else:
        yield Finding(
            "warn", "agents", "none is switched on", "`tenderhall up` seeds them, or `tenderhall agent add NAME`"
        )


def _charter(settings: Settings) -> Iterator[Finding]:
    path = settings.home.charter if settings.home.charter.parent.exists() else loading.SHIPPED
    try:
        charter = loading.load(path)
    except HallError as error:
        yield Finding("FAIL", "charter", str(error), "correct it; no restart is needed")
        return
    yield Finding("ok", "charter", f"version {charter.digest}, {path}")
    for warning in loading.warnings(path, set(AgentFolders(settings.home.agents).folders())):
        yield Finding("warn", "charter", warning, f"correct {path}")


def _claude(settings: Settings) -> Iterator[Finding]:
    binary = find_claude(settings.environment)
    if binary is None:
        if settings.claude_bin:
            yield Finding(
                "FAIL", "claude", f"CLAUDE_BIN is {settings.claude_bin}, which is no program", _INSTALL_CLAUDE
            )
        else:
            yield Finding("warn", "claude", "not on PATH, so only `command` agents can work", _INSTALL_CLAUDE)
        return
    env = allowed(settings.environment, VARIABLES)
    yield Finding("ok", "claude", f"{_output([binary, '--version'], env)} at {binary}")
    answer = _output([binary, "auth", "status"], env)
    try:
        login = json.loads(answer)
        signed_in, method = login["loggedIn"], login.get("authMethod")
    except (ValueError, KeyError, TypeError):
        yield Finding("warn", "claude login", f"cannot tell: {answer[:200]}", "update Claude Code")
        return
    if signed_in:
        yield Finding("ok", "claude login", str(method))
    else:
        yield Finding("warn", "claude login", "not signed in", "run `claude auth login`, or set ANTHROPIC_API_KEY")


def _hall(settings: Settings) -> Iterator[Finding]:
    now = status.of(settings.home)
    if not any(part.pid for part in now.parts.values()):
        ports.choose(settings, {})
        yield Finding("warn", "hall", "not running", "`tenderhall up`")
        return
    for name, part in now.parts.items():
        if part.state != "ok":
            yield Finding(
                "FAIL", name, f"{part.state}. {part.detail}", f"see `tenderhall logs {name}`, then `tenderhall up`"
            )
    for parked in now.parked:
        yield Finding("warn", parked.account, f"parked: {parked.detail}", "mend that, then `tenderhall resume`")
    if now.paused:
        yield Finding("warn", "market", "the hall is paused", "`tenderhall resume`")
    for name in (agent.name for agent in now.agents if agent.state == "paused"):
        yield Finding("warn", f"agent {name}", "its breaker has paused it", f"`tenderhall resume {name}`")
    if now.ok:
        yield Finding("ok", "hall", now.parts["federation"].url)
