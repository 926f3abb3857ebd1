"""The users who may use a bot, and what the others are told."""

import logging

from tenderhall.chat.commands import command_table
from tenderhall.chat.journal import Journal, Message

log = logging.getLogger(__name__)


class AllowList:
    def __init__(self, service: str, users: list[int], journal: Journal) -> None:
        self._service, self._users, self._journal = service, users, journal
        self._setting = f"{service.upper()}_ALLOWED_USERS"
        self._turned_away: set[int] = set()
        self.problem = (
            "" if users else f"{self._setting} is empty, so nobody may use the bot; write to it to learn your id"
        )

    def refusal_of(self, user: int) -> str:
        if user in self._users:
            return ""
        return f"You may not use this bot. Its operator can add your id, {user}, to {self._setting}."

    def hear(self, user: int, message: Message) -> str:
        """Puts an allowed user's message into the journal. For a stranger's first, it returns the refusal to send."""
        if user in self._users:
            if message.need:
                log.info("the %s user %d pressed %s", self._service, user, message.text.removeprefix("!"))
            if command_table.may_be_for_us(message):
                self._journal.hear(message)
            return ""
        if user in self._turned_away or not command_table.is_for_us(message):
            return ""
        self._turned_away.add(user)
        return self.refusal_of(user)
