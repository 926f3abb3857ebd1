"""The worker that takes the council's turns from federation, and sends their answers back."""

import logging
import threading
from collections.abc import Callable

from tenderhall_agents.council.model_call import ModelCaller
from tenderhall_agents.federation.client import FederationClient
from tenderhall_agents.federation.heartbeat import keep_renewing
from tenderhall_agents.federation.spool import Reply, Spool
from tenderhall_agents.process.spawner import Stopped
from tenderhall_base import logs
from tenderhall_base.errors import HallError
from tenderhall_base.wire.agents.chat_models import Answer, TurnRequest

CALLS_AT_ONCE = 6

_RETRY_SECONDS = 0.5

log = logging.getLogger(__name__)


class TurnWorker:
    def __init__(
        self, caller: Callable[[], ModelCaller], client: FederationClient, spool: Spool, stopping: threading.Event
    ) -> None:
        self._caller, self._client, self._spool, self._stopping = caller, client, spool, stopping
        self._slots = threading.Semaphore(CALLS_AT_ONCE)
        self._calls: dict[threading.Event, threading.Thread] = {}

    def serve(self, next_request: Callable[[], TurnRequest | None]) -> None:
        while self._slots.acquire() and not self._stopping.is_set():
            try:
                request = next_request()
            except HallError as error:
                log.info("cannot ask for a council turn: %s", error)
                request = None
                self._stopping.wait(_RETRY_SECONDS)
            if request is None or self._stopping.is_set():
                self._slots.release()
                continue
            stop = threading.Event()
            thread = threading.Thread(target=self._speak, args=(request, stop), daemon=True)
            self._calls[stop] = thread
            thread.start()

    @property
    def is_busy(self) -> bool:
        return bool(self._calls)

    def leave(self) -> None:
        calls = dict(self._calls)
        for stop in calls:
            stop.set()
        for thread in calls.values():
            thread.join()

    def _speak(self, request: TurnRequest, stop: threading.Event) -> None:
        renewal = (lambda wait: self._client.renew_turn(request.turn, wait), request.seconds, stop, stop)
        threading.Thread(target=keep_renewing, args=renewal, daemon=True).start()
        try:
            with logs.about(request.turn, request.turn):
                self._spool.send(request.turn, Reply(answer=self._answer(request, stop)))
        except Stopped:
            log.info("turn %s was stopped", request.turn)
        finally:
            stop.set()
            self._slots.release()
            del self._calls[stop]

    def _answer(self, request: TurnRequest, stop: threading.Event) -> Answer:
        try:
            return self._caller().answer(request, stop)
        except Stopped:
            raise
        except Exception as error:
            log.exception("turn %s broke", request.turn)
            return Answer(problem=f"the call broke with {type(error).__name__}; `tenderhall logs runner` has more")
