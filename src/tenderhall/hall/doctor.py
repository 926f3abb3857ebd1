"""The checks of `tenderhall doctor`: what this machine lacks for running a hall, and how to fix each thing."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from tenderhall.chat import config as chat_config
from tenderhall.chat.notifications import targets
from tenderhall.config import ports
from tenderhall.config import settings as settings_module
from tenderhall.config.settings import Settings
from tenderhall.hall import guest_runner, market_choice, sandbox, status
from tenderhall.hall.compose import containers, docker, hosts_ollama
from tenderhall.hall.embedded import engine_downloads, engine_programs, platforms, postgres
from tenderhall_agents.agent_settings import AgentFolders
from tenderhall_agents.harnesses.claude import provider
from tenderhall_agents.harnesses.claude.harness import find_claude, variables_in
from tenderhall_agents.harnesses.clis.harness import AdaptedHarness
from tenderhall_agents.harnesses.registry import harness_for
from tenderhall_agents.offers import offers
from tenderhall_agents.process import sandbox_self_test
from tenderhall_agents.process.environment_variables import allowed
from tenderhall_agents.sandbox.sandbox import program_of
from tenderhall_base.errors import HallError, NotFound
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_constitution import charter_file
from tenderhall_council.library import Library
from tenderhall_memory_core.models import downloads

_OLDEST_GIT = (2, 30)
_LEAST_FREE_BYTES = 2 * 2**30
_INSTALL_CLAUDE = "install Claude Code (`npm install -g @anthropic-ai/claude-code`), or set CLAUDE_BIN to its path"


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warn", "FAIL"]
    subject: str
    detail: str
    fix: str = ""


_ok = partial(Finding, "ok")
_warn = partial(Finding, "warn")
_fail = partial(Finding, "FAIL")


def examine() -> Iterator[Finding]:
    try:
        settings = settings_module.load()
    except HallError as error:
        yield _fail("settings", str(error), "correct it; .env.example lists every setting")
        return
    yield from _unread(settings)
    of_a_hall = (_git, _home, _mongodb, _memory, _agents, _charter, _claude, _sandbox, _council, _chat, _hall)
    for check in (_git, _home, _agents, _claude, _sandbox, _runner) if settings.runner_token else of_a_hall:
        try:
            yield from check(settings)
        except (HallError, OSError, subprocess.SubprocessError) as error:
            yield _fail(check.__name__.lstrip("_"), str(error))


def _output(argv: list[str], env: dict[str, str]) -> str:
    done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, cwd="/")
    return (done.stdout or done.stderr).decode(errors="replace").strip()


def _unread(settings: Settings) -> Iterator[Finding]:
    for path in dict.fromkeys(filter(None, (settings_module.folders_file(), settings.home.path / ".env"))):
        for name, meant in settings_module.misspelt_in(path).items():
            yield _warn("settings", f"{name} in {path} is no setting", f"did you mean {meant}?")
    if notice := settings_module.ignored_file_notice():
        yield _warn("settings", notice)


def _git(settings: Settings) -> Iterator[Finding]:
    env = allowed(settings.environment)
    git = shutil.which("git", path=env["PATH"])
    if git is None:
        yield _fail("git", "not on PATH", "install git with your package manager")
        return
    version = _output([git, "--version"], env)
    if tuple(map(int, version.split()[2].split(".")[:2])) < _OLDEST_GIT:
        yield _fail("git", version, "install git {}.{} or later".format(*_OLDEST_GIT))
    else:
        yield _ok("git", version)


def _home(settings: Settings) -> Iterator[Finding]:
    home = settings.home.path
    existing = next(folder for folder in (home, *home.parents) if os.path.exists(folder))  # noqa: PTH110
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        yield _fail("home", f"cannot write to {existing}", "set TENDERHALL_HOME to a folder of your own")
    elif (free := shutil.disk_usage(existing).free) < _LEAST_FREE_BYTES:
        yield _warn("home", f"{home} has only {free / 2**30:.1f} GB free", "free 2 GB or more")
    else:
        settings.home.secrets()
        yield _ok("home", str(home))


def _program_of(engine: engine_downloads.Engine, settings: Settings) -> Path | None:
    """Where the channel has no build for this platform, the hall runs the system's own."""
    return engine.installed(settings.cache) or engine_programs.of_the_system(engine)


