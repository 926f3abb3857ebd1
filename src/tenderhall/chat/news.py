"""The news for each place: needs that it has not heard of, and results of the work that it started."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from tenderhall.chat import reply_text
from tenderhall.chat.clients import Clients
from tenderhall.chat.journal import BY_MAIL, Reply, Thread, Watch
from tenderhall_base.errors import NotFound
from tenderhall_base.wire.operations.status import Need

_MOST_AT_ONCE = 10


@dataclass
class News:
    waiting: dict[str, Need]
    replies: list[Reply] = field(default_factory=list)
    watches: list[Watch] = field(default_factory=list)
    announced: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def say(self, watch: Watch, text: str) -> None:
        if text:
            self.replies.append(Reply(place=watch.place, thread=watch.thread, text=text))


class Notifier:
    """One poll of the hall. `announced` has the needs that each place knows; the `homes` hear of every need."""

    def __init__(self, hall: Clients, homes: Collection[str], announced: Mapping[str, set[str]]) -> None:
        self._hall, self._homes, self._known = hall, homes, announced
        self._news = News({need.key: need for need in hall.needs()})

    def look(self, watches: list[Watch]) -> News:
        for watch in watches:
            follow = self._follow_tender if watch.id.startswith("TENDER") else self._follow_session
            try:
                if (told := follow(watch)) is not None:
                    self._news.watches.append(watch.model_copy(update={"told": told}))
            except NotFound:
                self._news.say(watch, f"The hall no longer knows {watch.id}.")
        for place in self._homes:
            fresh = self._fresh_at(place)
            for need in fresh[:_MOST_AT_ONCE]:
                self._announce(need, place)
            if others := fresh[_MOST_AT_ONCE:]:
                self._news.replies.append(
                    Reply(place=place, text=f"{len(others)} more wait for you. `!needs` lists them.")
                )
                self._news.announced[place] |= {need.key for need in others}
        return self._news

    def _fresh_at(self, place: str) -> list[Need]:
        known = self._known.get(place, set()) | self._news.announced[place]
        return [need for key, need in self._news.waiting.items() if key not in known]

    def _announce(self, need: Need, place: str, thread: Thread | None = None) -> None:
        self._news.replies.append(reply_text.of_need(need, place, self._hall).model_copy(update={"thread": thread}))
        self._news.announced[place].add(need.key)

    def _follow_tender(self, watch: Watch) -> int | None:
        """Returns how many attempts the place has been shown, or None once there is no more to tell."""
        tender, told = self._hall.client.tender(watch.id), watch.told
        if tender.settled and tender.status in reply_text.FINAL:
            self._news.say(watch, reply_text.of_tender(tender, with_work=reply_text.attempts_of(tender) > told))
            # That has said why it has not landed, and what to do about it.
            told_too = {
                need.key
                for need in self._fresh_at(watch.place)
                if need.action == "merge" and need.tenders == [tender.id]
            }
            self._news.announced[watch.place] |= told_too
            return None
        for need in self._fresh_at(watch.place):
            if need.tender in (tender.id, *tender.children):
                self._announce(need, watch.place, watch.thread)
                told = reply_text.attempts_of(tender) if (need.kind, need.id) == ("review", tender.id) else told
        return told

    def _follow_session(self, watch: Watch) -> int | None:
        found = self._hall.council.turns(watch.id, watch.told)
        is_one_mail = watch.place.startswith(BY_MAIL)
        if found.state == "running" and (is_one_mail or not found.turns):
            return watch.told
        # This is read after the turns, so that no turn leaks from a session that has just become local-only.
        is_withheld = self._hall.is_withheld(watch.id, watch.place)
        session = self._hall.council.session(watch.id)
        while found.turns:
            for turn in [] if is_withheld else found.turns:
                self._news.say(watch, reply_text.of_turn(session, turn))
            if not is_one_mail:
                return found.turns[-1].n
            found = self._hall.council.turns(watch.id, found.turns[-1].n)
        self._news.say(watch, reply_text.of_session(session, is_withheld=is_withheld, after_its_turns=True))
        return None
