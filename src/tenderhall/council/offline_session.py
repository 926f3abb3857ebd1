"""A council session with no hall. Nothing is stored, so it has no memory, rules or conversation."""

import math
import secrets
import tempfile
import threading
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from tenderhall.config.settings import Settings
from tenderhall.council.hall_session import OnTurn, this_host
from tenderhall_agents.agent_settings import AgentFolders
from tenderhall_agents.council.worker import CALLS_AT_ONCE
from tenderhall_agents.offers import offers
from tenderhall_base.errors import Unavailable
from tenderhall_base.text import timestamp
from tenderhall_base.wire.agents.chat_models import Answer, ChatModel
from tenderhall_base.wire.common import OPERATOR
from tenderhall_base.wire.council import DEFAULT_CHANNEL, Channel, CouncilSession, NewSession, Preview, Result, Turn
from tenderhall_constitution import charter_file
from tenderhall_constitution.charter_schema import Charter
from tenderhall_council import engine, planner, providers_and_prices, results, turn_requests
from tenderhall_council.engine import Due
from tenderhall_council.library import Library
from tenderhall_council.model_router import NoRoute
from tenderhall_council.turn_requests import Call


def _charter(settings: Settings) -> Charter:
    return charter_file.load(settings.home.charter if settings.home.charter.exists() else charter_file.SHIPPED)


def models_of(settings: Settings) -> list[ChatModel]:
    agents = offers(AgentFolders(settings.home.agents), "")
    return providers_and_prices.joined(this_host(settings, Path()).models(), _charter(settings), agents)


class Alone:
    def __init__(self, settings: Settings, request: NewSession) -> None:
        library = Library(settings.home.council, guests=request.advisors)
        if request.queued or request.channel != DEFAULT_CHANNEL or library.format(request.format).needs_history:
            raise Unavailable("channels, the conversation and the queue need a hall; start it with `tenderhall up`")
        self._settings, self._models = settings, models_of(settings)
        self._plan = planner.plan_for(request, library, Channel(name=request.channel), _charter(settings), self._models)
        self._budget = settings.council_budget_usd if request.budget_usd is None else request.budget_usd
        self._ended: list[Turn] = []

    def preview(self) -> Preview:
        return planner.preview_of(self._plan, self._models, self._budget)

    def revealed(self) -> Result:
        return results.revealed(self._plan, engine.minutes_of(self._plan, self._ended))

    def hold(self, on_turn: OnTurn) -> CouncilSession:
        session = planner.session_for(self._plan, "", DEFAULT_CHANNEL, OPERATOR, self._budget)
        stop, running = threading.Event(), dict[Future[Answer], tuple[Due, Call]]()

        def end(turn: Turn) -> None:
            self._ended.append(turn.model_copy(update={"n": len(self._ended) + 1}))
            if not session.is_blind:
                on_turn(self._ended[-1])

        with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
            host = this_host(self._settings, Path(work))
            try:
                while (minutes := engine.minutes_of(self._plan, self._ended)).due:
                    for due in minutes.due:
                        if any(due.place == other.place for other, _ in running.values()):
                            continue
                        left = self._budget - sum(turn.cost_usd for turn in self._ended)
                        reserved = sum(other.route.most_usd for _, other in running.values())
                        turn = turn_requests.new_turn(secrets.token_hex(6), due)
                        call = turn_requests.call_for(self._plan, due, turn, self._ended, self._models, left, math.inf)
                        if isinstance(call, NoRoute):
                            end(turn_requests.abandoned(turn, call.reason))
                        elif call.route.most_usd <= max(left - reserved, 0):
                            running[pool.submit(host.answer, call.cue, stop)] = due, call
                    for finished in wait(running, return_when=FIRST_COMPLETED).done:
                        due, call = running.pop(finished)
                        end(turn_requests.answered(due, call.turn, finished.result()))
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)
        costs = {
            name: sum(getattr(turn, name) for turn in self._ended)
            for name in ("cost_usd", "input_tokens", "output_tokens")
        }
        ending = {"state": "failed" if minutes.error else "done", "error": minutes.error, "ended": timestamp()}
        return session.model_copy(update=dict(results.shown(self._plan, minutes)) | costs | ending)