def _mongodb(settings: Settings) -> Iterator[Finding]:
    if containers.mode_of(settings.home) == "compose":
        reason = docker.why_not()
        yield _fail("compose", reason, "start Docker") if reason else _ok("compose", "a container engine answers")
    elif settings.mongo_url:
        yield _ok("mongodb", "your own, at MONGO_URL")
    elif reason := platforms.why_no_mongodb():
        yield _fail("mongodb", reason, "set MONGO_URL to a MongoDB replica set of your own")
    elif program := _program_of(engine_downloads.MONGODB, settings):
        version = _output([str(program), "--version"], {"LC_ALL": "C"}).partition("\n")[0]
        if version.startswith("db version"):
            yield _ok("mongodb", version)
        else:
            yield _fail("mongodb", f"does not run: {version}", f"delete {settings.cache}, then `tenderhall up`")
    else:
        yield _warn("mongodb", "not fetched yet", "`tenderhall up` fetches it")


def _memory(settings: Settings) -> Iterator[Finding]:
    if not settings.memory_enabled:
        yield _ok("memory", "switched off by MEMORY_ENABLED")
        return
    if settings.memory_postgres_url:
        yield _ok("postgres", "your own, at MEMORY_POSTGRES_URL")
    elif containers.mode_of(settings.home) == "compose":
        yield _ok("postgres", "in a container")
    elif program := _program_of(engine_downloads.POSTGRES, settings):
        try:
            postgres.launcher()
            yield _ok("postgres", _output([str(program), "--version"], {"LC_ALL": "C"}))
        except HallError as error:
            yield _fail("postgres", str(error), "run the hall as another user, or set MEMORY_POSTGRES_URL")
    else:
        yield _warn("postgres", "not fetched yet", "`tenderhall up` fetches it")
    if missing := [model for model in downloads.wanted() if not downloads.is_fetched(settings.models, model)]:
        yield _warn("models", f"not fetched yet: {', '.join(missing)}", "`tenderhall up` fetches them")
    else:
        yield _ok("models", ", ".join(downloads.wanted()))
    if problem := hosts_ollama.problem(settings):  # Memory works without it, so the services' health is still good.
        yield _warn("ollama", problem, hosts_ollama.FIX)
    for _, root in settings.memory_roots:
        if not os.access(root, os.R_OK):
            yield _fail("memory roots", f"cannot read {root}", "correct MEMORY_ROOTS; commas separate its folders")


def _agents(settings: Settings) -> Iterator[Finding]:
    found = offers(folders := AgentFolders(settings.home.agents), "")
    for offer in found:
        if offer.problem:
            yield _fail(f"agent {offer.name}", offer.problem, "correct it; no restart is needed")
        elif offer.enabled and isinstance(harness := harness_for(folders.load(offer.name).config), AdaptedHarness):
            try:
                harness.binary(settings.environment, folders.load(offer.name).config.command)
            except NotFound as error:
                yield _fail(f"agent {offer.name}", str(error))
    if working := [offer.name for offer in found if offer.enabled]:
        yield _ok("agents", ", ".join(working))
    else:
        yield _warn("agents", "none is switched on", "`tenderhall up` seeds them, or `tenderhall agent add NAME`")


def _charter_path(settings: Settings) -> Path:
    return settings.home.charter if settings.home.charter.parent.exists() else charter_file.SHIPPED


def _charter(settings: Settings) -> Iterator[Finding]:
    path = _charter_path(settings)
    try:
        charter = charter_file.load(path)
    except HallError as error:
        yield _fail("charter", str(error), "correct it; no restart is needed")
        return
    yield _ok("charter", f"version {charter.digest}, {path}")
    for warning in charter_file.warnings(path, set(AgentFolders(settings.home.agents).folders())):
        yield _warn("charter", warning, f"correct {path}")


def _claude(settings: Settings) -> Iterator[Finding]:
    binary = find_claude(settings.environment)
    if binary is None:
        if settings.claude_bin:
            yield _fail("claude", f"CLAUDE_BIN is {settings.claude_bin}, which is no program", _INSTALL_CLAUDE)
        else:
            yield _warn("claude", "not on PATH, so `claude` and `local` agents cannot work", _INSTALL_CLAUDE)
        return
    env = allowed(settings.environment, variables_in(settings.environment))
    yield _ok("claude", f"{_output([binary, '--version'], env)} at {binary}")
    if settings.run_sandbox and not provider.has_a_credential(env):
        yield _warn(
            "claude login", "no key or token is set, and the sandbox hides your login", "run `tenderhall login`"
        )
        return
    answer = _output([binary, "auth", "status"], env)
    try:
        login = json.loads(answer)
        signed_in, method = login["loggedIn"], login.get("authMethod")
    except (ValueError, KeyError, TypeError):
        yield _warn("claude login", f"cannot tell: {answer[:200]}", "update Claude Code")
        return
    if signed_in:
        yield _ok("claude login", str(method))
    else:
        yield _warn("claude login", "not signed in", "run `claude auth login`, or set ANTHROPIC_API_KEY")


