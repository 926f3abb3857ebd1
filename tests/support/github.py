"""A stand-in for GitHub on loopback, with one repository. Each call and each reply is held to GitHub's own schema."""

import base64
import hashlib
import json
import os
import subprocess
import time
import traceback
from datetime import UTC, datetime
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support import loopback
from tests.support.github_schema import Call, model

TOKEN = "a-token-for-the-stand-in"  # pragma: allowlist secret
NAME = "owner/shop"
_ROLES = {"owner": "admin", "writer": "write", "triager": "read", "stranger": "read"}


def _now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class GitHub(loopback.Mock):
    def __init__(self, folder):
        super().__init__(_Handler)
        self.folder, self.git_folder = folder, folder / f"{NAME}.git"
        self.token, self.refusal = TOKEN, None
        self.requests, self.misfits, self.log_requests = [], [], []
        self.items, self.statuses, self.check_runs, self.logs, self._ids = {}, {}, {}, {}, count(1_000)

    def __exit__(self, *_):
        super().__exit__()
        assert self.misfits == []

    def holding(self, repo):
        repo.git("clone", "-q", "--bare", ".", self.git_folder)
        repo.git("remote", "add", "origin", f"{self.url}/{NAME}.git")
        return self

    def await_its_content(self):
        """It has that at once."""

    def git(self, *arguments):
        env = {"PATH": os.environ["PATH"], "EMAIL": "writer@example.invalid", "GIT_DIR": str(self.git_folder)}
        env |= {"GIT_AUTHOR_NAME": "writer", "GIT_COMMITTER_NAME": "writer"}
        return subprocess.check_output(["git", *arguments], env=env, text=True).strip()

    # What people do.

    def _item(self, **fields):
        number = len(self.items) + 1
        lists = {name: [] for name in ("labels", "events", "comments", "reviews", "lines")}
        self.items[number] = {"id": next(self._ids), "number": number, "state": "open", **lists, **fields}
        return self.change(number)

    def change(self, number, **fields):
        self.items[number] |= fields | {"updated": _now()}
        return self.items[number]

    def issue(self, title="Make add add", body=None, labeller="writer"):
        item = self._item(title=title, body=body, author="stranger")
        if labeller:
            item["labels"].append("agent")
            item["events"] += [(labeller, "agent"), ("owner", "another")]
        return item["number"]

    def comment(self, number, text, by="writer"):
        comment = model("issue-comment", id=next(self._ids), user=_user(by), body=text)
        self.change(number)["comments"].append(comment)
        return comment

    def review(self, number, text, lines=(), by="writer", state="CHANGES_REQUESTED"):
        review = model("pull-request-review", id=next(self._ids), user=_user(by), body=text, state=state)
        self.change(number)["reviews"].append(review)
        for path, line, body in lines:
            fields = {"path": path, "line": line, "body": body, "pull_request_review_id": review["id"]}
            self.items[number]["lines"].append(
                model("pull-request-review-comment", id=next(self._ids), user=_user(by), **fields)
            )

    def job(self, commit, conclusion, log):
        run = {"id": next(self._ids), "status": "completed", "conclusion": conclusion, "completed_at": _now()}
        run |= {"name": "tests", "app": {"slug": "github-actions"}, "output": {"title": "One test failed"}}
        self.check_runs.setdefault(commit, []).append(model("check-run", **run))
        self.logs[run["id"]] = log

    def status(self, commit, state, name="ci", description=None):
        self.statuses.setdefault(commit, []).append(
            model("simple-commit-status", state=state, context=name, description=description, updated_at=_now())
        )

    def merge(self, number):
        item = self.items[number]
        assert not item["draft"]
        squash = self.git("commit-tree", "-p", item["base"], "-m", item["title"], f"{item['head']}^{{tree}}")
        self.git("update-ref", f"refs/heads/{item['base']}", squash)
        self.change(number, state="closed", merged=squash, last=self.git("rev-parse", item["head"]))
        self.git("branch", "-D", item["head"])
        if item["body"].startswith("Closes #"):
            self.change(int(item["body"].split()[1][1:]), state="closed")

    # What the interface answers.

    def _issue_of(self, item):
        kind = "pull" if "head" in item else "issues"
        fields = {name: item[name] for name in ("id", "number", "state", "title", "body")}
        fields |= {"user": _user(item["author"]), "comments": len(item["comments"]), "updated_at": item["updated"]}
        fields |= {
            "html_url": f"{self.url}/{NAME}/{kind}/{item['number']}",
            **({"pull_request": {}} if "head" in item else {}),
        }
        return model("issue", **fields, labels=[{"name": each} for each in item["labels"]])

    def _pull_of(self, item, kind="pull-request"):
        fields = {name: item[name] for name in ("number", "state", "title", "body", "draft")}
        head = {"ref": item["head"], "sha": item.get("last") or self.git("rev-parse", item["head"])}
        merge = {"merge_commit_sha": item.get("merged", "f" * 40), "merged_at": _now() if "merged" in item else None}
        names = {
            "id": -item["id"],
            "node_id": f"PR_{item['number']}",
            "html_url": f"{self.url}/{NAME}/pull/{item['number']}",
        }
        return model(kind, **fields, **merge, **names, head=head, base={"ref": item["base"]})

    def answer(self, call, query, body):
        """Returns a status and a body. A list is given whole, and with a function that makes each item's JSON."""
        path = call.path
        item = self.items.get(int(path.get("issue_number") or path.get("pull_number") or 0))
        pulls = [each for each in self.items.values() if "head" in each]
        match call.name.replace("/repos/{owner}/{repo}", ""):
            case "GET /meta":
                return 200, model("api-overview")
            case _ if f"{path['owner']}/{path['repo']}" != NAME:
                return 404, {"message": "Not Found"}
            case "GET ":
                return 200, model("full-repository", full_name=NAME)
            case "GET /issues":
                found = [each for each in self.items.values() if query["state"] in ("all", each["state"])]
                found = [
                    each for each in found if each["updated"] >= query.get("since", "") and "is_deleted" not in each
                ]
                return 200, (
                    [each for each in found if query.get("labels", "") in ("", *each["labels"])][::-1],
                    self._issue_of,
                )
            case "GET /issues/{issue_number}":
                return (
                    (410, {"message": "This issue was deleted"})
                    if "is_deleted" in item
                    else (200, self._issue_of(item))
                )
            case "GET /issues/{issue_number}/events":
                return 200, (
                    item["events"],
                    lambda e: model("labeled-issue-event", event="labeled", actor=_user(e[0]), label={"name": e[1]}),
                )
            case "GET /issues/{issue_number}/comments":
                return 200, (item["comments"], dict)
            case "POST /issues/{issue_number}/comments":
                return 201, self.comment(item["number"], body["body"], "owner")
            case "GET /collaborators/{username}/permission" if path["username"] in _ROLES:
                return 200, model("repository-collaborator-permission", permission=_ROLES[path["username"]])
            case "GET /pulls":
                found = [each for each in pulls if f"owner:{each['head']}" == query["head"]]
                return 200, (found, lambda each: self._pull_of(each, "pull-request-simple"))
            case "POST /pulls":
                return 201, self._pull_of(self._item(**body, author="owner"))
            case "GET /pulls/{pull_number}":
                return 200, self._pull_of(item)
            case "PATCH /pulls/{pull_number}":
                return 200, self._pull_of(self.change(item["number"], **body))
            case "GET /pulls/{pull_number}/reviews":
                return 200, (item["reviews"], dict)
            case "GET /pulls/{pull_number}/comments":
                return 200, (item["lines"], dict)
            case "GET /commits/{ref}/status":
                return 200, model("combined-commit-status", statuses=self.statuses.get(path["ref"], []))
            case "GET /commits/{ref}/check-runs" if self.check_runs is None:
                return 403, {"message": "Resource not accessible by personal access token"}
            case "GET /commits/{ref}/check-runs":
                return 200, {"total_count": 0, "check_runs": self.check_runs.get(path["ref"], [])}
            case "GET /actions/jobs/{job_id}/logs":
                return 302, None
        return 404, {"message": "Not Found"}


