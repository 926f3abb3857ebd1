"""The services through which a hall's stores are reached."""

from dataclasses import dataclass

from tenderhall.config.home import Home
from tenderhall.config.location import Location
from tenderhall_base.errors import Unavailable
from tenderhall_base.http.client import Connection
from tenderhall_base.wire.operations.backups import PREFIX, HallReadiness

FEDERATION, PROVENANCE, MEMORY = "federation", "provenance", "memory"

_PATIENCE = 3_600  # an audit reads every record


@dataclass(frozen=True)
class Stores:
    location: Location
    state: HallReadiness

    @classmethod
    def at(cls, location: Location) -> "Stores":
        federation = Connection(location.federation_url, location.token)
        return cls(location, federation.get(f"{PREFIX}/readiness", HallReadiness))

    def __getitem__(self, store: str) -> Connection:
        at = self.location
        url = {FEDERATION: at.federation_url, PROVENANCE: at.provenance_url, MEMORY: at.memory_core_url}[store]
        if not url:
            raise Unavailable("this hall has memory, but its address is not known; MEMORY_CORE_URL names it")
        return Connection(url, at.token, retry=False, patience=_PATIENCE)

    def live_in(self, home: Home) -> bool:
        secrets = home.secrets()
        return secrets is not None and secrets.hall == self.state.hall
