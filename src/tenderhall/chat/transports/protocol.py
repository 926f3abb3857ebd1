"""The interface of a transport."""

from typing import Protocol

from tenderhall.chat.journal import Reply


class Transport(Protocol):
    name: str
    places: list[str]  # the first hears of every need
    seconds_between_looks: float = 0.2

    async def listen(self) -> None:
        """Puts new messages into the journal. It is called again and again, and raises while it cannot work."""

    async def send(self, reply: Reply) -> None:
        """Sends a reply. After a failure or a crash, it is called again with the same one."""
