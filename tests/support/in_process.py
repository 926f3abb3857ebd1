"""Halls that run in the test's own process.

`InProcessHall` has its services and its runner there too, on the shared engines, and starts in under a second. A test
that kills a part, or reads its log, needs `SystemHall`.
"""

import io
import os
import select
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import (
    ExitStack,
    asynccontextmanager,
    chdir,
    contextmanager,
    nullcontext,
    redirect_stderr,
    redirect_stdout,
)
from dataclasses import replace
from functools import cache, partial
from unittest import mock

import typer
import uvloop

from tenderhall import cli
from tenderhall.config import charter, hall_parts, settings
from tenderhall.config.home import Address
from tenderhall.hall.part_configs import make_plan
from tenderhall.hall.runner_config import with_saved_keys
from tenderhall_agents.agent_settings import AgentFolders
from tenderhall_agents.runner import Runner
from tenderhall_base.http.server import server_for
from tenderhall_federation import app as federation
from tenderhall_memory_core import app as memory_core
from tenderhall_memory_search import app as memory_search
from tenderhall_provenance import app as provenance
from tests.support import engines, tools
from tests.support.hall import Hall
from tests.support.waiting import eventually

# The environment, the current folder and stdout belong to the whole process.
_one_command_at_a_time = threading.RLock()
_included_routers = {}
_command_of = cache(typer.main.get_command)  # Building the tree of commands takes longer than most of them run.


class SystemHall(Hall):
    """A hall of real processes. Only its command line runs in this one, which saves a second for each command."""

    def __init__(self, folder, **settings):
        """The sandbox adds a tenth of a second to each program, so only the tests that concern it switch it on."""
        super().__init__(folder, **{"RUN_SANDBOX": "false"} | settings)

    @contextmanager
    def _as_its_user(self, env):
        with _one_command_at_a_time, mock.patch.dict(os.environ, self.env | env, clear=True), chdir(self.folder):
            yield

    def cli(self, *args, ok=True, **env):
        if args[0] == "up":  # It starts the parts, which must not be children of this process.
            return super().cli(*args, ok=ok, **env)
        argv, code = ["tenderhall", *map(str, args)], 0
        stdin, stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(3))
        with (
            self._as_its_user(env),
            mock.patch.multiple(sys, argv=argv, stdin=stdin),
            mock.patch.object(cli, "gc"),  # The command tunes the collector for a process that is about to end.
            mock.patch.object(typer.main, "get_command", _command_of),
            redirect_stdout(stdout),
            redirect_stderr(stderr),
        ):
            try:
                cli.main()
            except SystemExit as ending:
                code = ending.code or 0
        printed = (stream.buffer.getvalue().decode(errors="replace") for stream in (stdout, stderr))
        return self._checked(subprocess.CompletedProcess(argv, code, *printed), ok)


