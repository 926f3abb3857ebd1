"""A client for federation's council routes."""

from pydantic import BaseModel

from tenderhall.config.location import Location, locate
from tenderhall.config.settings import Settings
from tenderhall_base.errors import Invalid, Unavailable
from tenderhall_base.http.client import Connection, Reply, segment
from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.council import CouncilSession, Entries, Entry, Turns


class CouncilClient:
    def __init__(self, location: Location) -> None:
        self.location = location
        self._hall = Connection(location.federation_url, location.token)

    @classmethod
    def if_running(cls, settings: Settings) -> "CouncilClient | None":
        try:
            return cls(locate(settings))
        except Unavailable:
            return None

    def get(self, path: str, reply: type[Reply], **query: object) -> Reply:
        return self._hall.get(f"/council/{path}", reply, **query)

    def post(self, path: str, reply: type[Reply], body: BaseModel | None = None) -> Reply:
        return self._hall.post(f"/council/{path}", reply, body)

    def session(self, session_id: str, wait: float = 0) -> CouncilSession:
        return self.get(f"sessions/{segment(session_id)}", CouncilSession, wait=wait)

    def turns(self, session_id: str, after: int, wait: float = 0) -> Turns:
        return self.get(f"sessions/{segment(session_id)}/turns", Turns, after=after, wait=wait)

    def act(self, session_id: str, action: str, body: BaseModel | None = None) -> Receipt:
        return self.post(f"sessions/{segment(session_id)}/{action}", Receipt, body)

    def remove(self, kind: str, which: str) -> Entry:
        """Removes a rule or a topic, given its number or words that only it contains."""
        words, listed = " ".join(which.casefold().split()), self.get(f"{kind}s", Entries).entries
        exact = [each for each in listed if words in (str(each.n), each.text.casefold())]
        found = exact or [each for each in listed if words and not words.isdigit() and words in each.text.casefold()]
        if not found:
            raise Invalid(f"there is no {kind} {which!r}")
        if len(found) > 1:
            raise Invalid(f"that fits the {kind}s {', '.join(str(each.n) for each in found)}; give one's number")
        return self.post(f"{kind}s/{found[0].n}/remove", Entry)
