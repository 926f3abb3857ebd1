"""The Board tab: the posts, newest last, and a box to write one in."""

import re

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import OptionList

from tenderhall.tui.clients import aside
from tenderhall.tui.dialogs import Answers, Field, Question, Reader
from tenderhall.tui.styles import MUTED, NAME, cell, clock, lines, plain
from tenderhall.tui.view import PAGE, OpenTender, View, pages
from tenderhall.tui.widgets import Rows, Writing
from tenderhall_base.text import headline
from tenderhall_base.wire.board import Post

_PREVIEW_LINES = 4
_PREVIEW_CHARS = 400


class Board(View):
    TITLE = "Board"
    FIRST_FOCUS = "Rows"
    BINDINGS = [
        Binding("i", "write", "Write", tooltip="Post on the board"),
        Binding("r", "reply", "Reply", tooltip="Answer the chosen post"),
        Binding("t", "tender", "Tender", tooltip="Open the tender that the post is about"),
        Binding("escape", "leave_writing", "Back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._posts: dict[str, Post] = {}
        self._pages, self._has_more = 1, False
        self._rows, self._writing = Rows(id="posts"), Writing("Press i to post. Enter sends, and Ctrl+J starts a line.")

    def compose(self) -> ComposeResult:
        self._rows.is_ruled = True
        yield self._rows
        yield self._writing

    async def load(self) -> None:
        hall = self.clients.hall
        found = await aside(pages, lambda cursor: hall.board(limit=PAGE, cursor=cursor), self._pages)
        was_at_end = self._rows.chosen == next(reversed(self._posts), "")
        self._posts = {post.id: post for page in reversed(found) for post in reversed(page.messages)}
        self._has_more = bool(found[-1].next)
        self._rows.border_title = f"Board · {found[0].count}"
        rows = {name: self._preview(post) for name, post in self._posts.items()}
        self._rows.show(rows, "Nothing has been posted yet.", choose=next(reversed(rows), "") if was_at_end else "")

    def _preview(self, post: Post) -> Content:
        answers = "↳ a reply" if post.reply_to else ""
        if parent := self._posts.get(post.reply_to):
            answers = f"↳ {parent.sender}: {headline(parent.message, 30)}"
        notes = [clock(post.ts), *(f"#{tag}" for tag in post.tags[:5]), answers]
        rows = [row for row in post.message.split("\n") if row.strip()]
        text = "\n".join(rows[:_PREVIEW_LINES])[:_PREVIEW_CHARS]
        rest = plain(" … Enter shows all", MUTED) if text != "\n".join(rows) else ""
        heading = cell(post.sender, style=NAME) + cell("  ".join(notes), style=MUTED).pad_left(2)
        return heading + "\n" + plain(text) + rest

    def on_option_list_option_highlighted(self) -> None:
        if self._has_more and self._rows.highlighted == 0:
            self._pages, self._has_more = self._pages + 1, False
            self.reload()
        self.refresh_bindings()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        post = self._posts[event.option_id or ""]
        self.app.push_screen(Reader(f"{post.sender}, {clock(post.ts)}", lines(post.message)))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        post = self._posts.get(self._rows.chosen)
        return {
            "reply": bool(post),
            "tender": bool(post and re.fullmatch(r"TENDER-[0-9]+", post.mission_id)),
            "leave_writing": self._writing.has_focus,
        }.get(action, True)

    def action_write(self) -> None:
        self._writing.focus()

    def action_leave_writing(self) -> None:
        self._rows.focus()

    def action_tender(self) -> None:
        self.post_message(OpenTender(self._posts[self._rows.chosen].mission_id))

    def action_reply(self) -> None:
        post = self._posts[self._rows.chosen]

        def reply(answers: Answers) -> str:
            return self._post(answers["Reply"], post.id)

        fields = [Field("Reply", is_required=True)]
        self.ask(Question(f"Reply to {post.sender}", "Post", reply, lines(post.message, MUTED), fields))

    def _post(self, message: str, reply_to: str = "") -> str:
        receipt = self.clients.hall.post(message, reply_to=reply_to)
        return f"Held for you as {receipt.id}." if receipt.status == "held" else ""

    @on(Writing.Submitted)
    @work
    async def _send(self) -> None:
        self._rows.action_last()
        await self.send(self._writing, self._post)
