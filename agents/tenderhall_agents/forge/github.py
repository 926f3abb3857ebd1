"""GitHub, on github.com or on a server of one's own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from tenderhall_agents.forge.api import Api, Json
from tenderhall_agents.forge.errors import Missing, Refusal
from tenderhall_agents.forge.login import Login
from tenderhall_agents.forge.protocol import Check, Comment, Forge, Pull, Ticket, comment_of, query_for_issues
from tenderhall_base.http.client import segment

_PAGE = 100
# A run that was cancelled, or waits for a person's approval, says nothing about the code.
_FAILURES = ("failure", "timed_out")
_LOG_PREFIX = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*m", re.MULTILINE)


@dataclass
class GitHub(Forge):
    api: Api
    login: Login

    def _all(self, path: str, inside: str = "", **query: str) -> Iterator[Json]:
        return self.api.linked_pages(self.at(path), inside, **query, per_page=_PAGE)

    def issues(self, *, label: str = "", since: datetime | None = None) -> Iterator[Ticket]:
        return map(self.ticket_of, self._all("/issues", **query_for_issues(label, since)))

    def comments(self, number: int) -> list[Comment]:
        return [comment_of("comment", each) for each in self._all(f"/issues/{number}/comments")]

    def labeller(self, number: int, label: str) -> str:
        events = [each for each in self._all(f"/issues/{number}/events") if each["event"] == "labeled"]
        actors = [each["actor"] or {} for each in events if each["label"]["name"].casefold() == label.casefold()]
        return str(actors[-1].get("login", "")) if actors else ""

    def may_write(self, user: str) -> bool:
        try:
            return self.api.get(self.at(f"/collaborators/{segment(user)}/permission"))["permission"] in (
                "admin",
                "write",
            )
        except Missing:
            return False

    def pull_from(self, branch: str, base: str) -> Pull | None:
        owner = self.login.name.partition("/")[0]
        return next(map(self.pull_of, self._all("/pulls", state="all", head=f"{owner}:{branch}")), None)

    def open_pull(self, branch: str, base: str, title: str, body: str, *, is_draft: bool) -> Pull:
        fields = {"head": branch, "base": base, "title": title, "body": body, "draft": is_draft}
        return self.pull_of(self.api.write("POST", self.at("/pulls"), **fields))

    def mark(self, pull: Pull, *, is_draft: bool) -> None:
        """The REST interface cannot change this."""
        step = "convertPullRequestToDraft" if is_draft else "markPullRequestReadyForReview"
        query = f"mutation($id: ID!) {{ {step}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        url = f"{self.api.root.removesuffix('/v3')}/graphql"
        if errors := self.api.write("POST", url, query=query, variables={"id": pull.node}).get("errors"):
            raise Refusal(f"{self.login.host} does not change the draft's state: {errors[0].get('message')}")

    def review_comments(self, number: int) -> list[Comment]:
        reviews = list(self._all(f"/pulls/{number}/reviews"))
        asking = [comment_of("review", each) for each in reviews if each["state"] in ("COMMENTED", "CHANGES_REQUESTED")]
        unsent = {each["id"] for each in reviews if each["state"] in ("PENDING", "DISMISSED")}
        return asking + [
            comment_of("line", each, f"{each['path']}:{each.get('line') or each.get('original_line') or 1}")
            for each in (self._all(f"/pulls/{number}/comments") if reviews else [])
            if each["pull_request_review_id"] not in unsent
        ]

    def checks(self, commit: str) -> list[Check]:
        found = [
            Check(
                each["context"],
                each["state"] == "pending",
                each["state"] in ("failure", "error"),
                each["updated_at"],
                each["description"] or "",
            )
            for each in self._all(f"/commits/{commit}/status", "statuses")
        ]
        for each in self._all(f"/commits/{commit}/check-runs", "check_runs"):
            output = "\n".join(filter(None, map(each["output"].get, ("title", "summary", "text"))))
            job = each["id"] if (each["app"] or {}).get("slug") == "github-actions" else 0
            is_running, has_failed = each["status"] != "completed", each["conclusion"] in _FAILURES
            found.append(Check(each["name"], is_running, has_failed, each["completed_at"] or "", output, job))
        return found

    def log_of(self, check: Check) -> str:
        """Returns a job's log up to its last error. What follows that is only the clean-up."""
        try:
            log = self.api.send("GET", self.at(f"/actions/jobs/{check.job}/logs"), {}).text if check.job else ""
        except Refusal:  # It has expired, or the token may not read it.
            return ""
        before, mark, after = _LOG_PREFIX.sub("", log).rpartition("##[error]")
        return before + after.partition("\n")[0] if mark else after
