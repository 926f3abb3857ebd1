"""The announcer, which sends one target each need once, and the daily digest."""

import asyncio
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

from tenderhall.chat import reply_text
from tenderhall.chat.clients import Clients
from tenderhall.chat.journal import Journal
from tenderhall.chat.notifications import notices
from tenderhall.chat.notifications.notices import Notice
from tenderhall.chat.notifications.targets import NotSent, Target
from tenderhall_base.wire.operations.status import Need

_MOST_AT_ONCE = 10
_LONGEST_WAIT = 300
_LONGEST_DIGEST = timedelta(days=365)
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=15), timedelta(hours=12)


class _Refused(NamedTuple):
    error: NotSent
    pause: timedelta
    until: datetime


class Announcer:
    def __init__(self, target: Target, hall: Clients, journal: Journal, pages: str, digest_at: time | None) -> None:
        self._target, self._hall, self._journal, self._pages = target, hall, journal, pages
        self._digest_at = digest_at if target.is_for_a_person else None
        self._refused: dict[str, _Refused] = {}
        self._wanted: set[str] = set()  # These notices were due in the last round.

    async def announce(self) -> None:
        """A need is tried until the target takes it, or it no longer waits."""
        waiting, place = await asyncio.to_thread(self._hall.needs), self._target.place
        known, keys = self._journal.announced_at(place), {key for need in waiting for key in need.keys}
        fresh = [need for need in waiting if not known.issuperset(need.keys)]
        singly = _MOST_AT_ONCE if self._target.is_for_a_person and fresh[_MOST_AT_ONCE + 1 :] else len(fresh)
        self._wanted.clear()
        for needs in filter(None, [*([need] for need in fresh[:singly]), fresh[singly:]]):
            if await self._send(await asyncio.to_thread(self._notice_of, needs)):
                self._journal.note_announced(place, [key for need in needs for key in need.keys], keys)
                self._journal.save()
        await self._send_digest()
        self._refused = {key: refused for key, refused in self._refused.items() if key in self._wanted}
        if self._refused:
            raise next(iter(self._refused.values())).error.with_traceback(None)

    def _notice_of(self, needs: list[Need]) -> Notice:
        if needs[1:]:
            return notices.of_many(needs, self._pages)
        return notices.of_need(reply_text.as_seen_from(self._target.place, needs[0], self._hall), self._pages)

    async def _send(self, notice: Notice) -> bool:
        """A refused notice waits ever longer, since some of its readers may get it each time. It holds up no other."""
        self._wanted.add(notice.key)
        if (before := self._refused.get(notice.key)) and datetime.now(UTC) < before.until:
            return False
        try:
            await asyncio.to_thread(self._target.send, notice)
        except NotSent as error:
            if not error.is_only_this_one:
                await asyncio.sleep(min(error.wait_seconds, _LONGEST_WAIT))
                raise
            pause = min(3 * before.pause, _LONGEST_PAUSE) if before else _FIRST_PAUSE
            self._refused[notice.key] = _Refused(error, pause, datetime.now(UTC) + pause)
            return False
        self._refused.pop(notice.key, None)
        return True

    async def _send_digest(self) -> None:
        """A digest that fell due while the hall was down comes late, and covers all the time since the last."""
        digests, now = self._journal.state.digests, datetime.now(UTC)
        if self._digest_at is None:
            digests.pop(self._target.place, None)
            return
        today = now.astimezone().date()
        times = (datetime.combine(today - timedelta(days=back), self._digest_at).astimezone() for back in (0, 1))
        due = next(moment for moment in times if moment <= now)
        if (last := digests.setdefault(self._target.place, due)) < due:
            hours = min(now - last, _LONGEST_DIGEST) / timedelta(hours=1)
            digest = await asyncio.to_thread(self._hall.client.digest, hours)
            has_news = digest.proven or digest.landed or digest.failed or digest.spent_usd or digest.needs
            if not has_news or await self._send(notices.of_digest(digest, f"{due:%F}", self._pages)):
                digests[self._target.place] = now
        self._journal.save()
