"""The Council tab: a channel's conversation, and the session that is being held in it."""

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding

from tenderhall.present.council import heading as turn_heading
from tenderhall.tui.clients import LONG_POLL, Clients, aside
from tenderhall.tui.dialogs import Answers, Field, Question
from tenderhall.tui.styles import BAD, BUSY, MUTED, NAME, WARN, Line, cell, heading, lines
from tenderhall.tui.view import PAGE, View
from tenderhall.tui.widgets import Pager, Writing
from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.http.client import segment
from tenderhall_base.wire import council as wire
from tenderhall_base.wire.common import OPERATOR, Receipt, valid

# A channel's conversation keeps the sessions of these formats only.
_FORMATS = ("ask", "debate", "consensus")
_HOW = """\
a question        every persona answers in turn
@critic question  only that one answers
/debate topic     rounds with a Red Team, then a consensus
/consensus        the facilitator sums up the conversation"""


class Council(View):
    TITLE = "Council"
    FIRST_FOCUS = "Pager"
    BINDINGS = [
        Binding("i,enter", "write", "Ask", tooltip="Ask all, or @name, /debate or /consensus", key_display="i"),
        Binding("x", "cancel", "Stop", tooltip="Stop the session that is running"),
        Binding("c", "channel", "Channel", tooltip="Go to another channel"),
        Binding("escape", "leave_writing", "Back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._channel = wire.DEFAULT_CHANNEL
        self._latest: wire.SessionSummary | None = None
        self._followed: object = None
        self._said: list[Line] = []
        self._turns: list[wire.Turn] = []
        self._pager = Pager("conversation")
        self._writing = Writing("Press i to ask. Also @name, /debate and /consensus.")

    def compose(self) -> ComposeResult:
        yield self._pager
        yield self._writing

    async def load(self) -> None:
        clients, channel = self.clients, self._channel
        sessions = (await aside(clients.council.get, "sessions", wire.Sessions, limit=PAGE)).sessions
        path = f"channels/{segment(channel)}/conversation"
        found = await aside(clients.council.get, path, wire.Conversation, limit=PAGE)
        ours = [each for each in sessions if (each.channel, each.by) == (channel, OPERATOR) and each.format in _FORMATS]
        latest = next((each for each in ours if each.state == "running"), ours[0] if ours else None)
        concluded = {remark.session for remark in found.remarks}
        self._latest = latest if latest and latest.state != "done" and latest.id not in concluded else None
        hint = "`tenderhall council conversation --limit N` has what came before."
        self._said = lines(hint, MUTED) if found.next else []
        for remark in reversed(found.remarks):
            self._said += _remark(remark.speaker, remark.session if remark.speaker == OPERATOR else "", remark.text)
        if (wanted := self._latest and (self._latest.id, self._latest.state, clients)) != self._followed:
            self._followed, self._turns = wanted, []
            self._follow(clients, self._latest)
        self._pager.border_title = cell(f"Conversation · {channel}")
        self._draw()

    @work(exclusive=True, group="turns")
    async def _follow(self, clients: Clients, session: wire.SessionSummary | None) -> None:
        """Polls for the session's turns, since they are not in the event log."""
        try:
            while session:
                after = self._turns[-1].n if self._turns else 0
                found = await aside(clients.council.turns, session.id, after, LONG_POLL)
                if not found.turns and found.state != "running":
                    return
                self._turns += found.turns
                self._draw()
        except HallError:
            self._followed = None  # The banner reports the outage, and the next load follows the session anew.

    def _draw(self) -> None:
        told = list(self._said)
        if session := self._latest:
            told += _remark(OPERATOR, session.id, session.topic or f"/{session.format}")
            for turn in (each for each in self._turns if each.ending == "answered"):
                told += _remark(turn.speaker, turn_heading(turn).removeprefix(f"{turn.speaker}, "), turn.text)
            if session.state == "running":
                told += lines("The council is thinking…", BUSY)
            else:
                style = BAD if session.state == "failed" else WARN
                told += lines(f"{session.id} is {session.state}: {session.error}", style)
                told += lines(f"`tenderhall council resume {session.id}` goes on with it.", MUTED)
        if not told:
            told = lines("Nothing has been said in this channel yet. Press i, and type:")
            told += [Line(), *lines(_HOW, MUTED, "  ")]
        self._pager.show(told, self._channel, follow=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_running = bool(self._latest and self._latest.state == "running")
        is_writing = self._writing.has_focus
        return {"cancel": is_running, "leave_writing": is_writing, "write": not is_writing}.get(action, True)

    def action_write(self) -> None:
        self._writing.focus()

    def action_leave_writing(self) -> None:
        self._pager.focus()

    def action_cancel(self) -> None:
        if session := self._latest:

            def cancel(_: Answers) -> str:
                return f"{self.clients.council.act(session.id, 'cancel').id} is cancelled."

            self.ask(Question(f"Stop {session.id}?", "Stop", cancel, lines(session.topic)))

    def action_channel(self) -> None:
        def go(answers: Answers) -> str:
            name = answers["Channel"].lower() or wire.DEFAULT_CHANNEL
            self._channel = self.clients.council.get(f"channels/{segment(name)}", wire.Channel).name
            return ""

        self.ask(Question("Go to a channel", "Open", go, fields=[Field("Channel", wire.DEFAULT_CHANNEL)]))

    def _convene(self, typed: str) -> str:
        clients, form, members, words = self.clients, "ask", [], typed
        while words.startswith(("/", "@")):
            word, words = [*words.split(maxsplit=1), ""][:2]
            if word.startswith("@"):
                members.append(word[1:].rstrip(",:"))
            elif (form := word[1:].lower()) not in _FORMATS:
                raise Invalid(f"there is no {word}; choose from /{', /'.join(_FORMATS)}")
        terms = {"members": members, "channel": self._channel, "local_only": clients.settings.council_local_only}
        request = valid(wire.NewSession, format=form, topic=words, **terms)
        if "COUNCIL_BUDGET_USD" in clients.settings.environment:
            request.budget_usd = clients.settings.council_budget_usd
        clients.council.post("sessions", Receipt, request)
        return ""

    @on(Writing.Submitted)
    @work
    async def _send(self) -> None:
        self._pager.scroll_end(animate=False)
        await self.send(self._writing, self._convene)


def _remark(speaker: str, note: str, text: str) -> list[Line]:
    style = f"bold {WARN}" if speaker == OPERATOR else NAME
    return [heading(speaker, note, style), *lines(text, gutter="  "), Line()]
