"""A council session in a hall: the model calls that this command makes for it, and the wait for its turns."""

import contextlib
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tenderhall.api.council import CouncilClient
from tenderhall.config.settings import Settings
from tenderhall.hall import sandbox
from tenderhall_agents.council.model_call import ModelCaller
from tenderhall_agents.council.worker import TurnWorker
from tenderhall_agents.federation.client import FederationClient
from tenderhall_agents.federation.spool import Spool
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.wire.agents.chat_models import ChatModel
from tenderhall_base.wire.council import Catalogue, CouncilSession, Turn
from tenderhall_council.providers_and_prices import ENDPOINT, priced

OnTurn = Callable[[Turn], None]

_LONG_POLL = 10.0
_OUTAGE_PATIENCE = 120.0


def this_host(settings: Settings, work: Path) -> ModelCaller:
    return ModelCaller(
        settings.chat_models, settings.environment, settings.home.agents, work, sandbox.config_of(settings)
    )


def own_models(council: CouncilClient, settings: Settings, *, here: bool) -> list[ChatModel] | None:
    """Returns this host's models if it is to make the calls: with `here`, or if the hall lacks its endpoint."""
    own = this_host(settings, Path()).models()
    endpoint = next((each for each in own if each.name == ENDPOINT), None)
    if here or not endpoint:
        return own if here else None
    try:
        return None if priced(endpoint) in council.get("models", Catalogue).models else own
    except HallError:  # an agent's token, which may not make calls
        return None


@contextlib.contextmanager
def making_calls(council: CouncilClient, settings: Settings, session_id: str) -> Iterator[None]:
    stopping = threading.Event()
    client = FederationClient(council.location.federation_url, council.location.token, "", 0)
    with tempfile.TemporaryDirectory() as folder:
        spool = Spool(Path(folder, "spool"), Path(folder, "kept"), client, stopping)
        worker = TurnWorker(lambda: this_host(settings, Path(folder, "work")), client, spool, stopping)
        threading.Thread(target=worker.serve, args=(lambda: client.cue(_LONG_POLL, session_id),), daemon=True).start()
        try:
            yield
        finally:
            stopping.set()
            worker.leave()


def follow(
    council: CouncilClient, session_id: str, on_turn: OnTurn, tell: Callable[[str], None], after: int = 0
) -> CouncilSession:
    """Passes on each turn until the session ends, and returns the session. It waits out a restart of the hall."""
    last_answer, told = time.monotonic(), ""
    while True:
        try:
            found = council.turns(session_id, after, _LONG_POLL)
            if not found.turns and found.state != "running":
                return council.session(session_id)
            last_answer = time.monotonic()
        except Unavailable as error:
            if time.monotonic() - last_answer > _OUTAGE_PATIENCE:
                raise
            note = f"Waiting for the hall: {error}"
        else:
            for turn in found.turns:
                on_turn(turn)
                after = turn.n
            waiting = ", ".join(found.speaking) or "a runner, or for `tenderhall resume`"
            note = told if found.turns else f"Waiting for {waiting}."
        if note != told:
            tell(told := note)