class InProcessHall(SystemHall):
    def __init__(self, folder, *, has_runner=True, **settings):
        super().__init__(folder, **settings)
        self._has_runner, self._running, self._stores = has_runner, {}, ExitStack()
        self._databases, self._postgres_url = {}, ""

    def __exit__(self, *_):
        with self._stores:
            self.down()

    def down(self):
        """The runner leaves first, so that it can sign off. The services then stop side by side."""
        self._running.pop("runner", ExitStack()).close()
        with ThreadPoolExecutor() as pool:
            list(pool.map(ExitStack.close, self._running.values()))

    def mongo_url(self):
        return engines.mongo_url()

    @contextmanager
    def database(self, service):
        yield engines.mongo()[self._databases[service]]

    def postgres_url(self):
        return self._postgres_url

    def _start(self, env):
        plan = self._plan(env)
        self.runner_config = plan.runner
        self._parts = {
            "federation": partial(
                _serving, federation, replace(plan.federation, database=self._databases["federation"])
            ),
            "provenance": partial(
                _serving, provenance, replace(plan.provenance, database=self._databases["provenance"])
            ),
        }
        if plan.memory:
            self._parts["memory-core"] = partial(_serving, memory_core, plan.memory.core)
            self._parts["memory-search"] = partial(_serving, memory_search, plan.memory.search)
        if self._has_runner:
            self._parts["runner"] = partial(_running, plan.runner)
        self._parts[hall_parts.SUPERVISOR] = nullcontext
        for part in self._parts:
            self._start_part(part)

    def _start_part(self, part):
        running = self._running[part] = ExitStack()
        running.enter_context(self._parts[part]())
        # Commands find a hall by the marks on its processes, so an idle `cat` carries each part's mark.
        running.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=hall_parts.mark(self.home, part)))

    @contextmanager
    def without(self, part):
        self._running[part].close()
        try:
            yield
        finally:
            self._start_part(part)

    def up(self, **env):
        super().up(**env)
        eventually(lambda: not self._has_runner or self.client.roster().runners)
        if "memory-core" in self._parts:
            eventually(lambda: self.core.get("/health").json()["embed_model"])
            eventually(
                lambda: not any("has not reached" in each.get("/health").text for each in (self.core, self.search))
            )
        return self

    def _plan(self, env):
        """The same steps as `tenderhall up` takes, but with this test's databases."""
        has_memory = (self.env | env)["MEMORY_ENABLED"] == "true"
        if not self._databases:
            for service in ("federation", "provenance"):
                self._databases[service] = self._stores.enter_context(engines.mongo_database(service))
        if has_memory and not self._postgres_url:
            tools.memory()
            self._postgres_url = self._stores.enter_context(engines.postgres_database())
        with self._as_its_user({"MONGO_URL": engines.mongo_url(), "MEMORY_POSTGRES_URL": self._postgres_url} | env):
            loaded = settings.load()
            self.home.make()
            secrets = self.home.secrets() or self.home.create_secrets()
            charter.render(charter.own_copy(self.home))
            AgentFolders(self.home.agents).seed(loaded.agent_names)
            ports = {"federation": loaded.federation_port, "provenance": loaded.provenance_port}
            if has_memory:
                ports |= {"memory-core": loaded.memory_core_port, "memory-search": loaded.memory_search_port}
            address = Address(host=loaded.bind_host, ports=ports, token=secrets.operator_token)
            self.home.remember(address)
            return make_plan(loaded, secrets, address, None, None)


def _app(service, config):
    """FastAPI analyses an included router on first use, which takes half of a start. So all halls share the result."""
    app = service.create_app(config)
    for n, route in enumerate(app.router.routes):
        if included := getattr(route, "original_router", None):
            app.router.routes[n] = _included_routers.setdefault(id(included), route)
    if service is provenance:
        app.router.lifespan_context = partial(_caught_up, app.router.lifespan_context)
    return app


@asynccontextmanager
async def _caught_up(lifespan, app):
    """`tenderhall up` waits until provenance has read the event log. Here, the request that starts it must wait."""
    async with lifespan(app):
        await app.state.parts.follower.catch_up()
        yield


@contextmanager
def _serving(service, config):
    """A service starts with its first connection, so a test that never calls provenance pays nothing for it."""
    server = server_for(_app(service, config), config.host, config.port)

    def serve():
        while not server.should_exit:
            if select.select([listening], [], [], 0.1)[0]:
                return uvloop.run(server.serve([listening]))
        return None

    with socket.create_server((config.host, config.port)) as listening, ThreadPoolExecutor(1) as thread:
        served = thread.submit(serve)
        try:
            if service is not provenance:
                socket.create_connection((config.host, config.port)).close()
                eventually(lambda: server.started or (served.done() and served.result()))
            yield
        finally:
            server.should_exit = True


@contextmanager
def _running(config):
    stopping = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        served = thread.submit(Runner(config, stopping, with_saved_keys).serve)
        try:
            yield
        finally:
            stopping.set()
        served.result()
