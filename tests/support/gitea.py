"""A real Gitea on loopback, and a repository on it that people act on through its API."""

import base64
import os
import subprocess
from contextlib import contextmanager

import httpx

from tests.support import loopback, tools
from tests.support.ports import free_port
from tests.support.waiting import eventually, unique

PASSWORD = "a-password-for-tests"  # pragma: allowlist secret
SCOPES = ["write:repository", "write:issue"]
_SETTINGS = """I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""


def _succeeded(response):
    if response.is_error:
        response.read()
        raise AssertionError(f"{response.request.url}: {response.status_code} {response.text}")


class Gitea:
    """`owner` owns the repositories, `writer` may write to them, and `stranger` may only read."""

    def __init__(self, url):
        self.url = url
        for name in ("owner", "writer", "stranger"):
            account = {"username": name, "email": f"{name}@example.invalid", "password": PASSWORD}
            self.client("admin").post("/admin/users", json=account | {"must_change_password": False})

    def client(self, user, path=""):
        options = {"auth": (user, PASSWORD), "event_hooks": {"response": [_succeeded]}, "timeout": 60}
        return httpx.Client(base_url=f"{self.url}/api/v1{path}", trust_env=False, verify=False, **options)

    def token(self, user="owner", name=None):
        new = {"name": name or unique(), "scopes": SCOPES}
        return self.client(user).post(f"/users/{user}/tokens", json=new).json()["sha1"]


@contextmanager
def running(folder):
    port = free_port()
    own = f"http://127.0.0.1:{port}"
    (folder / "app.ini").write_text(_SETTINGS.format(folder=folder, port=port, url=own))
    gitea = [tools.gitea(), "--config", folder / "app.ini"]
    options = {"env": {"PATH": os.environ["PATH"], "HOME": str(folder)}, "cwd": folder}
    admin = ["--admin", "--username=admin", f"--password={PASSWORD}", "--email=admin@example.invalid"]
    for step in (["migrate"], ["admin", "user", "create", *admin, "--must-change-password=false"]):
        subprocess.run([*gitea, *step], check=True, capture_output=True, **options)

    def answers():
        try:
            return httpx.get(f"{own}/api/v1/version", trust_env=False, verify=False).is_success
        except httpx.TransportError:
            return False

    with (folder / "log").open("w") as log, subprocess.Popen([*gitea, "web"], stdout=log, stderr=log, **options) as web:
        try:
            eventually(answers)
            yield Gitea(own)
        finally:
            web.kill()


class GiteaRepository:
    """The repository starts as a copy of `repo`, whose remote it becomes, perhaps `through` a `Relay`."""

    def __init__(self, gitea, repo, owner="owner", through=""):
        self.gitea, self.name = gitea, f"{owner}/{unique()}"
        place = "/user/repos" if owner == "owner" else f"/orgs/{owner}/repos"
        self.url = gitea.client("owner").post(place, json={"name": self.name.partition("/")[2]}).json()["html_url"]
        self._clients = {name: gitea.client(name, f"/repos/{self.name}") for name in ("owner", "writer", "stranger")}
        self.owner = self._clients["owner"]
        self.owner.put("/collaborators/writer", json={"permission": "write"})
        self.label = self.owner.post("/labels", json={"name": "agent", "color": "#123456"}).json()["id"]
        self.with_login = f"{gitea.url}/{self.name}.git".replace("://", f"://writer:{PASSWORD}@")
        repo.git("remote", "add", "origin", f"{through or gitea.url}/{self.name}.git")
        repo.git("push", "-q", self.with_login, "main")

    def await_its_content(self):
        """Gitea takes a moment to learn that a new repository is no longer empty."""
        eventually(lambda: not self.owner.get(f"{self.gitea.url}/api/v1/repos/{self.name}").json()["empty"])

    def by(self, user):
        return self._clients[user]

    def issue(self, title="Make add add", body="", author="stranger", labeller="writer"):
        number = self.by(author).post("/issues", json={"title": title, "body": body}).json()["number"]
        if labeller:
            self.by(labeller).post(f"/issues/{number}/labels", json={"labels": [self.label]})
        return number

    def state(self, number):
        return self.owner.get(f"/issues/{number}").json()["state"]

    def set_state(self, number, state):
        self.by("writer").patch(f"/issues/{number}", json={"state": state})

    def delete(self, number):
        self.owner.delete(f"/issues/{number}")

    def comment(self, number, text, by="writer"):
        self.by(by).post(f"/issues/{number}/comments", json={"body": text})

    def comments(self, number):
        return [each["body"] for each in self.owner.get(f"/issues/{number}/comments").json()]

    def review(self, number, text, lines=(), by="writer", state="REQUEST_CHANGES"):
        comments = [{"path": path, "new_position": line, "body": body} for path, line, body in lines]
        self.by(by).post(f"/pulls/{number}/reviews", json={"event": state, "body": text, "comments": comments})

    def status(self, commit, state, name="ci", description=""):
        self.by("writer").post(
            f"/statuses/{commit}", json={"state": state, "context": name, "description": description}
        )

    def pulls(self):
        return sorted(self.owner.get("/pulls", params={"state": "all"}).json(), key=lambda each: each["number"])

    def pull(self, number):
        return self.owner.get(f"/pulls/{number}").json()

    def await_head(self, number, commit):
        eventually(lambda: self.pull(number)["head"]["sha"] == commit)

    def merge(self, number, **options):
        """Gitea refuses for as long as it is still checking the branch for conflicts."""

        def merged():
            try:
                return self.by("writer").post(f"/pulls/{number}/merge", json={"Do": "squash"} | options)
            except AssertionError as error:
                assert "try again later" in str(error)
                return None

        eventually(merged)

    def file(self, path, branch="main"):
        return self.owner.get(f"/raw/{path}", params={"ref": branch}).text

    def commits(self, branch):
        """Returns the branch's own commits, the oldest first."""
        asked = {"sha": branch, "not": "main", "stat": "false", "verification": "false", "files": "false"}
        return self.owner.get("/commits", params=asked).json()[::-1]

    def push(self, branch, path, text):
        """A person commits one file to a branch. Returns the commit."""
        change = {"content": base64.b64encode(text.encode()).decode(), "branch": branch, "message": "By hand"}
        known = {each["path"]: each["sha"] for each in self.owner.get("/contents", params={"ref": branch}).json()}
        method, more = ("PUT", {"sha": known[path]}) if path in known else ("POST", {})
        return self.by("writer").request(method, f"/contents/{path}", json=change | more).json()["commit"]["sha"]


class Relay(loopback.Mock):
    """It stands before Gitea and notes each request. `after` is called once Gitea has acted, before the reply goes."""

    def __init__(self, gitea):
        super().__init__(_Relaying)
        self.onward = httpx.Client(base_url=gitea.url, trust_env=False, verify=False, timeout=60)
        self.requests, self.is_down, self.after = [], False, lambda _: None


class _Relaying(loopback.Handler):
    def relay(self):
        body, request = self.rfile.read(int(self.headers.get("content-length", 0))), f"{self.command} {self.path}"
        self.server.requests.append(request)
        if self.server.is_down:
            return self.reply(503, "text/plain", "Down for the night.")
        answer = self.server.onward.request(self.command, self.path, headers=dict(self.headers), content=body)
        self.server.after(request)
        kept = {name: answer.headers[name] for name in ("link", "www-authenticate") if name in answer.headers}
        return self.reply(answer.status_code, answer.headers.get("content-type", ""), answer.content, kept)

    do_GET = do_POST = do_PATCH = relay  # noqa: N815
