"""Chat's calls to the hall. They block, so they are made in threads."""

from tenderhall.api.council import CouncilClient
from tenderhall.api.operator import OperatorClient
from tenderhall.chat.journal import LOCAL
from tenderhall.config.location import Location
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.http.client import Connection
from tenderhall_base.wire.agents.chat_models import ChatModel
from tenderhall_base.wire.council import Catalogue
from tenderhall_base.wire.memory.search import Answered
from tenderhall_base.wire.operations.status import Need

_SEARCH_PATIENCE = 300


class Clients:
    def __init__(self, location: Location) -> None:
        self.client = OperatorClient(location.federation_url, location.token)
        self.council = CouncilClient(location)
        self._location = location

    def is_up(self) -> bool:
        try:
            return self.client.health().ok
        except HallError:
            return False

    def needs(self) -> list[Need]:
        return self.client.needs(1_000).needs

    def models(self) -> list[ChatModel]:
        return self.council.get("models", Catalogue).models

    def is_withheld(self, session_id: str, place: str) -> bool:
        return place != LOCAL and self.council.session(session_id).local_only

    def search(self, query: str, sources: int) -> Answered:
        if not (url := self._location.memory_search_url):
            raise HallError("search needs memory, which MEMORY_ENABLED has switched off")
        search = Connection(url, self._location.token, retry=False, patience=_SEARCH_PATIENCE)
        try:
            return search.get("/search/llm", Answered, q=query, k=sources)
        except Unavailable as error:  # the dispatcher would take this to mean that the whole hall is down
            raise HallError(f"search is not working: {error}") from error
        finally:
            search.close()
