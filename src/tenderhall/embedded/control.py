"""Bringing this home's hall up and down."""

import time
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from tenderhall import charter
from tenderhall.embedded import engines, marks, ports, status
from tenderhall.embedded.plan import make_plan
from tenderhall.embedded.spawning import python_part, spawn, tail
from tenderhall.embedded.supervisor import START_PATIENCE
from tenderhall.home import Address, Home, Secrets
from tenderhall.settings import Settings
from tenderhall_agents.agent import AgentFolders
from tenderhall_agents.shell import end_abandoned_runs
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_memory_core.models import hub

Say = Callable[[str], None]

_PORT_RACES = 3
# A part that works but reports a problem may only need a moment; after this, `up` reports the problem instead.
_DEGRADED_PATIENCE = 20.0


def up(settings: Settings, say: Say) -> status.HallStatus:
    home = settings.home
    home.make()
    with _lock(home):
        secrets = home.secrets() or _first_secrets(home)
        roster = [member.handle for member in charter.render(charter.own_copy(home)).agents.list]
        AgentFolders(home.agents).seed(roster if settings.agent_names is None else settings.agent_names)
        if marks.SUPERVISOR in marks.pids(home) and home.address() and (running := _await_health(home)):
            say("The hall is running already. Changed settings take effect after `tenderhall down`.")
            return running
        return _start(settings, secrets, say)


def down(home: Home) -> bool:
    """Whether anything was running."""
    if not (home.path / "run").is_dir():
        return _stop(home)
    with _lock(home):
        return _stop(home)


def _lock(home: Home) -> FileLock:
    return FileLock(home.path / "run" / "control.lock")


def _first_secrets(home: Home) -> Secrets:
    if (home.path / "data").exists():
        raise HallError(f"{home.path} has data but no secrets.json, which holds the data's passwords; restore it")
    return home.create_secrets()


def _stop(home: Home) -> bool:
    """Parts outlive a supervisor that was killed, so each is looked for."""
    everyone = (marks.SUPERVISOR, *reversed(marks.PARTS))
    was_running = bool(marks.pids(home))
    for part in everyone:
        marks.end(home, part)
    end_abandoned_runs(home.work)
    return was_running


def _start(settings: Settings, secrets: Secrets, say: Say) -> status.HallStatus:
    home = settings.home
    mongod = None if settings.mongo_url else _mongod_program(settings, say)
    postgres = _fetch_for_memory(settings, say) if settings.memory_enabled else None
    log = home.log(marks.SUPERVISOR)
    for _ in range(_PORT_RACES):
        _stop(home)
        last = home.address()
        chosen = ports.choose(settings, last.ports if last else {})
        address = Address(
            host=settings.bind_host, ports=chosen, token=settings.federation_token or secrets.operator_token
        )
        home.remember(address)
        log_start = log.stat().st_size if log.exists() else 0
        plan = make_plan(settings, secrets, address, mongod, postgres)
        spawn(home, marks.SUPERVISOR, python_part(marks.SUPERVISOR), plan.model_dump_json().encode())
        if started := _await_health(home):
            return started
        if ports.all_free(address.host, chosen):  # otherwise another program took one of them in between
            break
    raise Unavailable("\n".join(["the hall did not start:", *tail(log, 20, log_start)[0]]))


def _mongod_program(settings: Settings, say: Say) -> Path:
    if reason := engines.why_no_mongodb():
        raise Unavailable(f"{reason}; set MONGO_URL to a MongoDB replica set of your own")
    return engines.fetch(engines.MONGODB, settings.cache, settings.conda_channel, say)


def _fetch_for_memory(settings: Settings, say: Say) -> Path | None:
    """Fetches the models, and PostgreSQL unless the hall has its own. The hall starts even if that fails."""
    try:
        for model in hub.wanted():
            if not hub.is_fetched(settings.models, model):
                say(f"Fetching the model {model} into {settings.models} ...")
                hub.fetch(settings.models, model)
    except Unavailable as error:
        say(f"warning: {error}. memory-core tries again when it needs the model.")
    if settings.memory_postgres_url:
        return None
    try:
        return engines.fetch(engines.POSTGRES, settings.cache, settings.conda_channel, say)
    except Unavailable as error:
        say(f"warning: {error}\nThe hall has no memory until its next start.")
        return engines.POSTGRES.prefix(settings.cache) / "bin" / engines.POSTGRES.program


def _await_health(home: Home) -> status.HallStatus | None:
    """None if the supervisor has given up."""
    deadline = time.monotonic() + 2 * START_PATIENCE + 10
    while True:
        time.sleep(0.2)
        now = status.of(home)
        if not now.parts[marks.SUPERVISOR].pid:
            return None
        if now.ok:
            return now
        lacking = [name for name, part in now.parts.items() if part.state == "down" and name not in marks.MEMORY]
        if not lacking:
            deadline = min(deadline, time.monotonic() + _DEGRADED_PATIENCE)
        if time.monotonic() > deadline:
            if lacking:
                raise Unavailable(f"{', '.join(lacking)} did not come up; see `tenderhall logs {lacking[0]}`")
            return now
