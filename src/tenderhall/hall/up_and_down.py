"""The start and stop of this home's hall."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

from tenderhall.chat import config as chat
from tenderhall.chat import journal
from tenderhall.chat.notifications import targets
from tenderhall.config import charter, hall_parts, ports
from tenderhall.config.home import Address, Home, Secrets
from tenderhall.config.settings import Settings
from tenderhall.hall import log_rotation, sandbox, status
from tenderhall.hall.compose import containers
from tenderhall.hall.embedded import engine_downloads
from tenderhall.hall.part_configs import make_plan
from tenderhall.hall.processes import python_part, spawn
from tenderhall.hall.supervisor import START_PATIENCE
from tenderhall_agents.agent_settings import AgentFolders
from tenderhall_agents.cleanup import end_abandoned_runs
from tenderhall_agents.federation import spool
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.files_and_disk import is_disk_full
from tenderhall_base.processes import DRAIN_SIGNAL, is_alive
from tenderhall_base.stores import format_versions
from tenderhall_memory_core.models import downloads

Say = Callable[[str], None]

_PORT_RACES = 3
# A part that works but reports a problem may only need a moment; after this, `up` reports the problem instead.
_DEGRADED_PATIENCE = 20.0


def up(
    settings: Settings, say: Say, asked: containers.Mode | None = None, *, prefer_compose: bool = False
) -> status.HallStatus:
    home = settings.home
    home.make()
    _require_room(home)
    # The runner and chat would refuse files from a newer release, and only be restarted again and again.
    spool.require_readable(home.spool)
    format_versions.require_readable_file(home.journal, journal.FORMAT_VERSION)
    with _lock(home):
        home.stop_note.unlink(missing_ok=True)
        mode = containers.choose_mode(home, asked, prefer_compose=prefer_compose)
        secrets = home.secrets() or _first_secrets(home)
        roster = [member.handle for member in charter.render(charter.own_copy(home)).agents.list]
        AgentFolders(home.agents).seed(roster if settings.agent_names is None else settings.agent_names)
        sandbox.make_ready(settings, say)
        if hall_parts.SUPERVISOR in hall_parts.pids(home) and home.address() and (running := _await_health(home)):
            say("The hall is running already. Changed settings take effect after `tenderhall down`.")
            return running
        return _start(settings, secrets, say, is_compose=mode == "compose")


def down(home: Home) -> bool:
    """Stops the hall. Returns whether anything was running."""
    if not home.run.is_dir():
        return _stop(home)
    with _lock(home):
        with suppress(OSError):  # a full disk must not keep the hall from stopping
            home.stop_note.touch()
        return _stop(home)


def drain(home: Home) -> bool:
    """Has the hall stop itself once its runner has finished the work in hand. Returns whether it was running."""
    if not (pid := hall_parts.pids(home).get(hall_parts.SUPERVISOR)):
        return False
    with suppress(OSError):
        home.stop_note.touch()
    with suppress(psutil.NoSuchProcess):
        (supervisor := psutil.Process(pid)).send_signal(DRAIN_SIGNAL)
        while is_alive(supervisor):
            time.sleep(0.1)
    return True


def keep_up(settings: Settings, say: Say, stopping: threading.Event) -> None:
    """Runs the hall for a service manager. Returns if the hall was stopped on purpose, and raises if it broke."""
    home = settings.home
    pid = up(settings, say).parts[hall_parts.SUPERVISOR].pid
    say(f"The hall in {home.path} is up.")
    with suppress(psutil.NoSuchProcess):
        supervisor = psutil.Process(pid)
        while is_alive(supervisor) and not stopping.wait(0.5):
            pass
    was_stopped = home.stop_note.exists()
    with _lock(home):  # a `down` that is under way must finish before the manager ends what is left
        if stopping.is_set() or not was_stopped:
            _stop(home)
    if not (was_stopped or stopping.is_set()):
        raise Unavailable("the supervisor has ended; see `tenderhall logs supervisor`")


def _require_room(home: Home) -> None:
    """Raises if the disk is full, since the logs that would name that cause stay empty."""
    if is_disk_full(home.path):
        raise Unavailable(f"{status.lack_of_room(home)}; make room, and run `tenderhall up` again")


def _lock(home: Home) -> FileLock:
    return FileLock(home.run / "control.lock")


def _first_secrets(home: Home) -> Secrets:
    if (home.path / "data").exists() or containers.mode_of(home) == "compose":
        raise HallError(f"{home.path} has data but no secrets.json, which holds the data's passwords; restore it")
    return home.create_secrets()


def _stop(home: Home) -> bool:
    """Stops each part, since parts outlive a supervisor that was killed. Returns whether any was running."""
    if was_running := bool(hall_parts.pids(home)):
        hall_parts.end(home, hall_parts.SUPERVISOR)
        for part in reversed(hall_parts.pids(home)):
            hall_parts.end(home, part)
    end_abandoned_runs(home.work)
    return containers.stop(home) or was_running


def _start(settings: Settings, secrets: Secrets, say: Say, *, is_compose: bool) -> status.HallStatus:
    home = settings.home
    # A wrong setting of chat is reported before anything is fetched.
    chat.discord_of(settings)
    targets.services(settings.notify_urls, {})
    mongod = None if settings.mongo_url or is_compose else _mongod_program(settings, say)
    if settings.memory_enabled:
        _fetch_models(settings, say)
    needs_postgres = settings.memory_enabled and not (settings.memory_postgres_url or is_compose)
    postgres = _postgres_program(settings, say) if needs_postgres else None
    log = home.log(hall_parts.SUPERVISOR)
    for _ in range(_PORT_RACES):
        _stop(home)
        last = home.address()
        chosen = ports.choose(settings, last.ports if last else {})
        token = settings.federation_token or secrets.operator_token
        address = Address(
            host=settings.bind_host, ports=chosen, token=token, has_chat=chat.is_wanted(settings), is_compose=is_compose
        )
        home.remember(address)
        log_start = log.stat().st_size if log.exists() else 0
        plan = make_plan(settings, secrets, address, mongod, postgres)
        if is_compose:
            containers.start(settings, secrets, plan, say)
        config = plan.model_dump_json().encode()
        supervisor = spawn(home, hall_parts.SUPERVISOR, python_part(hall_parts.SUPERVISOR), config)
        while not is_compose and supervisor.poll() is None and not ports.is_listening(address.url("federation")):
            time.sleep(0.1)  # the supervisor gives up in time
        if started := _await_health(home):
            return started
        _require_room(home)
        if ports.all_free(address.host, chosen):  # otherwise another program took one of them in between
            break
    raise Unavailable("\n".join(["the hall did not start:", *log_rotation.ending(log, 20, log_start)]))


def _mongod_program(settings: Settings, say: Say) -> Path:
    if reason := engine_downloads.why_no_mongodb():
        raise Unavailable(f"{reason}; set MONGO_URL to a MongoDB replica set of your own")
    return engine_downloads.fetch(engine_downloads.MONGODB, settings.cache, settings.conda_channel, say)


def _fetch_models(settings: Settings, say: Say) -> None:
    try:
        for model in downloads.wanted():
            if not downloads.is_fetched(settings.models, model):
                say(f"Fetching the model {model} into {settings.models} ...")
                downloads.fetch(settings.models, model)
    except Unavailable as error:
        say(f"warning: {error}. memory-core tries again when it needs the model.")


def _postgres_program(settings: Settings, say: Say) -> Path:
    """Fetches PostgreSQL and returns its program. A failure only warns, since the hall can start without memory."""
    try:
        return engine_downloads.fetch(engine_downloads.POSTGRES, settings.cache, settings.conda_channel, say)
    except Unavailable as error:
        say(f"warning: {error}\nThe hall has no memory until its next start.")
        return engine_downloads.POSTGRES.prefix(settings.cache) / "bin" / engine_downloads.POSTGRES.program


def _await_health(home: Home) -> status.HallStatus | None:
    """Waits until the hall is up, and returns its status, or None if the supervisor has given up."""
    deadline = time.monotonic() + 2 * START_PATIENCE + 10
    while True:
        time.sleep(0.2)
        now = status.of(home)
        if not now.parts[hall_parts.SUPERVISOR].pid:
            return None
        if now.ok:
            return now
        lacking = [name for name, part in now.parts.items() if part.state == "down" and name not in hall_parts.OPTIONAL]
        if not lacking and any(format_versions.REFUSAL in part.detail for part in now.parts.values()):
            return now
        if lacking:
            _require_room(home)
        else:
            deadline = min(deadline, time.monotonic() + _DEGRADED_PATIENCE)
        if time.monotonic() > deadline:
            if lacking:
                raise Unavailable(f"{', '.join(lacking)} did not come up; see `tenderhall logs {lacking[0]}`")
            return now