class _Handler(loopback.Handler):
    def serve(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            if url.path.startswith("/api/v3/"):
                self.rest(
                    url.path.removeprefix("/api/v3"), dict(parse_qsl(url.query)), json.loads(body) if body else None
                )
            elif url.path == "/api/graphql":
                self.graphql(**json.loads(body))
            elif url.path.startswith("/logs/"):
                self.server.log_requests.append(dict(self.headers))
                self.reply(200, "text/plain", self.server.logs[int(url.path.rpartition("/")[2])])
            elif url.path.startswith(f"/{NAME}.git/"):
                self.git(url, body)
            else:
                self.reply(404, "text/html", "<p>Not Found</p>")
        except Exception:
            self.server.misfits.append(traceback.format_exc())
            self.reply(500, "text/plain", "It does not fit.")

    do_GET = do_POST = do_PATCH = serve  # noqa: N815

    def rest(self, path, query, body):
        github, call, headers = self.server, Call(self.command, path, query, body), {}
        if self.headers["authorization"] != f"token {github.token}":
            status, found = 401, {"message": "Bad credentials"}
        elif github.refusal:
            status, found, headers = github.refusal
        else:
            status, found = github.answer(call, query, body)
        if isinstance(found, tuple):
            (items, shown), page, size = found, int(query.get("page", 1)), int(query.get("per_page", 30))
            found = list(map(shown, items[(page - 1) * size : page * size]))
            if items[page * size :]:
                headers = {"link": f'<{github.url}/repositories/1?{urlencode(query | {"page": page + 1})}>; rel="next"'}
        call.require_reply(status, found)
        text = json.dumps(found)
        if status == 302:  # Logs are on another host.
            headers = {"location": f"{github.url.replace('127.0.0.1', 'localhost')}/logs/{call.path['job_id']}"}
        elif (status, self.command) == (200, "GET"):
            headers |= {"etag": f'W/"{hashlib.sha256(text.encode()).hexdigest()}"', "vary": "Accept, Authorization"}
            headers |= {"cache-control": "private, max-age=60, s-maxage=60"}
            if self.headers["if-none-match"] == headers["etag"]:
                status, text = 304, ""
        github.requests.append((call.name, status))
        self.reply(status, "application/json; charset=utf-8", text, headers)

    def graphql(self, query, variables):
        is_ready = "markPullRequestReadyForReview(input: {pullRequestId: $id})" in query
        assert is_ready or "convertPullRequestToDraft(input: {pullRequestId: $id})" in query
        self.server.change(int(variables["id"].removeprefix("PR_")), draft=not is_ready)
        self.reply(200, "application/json", '{"data": {}}')

    def git(self, url, body):
        login = base64.b64encode(f"x-access-token:{self.server.token}".encode()).decode()
        if self.headers["authorization"] != f"Basic {login}":
            return self.reply(401, "text/plain", "No.", {"www-authenticate": "Basic"})
        env = {"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(self.server.folder), "GIT_HTTP_EXPORT_ALL": "1"}
        env |= {
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "REMOTE_USER": "owner",
        }
        env |= {
            "CONTENT_TYPE": self.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("content-encoding", ""),
        }
        head, _, content = subprocess.check_output(["git", "http-backend"], input=body, env=env).partition(b"\r\n\r\n")
        return self.reply(200, dict(line.split(": ") for line in head.decode().splitlines())["Content-Type"], content)


def limited_for(seconds):
    """Returns the `refusal` with which GitHub says that the hour's requests are used up."""
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time() + seconds)}
    return 403, {"message": "API rate limit exceeded"}, headers
