"""A hall of real processes for a test: its own home, HOME and ports, and nothing of this machine's environment."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import rdflib
from pymongo import MongoClient

from tenderhall import Client
from tenderhall.agents import changing
from tenderhall.config import hall_parts
from tenderhall.config.home import Home
from tenderhall.hall import status, up_and_down
from tenderhall.hall.embedded.mongod import database_of
from tenderhall.hall.embedded.postgres import url_of
from tenderhall_agents.agent_settings import AgentFolders
from tenderhall_base.http.client import client_options
from tests.support import sandbox, tools
from tests.support.ports import free_port
from tests.support.waiting import eventually, is_alive, unique

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


class _PoolPerThread(httpx.BaseTransport):
    """A shared pool can close a socket that another thread has just taken. Only `Client` retries then."""

    def __init__(self):
        self.own = threading.local()

    def handle_request(self, request):
        if not hasattr(self.own, "pool"):
            self.own.pool = httpx.HTTPTransport(verify=False, trust_env=False)
        return self.own.pool.handle_request(request)


class Hall:
    def __init__(self, folder, **settings):
        tools.mongod()
        sandbox.bwrap()
        self.folder = Path(folder)
        self.home = Home(self.folder / "user" / ".tenderhall")
        self.agents = AgentFolders(self.home.agents)
        for name in ("user", "tmp"):
            (self.folder / name).mkdir(parents=True)
        self.env = {
            "PATH": f"{BIN}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.folder / "user"),
            "TMPDIR": str(self.folder / "tmp"),
            "LANG": "C.UTF-8",
            "XDG_CACHE_HOME": str(tools.CACHE_HOME),
            "CLAUDE_BIN": str(self.folder / "no-claude"),
            "AGENT_NAMES": "",
            "FEDERATION_PORT": str(free_port()),
            "PROVENANCE_PORT": str(free_port()),
            "MEMORY_ENABLED": "false",  # it doubles the time to start, so only its own tests have it
            "MEMORY_SEARCH_PORT": str(free_port()),
            "MEMORY_CORE_PORT": str(free_port()),
            "DOCKER_HOST": f"unix://{self.folder / 'no-engine'}",
            "OLLAMA_API": "off",
            "EXPLORER_PORT": "off",
            # Our own pytest plugins would add a second to each check that a test has the hall run.
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "RUN_ENV": "PYTEST_DISABLE_PLUGIN_AUTOLOAD",
            **settings,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.down()
        # It takes 300 MB however little it holds, and pytest keeps the folders of three runs.
        shutil.rmtree(self.home.path / "data" / "mongodb" / "journal", ignore_errors=True)

    def down(self):
        up_and_down.down(self.home)

    def run(self, *argv, ok=True, **env):
        done = subprocess.run(
            list(map(str, argv)),
            env=self.env | env,
            cwd=self.folder,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            stdin=subprocess.DEVNULL,
        )
        return self._checked(done, ok)

    def _checked(self, done, ok):
        assert "Traceback (most recent call last):\n  File" not in done.stderr, done.stderr
        assert ok is None or (done.returncode == 0) == ok, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def cli(self, *args, ok=True, **env):
        return self.run(BIN / "tenderhall", *args, ok=ok, **env)

    def up(self, **env):
        self._start(env)
        address = self.home.address()
        self.url, self.provenance_url, self.token = address.url("federation"), address.url("provenance"), address.token
        self.client = Client(self.url, self.token)
        self.http = self.http_as(self.token)
        if "memory-core" in address.ports:
            self.core, self.search = (self.http_as(self.token, name) for name in ("memory-core", "memory-search"))
        return self

    def _start(self, env):
        self.cli("up", **env)

    def mongo_url(self, user="root"):
        password, port = self.home.secrets().mongo_passwords[user], self.home.address().ports["mongodb"]
        return f"mongodb://{user}:{password}@127.0.0.1:{port}/?directConnection=true"

    @contextmanager
    def database(self, service):
        """A look inside the service's MongoDB, with its own credentials."""
        with MongoClient(self.mongo_url(service), w="majority") as client:
            yield client[database_of(service)]

    def postgres_url(self):
        return url_of("127.0.0.1", self.home.address().ports["postgres"], self.home.secrets().derived("postgres"))

    def http_as(self, token, service="federation"):
        options = client_options(self.home.address().url(service), token) | {"timeout": 90}
        return httpx.Client(**options, transport=_PoolPerThread())

    def signed_in(self, link=None):
        """A client that has followed a sign-in link, and sends its cookie and its page key as the pages' scripts do."""
        browser = self.http_as("")
        answer = browser.get(link or self.http.post("/sign-in-links").json()["path"])
        browser.headers["X-Page-Key"] = answer.headers["location"].partition("=")[2]
        return browser

    def outsider(self):
        """A new agent with no runner: its name, and a client with its token."""
        name = unique()
        return name, Client(self.url, self.client.issue_token(name))

    def add_agent(self, command=None, *options, lane=None):
        if command and not options:
            return self._add_command(command, lane)  # much quicker than starting the CLI
        name = unique()
        self.cli("agent", "add", name, "--lane", lane or name, *(["--command", command] if command else []), *options)
        return name

    def _add_command(self, command, lane, **settings):
        name = unique()
        with changing(self.home) as folders:
            folders.add(name, {"harness": "command", "command": command, "lanes": [lane or name], **settings})
        return name

    def add_paid_agent(self, command, usd, lane=None, **settings):
        """A command agent that reports this cost for each run."""
        paying = f"""echo '{{"cost_usd": {usd}, "input_tokens": 100}}' > "$TENDERHALL_USAGE"; {command}"""
        return self._add_command(paying, lane, **settings)

    def work(self, title, **fields):
        """The tender, once it has settled."""
        return self.client.wait(self.client.mint(title, auto=True, **fields).id, timeout=120)

    def status(self):
        return status.of(self.home).model_dump(mode="json")

    def pid(self, part):
        return hall_parts.pids(self.home).get(part)

    def kill(self, *parts):
        pids = [self.pid(part) for part in parts]
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: not any(map(is_alive, pids)))

    def record_of(self, agent):
        """First tries and wins, then retries and wins, in all lanes."""
        rows = [row for row in self.client.market().records if row.agent == agent]
        return tuple(
            sum(getattr(row, n) for row in rows) for n in ("first_tries", "first_wins", "retries", "retry_wins")
        )

    def alerts(self, about=""):
        return [mail for mail in self.client.inbox("operator", limit=200).inbox if about in mail.message]

    def credits(self, tender_id):
        entries = self.http.get("/ledger", params={"limit": 1000}).json()["entries"]
        return sorted((e["agent"], e["kind"], e["amount"]) for e in entries if e["tender"] == tender_id)

    def provenance(self, syntax="turtle"):
        response = self.http.post(f"{self.provenance_url}/export", json={"format": syntax})
        assert response.status_code == 200, response.text
        return rdflib.Graph().parse(data=response.text, format=syntax)
