"""Gitea, and Forgejo, which has the same interface."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

from tenderhall_agents.forge.api import Api, Json
from tenderhall_agents.forge.errors import Denied, Missing
from tenderhall_agents.forge.login import Login
from tenderhall_agents.forge.protocol import Check, Comment, Forge, Pull, Ticket, comment_of, query_for_issues
from tenderhall_base.http.client import segment

_PAGE = 50
_DRAFT = re.compile(r"^(WIP:|\[WIP\])\s*", re.IGNORECASE)  # Gitea tells a draft by its title.


@dataclass
class Gitea(Forge):
    api: Api
    login: Login

    def _all(self, path: str) -> Iterator[Json]:
        return self.api.numbered_pages(self.at(path), limit=_PAGE)

    def issues(self, *, label: str = "", since: datetime | None = None) -> Iterator[Ticket]:
        query = query_for_issues(label, since) | ({} if since else {"type": "issues"})
        return map(self.ticket_of, self.api.linked_pages(self.at("/issues"), "", **query, limit=_PAGE))

    def comments(self, number: int) -> list[Comment]:
        return [comment_of("comment", each) for each in self.api.get(self.at(f"/issues/{number}/comments"))]

    def labeller(self, number: int, label: str) -> str:
        added = [
            each for each in self._all(f"/issues/{number}/timeline") if (each["type"], each["body"]) == ("label", "1")
        ]
        users = [
            each["user"] for each in added if each["label"] and each["label"]["name"].casefold() == label.casefold()
        ]
        return str((users[-1] or {}).get("login", "")) if users else ""

    def may_write(self, user: str) -> bool:
        try:
            found = self.api.get(self.at(f"/collaborators/{segment(user)}/permission"))
        except Missing:
            return False
        except Denied:
            return self._is_a_writing_assignee(user)
        return found["permission"] in ("owner", "admin", "write")

    def _is_a_writing_assignee(self, user: str) -> bool:
        """Anyone may list the assignees. In an organisation, though, a team that only reads is among them."""
        names = {each["login"].casefold() for each in self.api.get(self.at("/assignees"))}
        if user.casefold() in names and self.login.name.partition("/")[0].casefold() not in names:
            raise Denied(f"only a token of one of the repository's admins can find out whether {user} may write to it")
        return user.casefold() in names

    def pull_from(self, branch: str, base: str) -> Pull | None:
        try:
            return self.pull_of(self.api.get(self.at(f"/pulls/{segment(base)}/{quote(branch)}")))
        except Missing:
            return None

    def open_pull(self, branch: str, base: str, title: str, body: str, *, is_draft: bool) -> Pull:
        fields = {"head": branch, "base": base, "title": _titled(title, is_draft), "body": body}
        return self.pull_of(self.api.write("POST", self.at("/pulls"), **fields))

    def mark(self, pull: Pull, *, is_draft: bool) -> None:
        self.edit(pull, title=_titled(pull.title, is_draft))

    def review_comments(self, number: int) -> list[Comment]:
        found = []
        for review in self._all(f"/pulls/{number}/reviews"):
            if review["state"] == "PENDING" or review["dismissed"]:
                continue
            if review["state"] in ("COMMENT", "REQUEST_CHANGES"):
                found.append(comment_of("review", review))
            lines = (
                self.api.get(self.at(f"/pulls/{number}/reviews/{review['id']}/comments"))
                if review["comments_count"]
                else []
            )
            found += [
                comment_of("line", each, f"{each['path']}:{each['position'] or each['original_position']}")
                for each in lines
                if not each["resolver"]
            ]
        return found

    def checks(self, commit: str) -> list[Check]:
        return [
            Check(
                each["context"],
                each["status"] == "pending",
                each["status"] in ("failure", "error"),
                each["updated_at"],
                each["description"],
            )
            for each in self.api.numbered_pages(self.at(f"/commits/{commit}/status"), "statuses", limit=_PAGE)
        ]


def _titled(title: str, is_draft: bool) -> str:
    return ("WIP: " if is_draft else "") + _DRAFT.sub("", title)