def _sandbox(settings: Settings) -> Iterator[Finding]:
    config = sandbox.config_of(settings)
    if config is None:
        yield _warn("sandbox", "off, so agents' code can do all that your user can", "remove RUN_SANDBOX=false")
        return
    program = program_of(config, settings.environment)
    if program is None:
        yield _warn(
            "sandbox", "bubblewrap is not fetched yet", sandbox_self_test.fix_for("", config, settings.environment)
        )
    elif cause := sandbox_self_test.cause_of_failure(config, settings.environment):
        yield _fail("sandbox", cause, sandbox_self_test.fix_for(cause, config, settings.environment))
    else:
        yield _ok("sandbox", f"it passes its self-test, with {program}")
    for path in (*config.readable, *config.writable, *settings.run_sandbox_hide):
        if not os.path.exists(path):  # noqa: PTH110
            yield _warn("sandbox", f"{path} does not exist", "create it, or correct RUN_SANDBOX_*")


def _council(settings: Settings) -> Iterator[Finding]:
    library = Library(settings.home.council, settings.advisors_json).listing()
    counts = f"{len(library.frames)} frames, {len(library.advisors)} advisors, {len(library.formats)} formats"
    for problem in library.problems:
        yield _warn("council", problem, "mend or remove the file; it is left out meanwhile")
    yield _ok("council", counts)


def _chat(settings: Settings) -> Iterator[Finding]:
    remote = {
        "Discord": chat_config.discord_of(settings),
        "Telegram": chat_config.telegram_of(settings),
        "email": chat_config.email_of(settings),
    }
    users = {name: len(config.users) for name, config in remote.items() if config}
    ways = [str(settings.home.inbox)] if "local" in settings.transports else []
    ways += [f"{name}, for {count} user(s)" for name, count in users.items()]
    ways += ["a webhook"] if settings.webhook_url else []
    ways += [target.name for target in targets.services(settings.notify_urls, {})]
    yield _ok("chat", "; ".join(ways) or "off; TRANSPORT or NOTIFY_URLS switches it on")
    for name in (name for name, count in users.items() if not count):
        yield _warn("chat", f"nobody may use the {name} bot", f"put your id into {name.upper()}_ALLOWED_USERS")


def _runner(settings: Settings) -> Iterator[Finding]:
    """Checks a guest runner, which joins a hall on another host."""
    standing = guest_runner.standing_at(settings.federation_url, settings.runner_token)
    yield _ok("runner", f"{settings.federation_url} admits it as {standing.runner}")
    present = AgentFolders(settings.home.agents).folders()
    for name in (name for name in standing.agents if name not in present):
        yield _warn(f"agent {name}", "the token names it, but this host lacks it", f"`tenderhall agent add {name}`")


def _choice(settings: Settings, running: Sequence[Offer]) -> Iterator[Finding]:
    """A running hall also knows its guests' agents."""
    try:
        charter = charter_file.load(_charter_path(settings))
    except HallError:
        return  # The charter's own check has said why.
    if lack := market_choice.lack_among(running or offers(AgentFolders(settings.home.agents), ""), charter):
        yield _warn("market", lack.detail, lack.fix)


def _hall(settings: Settings) -> Iterator[Finding]:
    now = status.of(settings.home)
    yield from _choice(settings, now.agents)
    if not now.is_running:
        ports.choose(settings, {})
        yield _warn("hall", "not running", "`tenderhall up`")
        return
    for name, part in now.parts.items():
        if part.state != "ok":
            yield _fail(name, f"{part.state}. {part.detail}", f"see `tenderhall logs {name}`, then `tenderhall up`")
    for each in (each for each in now.runners if each.problem):
        yield _warn(f"runner {each.name}", each.problem, "run `tenderhall doctor` on its host")
    for parked in now.parked:
        yield _warn(parked.account, f"parked: {parked.detail}", "mend that, then `tenderhall resume`")
    for quota in (quota for quota in now.quotas if quota.holds == "ordinary"):
        yield _warn("quota", quota.summary, f"wait, or if that is out of date, `tenderhall resume {quota.account}`")
    if now.paused:
        yield _warn("market", "the hall is paused", "`tenderhall resume`")
    for name in (agent.name for agent in now.agents if agent.state == "paused"):
        yield _warn(f"agent {name}", "its breaker has paused it", f"`tenderhall resume {name}`")
    if now.ok:
        yield _ok("hall", now.parts["federation"].url)
