"""The start and stop of this home's hall."""

import threading
import time
from contextlib import suppress

import psutil
from filelock import FileLock

from tenderhall.chat import config as chat
from tenderhall.chat import journal
from tenderhall.chat.notifications import targets
from tenderhall.config import charter, hall_parts, ports
from tenderhall.config.home import Home, Secrets
from tenderhall.config.settings import Settings
from tenderhall.hall import sandbox, startup, status
from tenderhall.hall.compose import containers
from tenderhall.hall.embedded import platforms
from tenderhall.hall.embedded.engine_downloads import Say
from tenderhall_agents.agent_settings import AgentFolders
from tenderhall_agents.cleanup import end_abandoned_runs
from tenderhall_agents.federation import spool
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.processes import DRAIN_SIGNAL, is_alive
from tenderhall_base.stores import format_versions

_PORT_RACES = 3


def up(
    settings: Settings, say: Say, asked: containers.Mode | None = None, *, prefer_compose: bool = False
) -> status.HallStatus:
    home = settings.home
    home.make()
    startup.require_room(home)
    # The runner and chat would refuse files from a newer release, and only be restarted again and again.
    spool.require_readable(home.spool)
    format_versions.require_readable_file(home.journal, journal.FORMAT_VERSION)
    platforms.allow_many_open_files()
    with _lock(home):
        home.stop_note.unlink(missing_ok=True)
        mode = containers.choose_mode(home, asked, prefer_compose=prefer_compose)
        is_new = home.secrets() is None
        secrets = home.secrets() or _first_secrets(home)
        roster = [member.handle for member in charter.render(charter.own_copy(home)).agents.list]
        AgentFolders(home.agents).seed(roster if settings.agent_names is None else settings.agent_names)
        if running := _running_hall(home):
            sandbox.make_ready(settings, say)
            say("The hall is running already. Changed settings take effect after `tenderhall down`.")
            return running
        # A wrong setting of chat is reported before anything is fetched.
        chat.check(settings)
        targets.services(settings.notify_urls, {})
        if containers.mode_of(home) != "compose":
            containers.remove(home, say)  # An interrupted first start may have left some.
        if mode == "compose" and not containers.mode_of(home):
            return _first_start_in_containers(settings, secrets, say, is_asked=bool(asked), is_new=is_new)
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
    has_ended = threading.Event()

    def await_end() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(pid).wait()
        has_ended.set()
        stopping.set()

    threading.Thread(target=await_end, daemon=True).start()
    stopping.wait()
    was_signalled, was_stopped = not has_ended.is_set(), home.stop_note.exists()
    with _lock(home):  # a `down` that is under way must finish before the manager ends what is left
        if was_signalled or not was_stopped:
            _stop(home)
    if not (was_stopped or was_signalled):
        raise Unavailable("the supervisor has ended; see `tenderhall logs supervisor`")


def _lock(home: Home) -> FileLock:
    return FileLock(home.run / "control.lock")


def _first_secrets(home: Home) -> Secrets:
    if (home.path / "data").exists() or containers.mode_of(home) == "compose":
        raise HallError(f"{home.path} has data but no secrets.json, which holds the data's passwords; restore it")
    return home.create_secrets()


def _running_hall(home: Home) -> status.HallStatus | None:
    if hall_parts.SUPERVISOR not in hall_parts.pids(home) or not (address := home.address()):
        return None
    now = startup.await_health(home, address)
    return now if now.parts[hall_parts.SUPERVISOR].pid else None


def _stop(home: Home) -> bool:
    """Stops each part, since parts outlive a supervisor that was killed. Returns whether any was running."""
    if was_running := bool(hall_parts.pids(home)):
        hall_parts.end(home, hall_parts.SUPERVISOR)
        for part in reversed(hall_parts.pids(home)):
            hall_parts.end(home, part)
    end_abandoned_runs(home.work)
    return containers.stop(home) or was_running


def _first_start_in_containers(
    settings: Settings, secrets: Secrets, say: Say, *, is_asked: bool, is_new: bool
) -> status.HallStatus:
    """If this fails, it removes what it made. Unless containers were asked for, it then goes on without them."""
    home = settings.home
    older_files = containers.files_of(home)
    # The volumes are named after the hall's id, so only a new id shows that this start made them. The user's own
    # file may name others.
    has_new_volumes = is_new and not (home.compose / "compose.own.yaml").exists()
    try:
        if not is_asked:
            containers.require_an_engine()
        return _start(settings, secrets, say, is_compose=True, must_be_whole=not is_asked)
    except KeyboardInterrupt:
        if not containers.mode_of(home):
            containers.remove(home, say, older_files, with_volumes=has_new_volumes)
        raise
    except (HallError, OSError) as error:
        if not is_asked:
            say(f"The hall does not run in containers here: {error}")
        is_removed = containers.remove(home, say, older_files, with_volumes=has_new_volumes)
        if is_asked:
            if has_new_volumes and is_removed:
                home.drop_secrets()
            raise Unavailable(f"{error}\nWith --local, it needs no containers.") from None
    say("It runs as local processes instead.")
    return _start(settings, secrets, say, is_compose=False)


def _start(
    settings: Settings, secrets: Secrets, say: Say, *, is_compose: bool, must_be_whole: bool = False
) -> status.HallStatus:
    home, fetches, races = settings.home, None, 0
    while True:
        _stop(home)
        address = startup.new_address(settings, secrets, is_compose=is_compose)
        fetches = fetches or startup.begin_fetching(settings, say, is_compose=is_compose)
        try:
            return startup.start(settings, secrets, address, fetches, say, must_be_whole=must_be_whole)
        except startup.GaveUp:
            startup.require_room(home)
            races += 1
            # A port that is not free now was taken by another program in between.
            if is_compose or races == _PORT_RACES or ports.all_free(address.host, address.ports):
                raise
