"""The runner's loop."""

import logging
import threading
import time

from tenderhall_agents.agent import AgentFolders
from tenderhall_agents.config import Config
from tenderhall_agents.job import Job
from tenderhall_agents.link import Link
from tenderhall_agents.offers import offers
from tenderhall_agents.shell import end_abandoned_runs
from tenderhall_agents.spool import Parcel, Spool
from tenderhall_agents.tether import tethered
from tenderhall_agents.workspaces.work import remove_tree
from tenderhall_base.errors import HallError
from tenderhall_base.wire.roster import Lease

_LONG_POLL = 20.0
_TICK = 0.5

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, config: Config, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._config = config
        self._link = Link(config.federation_url, config.token, config.name, config.max_runs)
        self._spool = Spool(config.spool, config.kept, self._link, self._stopping)
        self._present = threading.Event()
        self._slots = threading.Semaphore(config.max_runs)
        self._jobs: dict[Job, threading.Thread] = {}

    def serve(self) -> None:
        """Until `stopping` is set."""
        self._recover()
        threading.Thread(target=self._take_runs, daemon=True).start()
        try:
            self._stay_present()
        finally:
            self._leave()

    def _take_runs(self) -> None:
        while self._present.wait() and self._slots.acquire() and not self._stopping.is_set():
            try:
                lease = self._link.lease(_LONG_POLL)
            except HallError as error:
                log.warning("cannot ask for work: %s", error)
                lease = None
                self._stopping.wait(_TICK)
            if lease is None:
                self._slots.release()
                continue
            job = Job(self._config, lease, self._spool.outbox(lease.run.id), self._link)
            thread = threading.Thread(target=self._carry_out, args=(job, lease), daemon=True)
            self._jobs[job] = thread
            thread.start()

    def _carry_out(self, job: Job, lease: Lease) -> None:
        run = lease.run
        log.info("run %s: %s takes %s, attempt %d", run.id, run.agent, run.tender, run.attempt)
        try:
            with tethered(job, lease, self._link):
                result = job.perform()
                log.info("run %s: %s", run.id, result.verdict)
                self._spool.send(run.id, Parcel(result=result, entries=job.recorder.unsent(), usage=job.recorder.usage))
        finally:
            self._slots.release()
            del self._jobs[job]
            remove_tree(job.folder)

    def _stay_present(self) -> None:
        """Checks in whenever an agent's folder changes, and often enough to count as alive."""
        folders, offered, due = AgentFolders(self._config.agents), None, 0.0
        while not self._stopping.is_set():
            current = offers(folders, self._config.name)
            if current != offered or time.monotonic() >= due:
                try:
                    due = time.monotonic() + self._link.check_in(current) / 3
                    offered = current
                    self._present.set()
                except HallError as error:
                    log.warning("cannot check in: %s", error)
            self._stopping.wait(_TICK)

    def _recover(self) -> None:
        """Clears up after a runner that died. Its results go first, since checking in marks its runs as lost."""
        end_abandoned_runs(self._config.work)
        for folder in self._config.work.glob("*"):
            try:
                remove_tree(folder)
            except OSError as error:
                log.error("cannot remove %s: %s", folder, error)
        self._spool.send_leftovers()

    def _leave(self) -> None:
        self._stopping.set()
        try:
            self._link.withdraw()  # or the runs stopped below would be awarded to us again
        except HallError as error:
            log.warning("cannot withdraw our agents: %s", error)
        jobs = dict(self._jobs)
        for job in jobs:
            job.stop.set()
        for thread in jobs.values():
            thread.join()
        try:
            self._link.sign_off()
        except HallError as error:
            log.warning("cannot sign off: %s", error)
