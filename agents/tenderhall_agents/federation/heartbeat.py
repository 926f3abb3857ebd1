"""The threads that renew a run's lease, stream its transcript, hear its steers, and stop it if it is cancelled."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from contextvars import copy_context

from tenderhall_agents.federation.client import FederationClient
from tenderhall_agents.process.transcript import Recorder
from tenderhall_base.errors import Conflict, HallError, NotFound
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.runs import Holder

_STREAM_SECONDS = 0.2
_RETRY_SECONDS = 0.5
_LONGEST_WAIT = 20.0

log = logging.getLogger(__name__)


def keep_renewing(renew: Callable[[float], None], seconds: float, done: threading.Event, stop: threading.Event) -> None:
    """Renews a lease until `done` is set. Sets `stop` if the lease is gone."""
    while not done.is_set():
        try:
            renew(min(seconds / 3, _LONGEST_WAIT))
        except (Conflict, NotFound):
            stop.set()
            return
        except HallError as error:
            log.warning("cannot renew a lease, whose work goes on: %s", error)
            done.wait(_RETRY_SECONDS)


@contextlib.contextmanager
def heartbeat(
    client: FederationClient, lease: Lease, recorder: Recorder, stop: threading.Event, steers: list[str]
) -> Iterator[None]:
    """Each steer that federation has for the run is added to `steers`."""
    run = lease.run.id
    holder = Holder(runner=lease.run.runner, attempt=lease.run.attempt)
    done = threading.Event()

    def renew_once(wait: float) -> None:
        steers.extend(client.renew(run, holder, wait, len(steers))[len(steers) :])

    def renew() -> None:
        keep_renewing(renew_once, lease.seconds, done, stop)

    def stream() -> None:
        sent_usage, sent_quota = recorder.usage, None
        while not done.wait(_STREAM_SECONDS):
            entries, usage, quota = recorder.unsent(), recorder.usage, recorder.quota
            if entries or usage != sent_usage or quota != sent_quota:
                try:
                    client.report_progress(run, holder, entries, usage, quota)
                except HallError as error:
                    log.warning("the transcript of run %s waits: %s", run, error)
                else:
                    recorder.mark_sent(len(entries))
                    sent_usage, sent_quota = usage, quota

    for duty in (renew, stream):
        threading.Thread(target=copy_context().run, args=(duty,), daemon=True).start()
    try:
        yield
    finally:
        done.set()
