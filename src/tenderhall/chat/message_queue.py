"""The dispatcher, which answers messages and follows work. It saves each step's replies together with its progress."""

import asyncio
import logging
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from tenderhall.chat.clients import Clients
from tenderhall.chat.commands import command_table
from tenderhall.chat.commands.call import Call
from tenderhall.chat.journal import BY_MAIL, Journal, Reply
from tenderhall.chat.news import Notifier
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.http.client import once_for
from tenderhall_base.text import blanking_notice, headline, noting_blanks

# This is far less than the day for which federation remembers an Idempotency-Key.
_FRESH_FOR = timedelta(hours=1)
# A hall that answers but cannot take a command gets this many tries, since its runner may be starting.
_TRIES = 6
# An automatic reply with no mark would answer each note, so the notes to one address must run out.
_NOTES_AN_HOUR = 5

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, hall: Clients, journal: Journal, homes: Collection[str]) -> None:
        self._hall, self._journal, self._homes = hall, journal, homes
        self._one_at_a_time = asyncio.Lock()  # otherwise `look` could report what a command is about to report

    async def answer(self) -> bool:
        """Answers the oldest message that is not a search. Returns whether there was one."""
        async with self._one_at_a_time:
            return await self._answer_first(slow=False)

    async def answer_slow(self) -> bool:
        """Answers the oldest search. It takes no lock, since it may last minutes and must not hold up an approval."""
        return await self._answer_first(slow=True)

    async def look(self) -> bool:
        async with self._one_at_a_time:
            journal = self._journal
            known = {place: journal.announced_at(place) for place in journal.state.announced}
            watches = list(journal.state.watches)
            news = await asyncio.to_thread(lambda: Notifier(self._hall, self._homes, known).look(watches))
            journal.state.watches = news.watches
            journal.state.unsent += news.replies
            for place, keys in news.announced.items():
                journal.note_announced(place, keys, news.waiting)
            journal.save()
        return news.watches != watches

    async def _answer_first(self, *, slow: bool) -> bool:
        state = self._journal.state
        message = next((each for each in state.unanswered if command_table.is_slow(each) == slow), None)
        if message is None:
            return False
        call = Call(self._hall, message)
        try:
            await asyncio.to_thread(_carry_out, call)
        except Unavailable as error:
            if not message.tries and command_table.is_for_us(message):
                waiting = f"The hall cannot take that yet ({error}). It is tried again, so do not send it twice."
                state.unsent.append(Reply(place=message.place, thread=message.thread, text=waiting))
            message.tries = message.tries + 1 if await asyncio.to_thread(self._hall.is_up) else 1
            self._journal.save()
            if message.tries <= _TRIES:
                raise
            call.refuse(str(error))
        if call.is_passed_over and message.place.startswith(BY_MAIL):
            self._note_no_command(call)
        state.unanswered.remove(message)
        state.unsent += [reply.model_copy(update={"thread": message.thread}) for reply in call.replies]
        if not slow:
            state.watches = call.changed(state.watches)
        self._journal.save()
        return True

    def _note_no_command(self, call: Call) -> None:
        hour = f"{call.place}/{datetime.now(UTC):%FT%H}"
        if not any(self._journal.is_first(f"{hour}/{n}") for n in range(_NOTES_AN_HOUR)):
            return log.warning("a mail with no command gets no answer, since too many have come in this hour")
        first = headline(call.message.text)
        found = f"Yours starts with: {first}" if first else "Yours has only a quote, a signature or no text."
        return call.say(
            "Nothing was done, since the mail must start with a command, such as !approve ID, or with AGENT: task."
            f" Quoted text is not read, and !help lists the commands.\n\n{found}"
        )


def _carry_out(call: Call) -> None:
    message = call.message
    try:
        if datetime.now(UTC) - message.sent < _FRESH_FOR:
            with once_for(f"chat/{message.key}"), noting_blanks():
                command_table.carry_out(call)
                if notice := blanking_notice():
                    call.say(notice)
        elif command_table.is_for_us(message) or message.place.startswith(BY_MAIL):
            advice = "See `!status`, and send it again if you still want it."
            call.say(
                f"This has waited over an hour, so it is dropped: {headline(message.text or message.subject)}\n{advice}"
            )
    except Unavailable:
        raise
    except HallError as error:
        call.refuse(str(error))
    except Exception:
        log.exception("a command broke")
        call.refuse("chat broke on it; `tenderhall logs chat` has the cause")
