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

HOME_LANE, GUEST_LANE, MENDER, BUNGLER = "home", "away", "mender", "bungler"
CHECK = "sh check.sh"
LEASE_SECONDS = 8

_FILES = {"answer.txt": "none\n", "check.sh": "cat answer.txt; grep -qx right answer.txt\n"}
# This check is slow, so that work gathers in the merge queue and a fault can meet it there.
_FILES_TO_LAND_ON = {"answer.txt": "right\n", "check.sh": "sleep 1\n"}
# The agent leaves a detached process behind, for the hall to end. Like a real one, it takes only the steps whose edits
# it does not find. It notes each finished edit in a journal that no fault reaches.
_AGENT = """
setsid sleep 3600 > /dev/null 2>&1 &
for step in 1 2 3; do
  file=$TENDERHALL_TENDER-$step.txt edit=edit-$TENDERHALL_RUN-$step
  test -s $file && continue
  sleep 0.3
  echo $edit > $file || exit
  echo $TENDERHALL_TENDER $step $edit >> {journal}
done
echo {answer} > answer.txt && echo "Wrote {answer}."
"""


class Rig(ExitStack):
    """The hall and the repositories are under `folder / "disk"`. The guest, Neo4j and Ollama are beside that."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.disk = folder, folder / "disk"
        self.neo4j = self.ollama = None
        self.journal = folder / "journal" / "edits"
        self._settings = {"LEASE_SECONDS": str(LEASE_SECONDS), "RUN_SANDBOX_WRITE": str(self.journal.parent)}

    def _agent(self, answer, lane):
        return {"harness": "command", "command": _AGENT.format(journal=self.journal, answer=answer), "lanes": [lane]}

    def start(self, *, with_neo4j_and_ollama):
        tools.memory()
        self.repo = Repo(self.disk / "repo", _FILES)
        self.landing = Repo(self.disk / "landing", _FILES_TO_LAND_ON)
        self.journal.parent.mkdir()
        self.journal.touch()
        optional = self._start_optional_engines() if with_neo4j_and_ollama else {}
        self.hall = hall = Hall(self.disk / "hall", MEMORY_ENABLED="true", **self._settings, **optional)
        hall.home.make()
        self.callback(shutil.copytree, hall.home.path / "logs", self.folder / "logs")
        hall.agents.add(MENDER, self._agent("right", HOME_LANE))
        hall.agents.add(BUNGLER, self._agent("wrong", HOME_LANE))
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
        guest = Guest(self.folder / "guest", self.hall, DRAIN_TIMEOUT="5", RUN_SANDBOX_WRITE=str(self.journal.parent))
        self.guest = self.enter_context(guest)
        guest.home.make()
        guest.agents.add("visitor", self._agent("right", GUEST_LANE))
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

    def processes(self, of=("disk", "guest")):
        """Found without the marks that the hall goes by, since those are under test."""
        places = tuple(f"{self.folder}/{name}/" for name in of)
        return [
            process
            for process in psutil.process_iter(["cwd", "environ", "cmdline", "ppid"])
            if any(
                f"{path}/".startswith(places)
                for path in (process.info["cwd"], (process.info["environ"] or {}).get("HOME"))
            )
        ]
