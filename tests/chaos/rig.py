"""All that a chaos run breaks: a hall with memory, a guest runner, their agents, and the proxies before them."""

import shutil
import threading
from contextlib import ExitStack

import psutil

from tests.chaos.proxy import Proxy
from tests.support import ollama, tools
from tests.support.guest import Guest
from tests.support.hall import Hall
from tests.support.neo4j import Neo4j
from tests.support.repo import Repo

HOME_LANE, GUEST_LANE, BUNGLER = "home", "away", "bungler"
CHECK = "sh check.sh"

_FILES = {"answer.txt": "none\n", "check.sh": "cat answer.txt; grep -qx right answer.txt\n"}
_SETTINGS = {"LEASE_SECONDS": "8"}


def _command_agent(answer, lane):
    """It leaves a detached process behind, for the hall to end."""
    work = f'setsid sleep 3600 > /dev/null 2>&1 & sleep 0.3; echo {answer} > answer.txt && echo "Wrote {answer}."'
    return {"harness": "command", "command": work, "lanes": [lane]}


class Rig(ExitStack):
    """The hall and the repository are under `folder / "disk"`. The guest, Neo4j and Ollama are beside that."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.disk = folder, folder / "disk"
        self.neo4j = self.ollama = None

    def start(self, *, with_neo4j_and_ollama):
        tools.memory()
        self.repo = Repo(self.disk / "repo", _FILES)
        optional = self._start_optional_engines() if with_neo4j_and_ollama else {}
        self.hall = hall = Hall(self.disk / "hall", MEMORY_ENABLED="true", **_SETTINGS, **optional)
        hall.home.make()
        self.callback(shutil.copytree, hall.home.path / "logs", self.folder / "logs")
        hall.agents.add("mender", _command_agent("right", HOME_LANE))
        hall.agents.add(BUNGLER, _command_agent("wrong", HOME_LANE))
        self.enter_context(hall).up()
        self.to_federation, self.to_memory, self.for_guest = (
            self.enter_context(Proxy(hall.home.address().url(service)))
            for service in ("federation", "memory-core", "federation")
        )
        self._start_guest()

    def _start_optional_engines(self):
        self.neo4j = self.enter_context(Neo4j(self.folder / "neo4j"))
        self.neo4j.start()
        self.ollama = self.enter_context(ollama.RealOllama(ollama.models()))
        # It only embeds: a chat model would take longer to read the reports than the run lasts.
        return self.neo4j.settings | {"OLLAMA_API": self.ollama.url, "EMBED_MODEL": "minilm"}

    def _start_guest(self):
        self.guest = guest = self.enter_context(Guest(self.folder / "guest", self.hall, DRAIN_TIMEOUT="5"))
        guest.home.make()
        guest.agents.add("visitor", _command_agent("right", GUEST_LANE))
        guest.url = self.for_guest.url
        guest.admit().join()
        ending = threading.Event()

        def as_a_service_manager():
            while not ending.wait(1):
                if guest.process.poll() is not None:
                    guest.start()

        manager = threading.Thread(target=as_a_service_manager)
        manager.start()
        self.callback(manager.join)
        self.callback(ending.set)

    def processes(self):
        """Found without the marks that the hall goes by, since those are under test."""
        places = tuple(f"{self.folder}/{name}/" for name in ("disk", "guest"))
        return [
            process
            for process in psutil.process_iter(["cwd", "environ", "cmdline", "ppid"])
            if any(
                f"{path}/".startswith(places)
                for path in (process.info["cwd"], (process.info["environ"] or {}).get("HOME"))
            )
        ]
