"""The addresses and the token of the hall that a command or client talks to."""

from dataclasses import dataclass, field

from tenderhall.config import hall_parts
from tenderhall.config.home import Address, Home
from tenderhall.config.ports import USUAL_PORTS
from tenderhall.config.settings import Settings, ignored_file_notice
from tenderhall_base.errors import Unavailable


@dataclass(frozen=True)
class Location:
    federation_url: str
    provenance_url: str
    token: str = field(repr=False)
    memory_core_url: str = ""  # empty if memory is switched off, or its address is not known
    memory_search_url: str = ""


def running_address(home: Home) -> Address | None:
    """Returns None for a stopped hall, since its ports may be another program's by now."""
    running = hall_parts.pids(home).keys() & {"federation", hall_parts.SUPERVISOR}
    return home.address() if running else None


def own_hall(home: Home) -> Location:
    if (address := running_address(home)) is None:
        problem = f"the hall in {home.path} is not running; start it with `tenderhall up`"
        notice = ignored_file_notice()  # That file may name the hall that the user means.
        raise Unavailable(f"{problem}. {notice}" if notice else problem)
    return location_of(address)


def location_of(address: Address) -> Location:
    memory = [address.url(name) for name in ("memory-core", "memory-search") if name in address.ports]
    return Location(address.url("federation"), address.url("provenance"), address.token, *memory)


def locate(settings: Settings) -> Location:
    if token := settings.environment.get("TENDERHALL_RUN_TOKEN"):  # inside a run, commands speak as its agent
        hall, core = (settings.environment.get(name, "") for name in ("TENDERHALL_URL", "TENDERHALL_MEMORY_URL"))
        return Location(hall, settings.provenance_url, token, core)
    named = settings.federation_url.rstrip("/")
    address = running_address(settings.home)
    if not named or (address and named.replace("//localhost:", "//127.0.0.1:") == address.url("federation")):
        own = own_hall(settings.home)
        return Location(
            own.federation_url,
            settings.provenance_url or own.provenance_url,
            settings.federation_token or own.token,
            settings.memory_core_url or own.memory_core_url,
            settings.memory_search_url or own.memory_search_url,
        )
    # This is not this home's hall, so this home's token is not sent to it.
    provenance = f"http://127.0.0.1:{settings.provenance_port or USUAL_PORTS['provenance']}"
    memory = settings.memory_core_url, settings.memory_search_url
    return Location(named, settings.provenance_url or provenance, settings.federation_token, *memory)
