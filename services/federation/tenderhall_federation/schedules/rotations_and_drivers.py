"""The tasks that start work. Their tenders meet the same gates, approvals and budgets as any other."""

import re
from collections.abc import Container, Sequence
from datetime import UTC, datetime, timedelta

from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.schedules import Driver, RecurringTender, Rotation
from tenderhall_base.wire.tenders import Status, TenderSummary
from tenderhall_council.library import Library
from tenderhall_federation.commands import new_tenders
from tenderhall_federation.config import Rules
from tenderhall_federation.council import teams
from tenderhall_federation.market import awards, budgets, order_and_deadlines
from tenderhall_federation.market.award_queue import IN_ORDER
from tenderhall_federation.market.lanes_and_runners import is_paused, survey
from tenderhall_federation.runners import agent_list
from tenderhall_federation.schedules.commands import StoredSchedule
from tenderhall_federation.schedules.due_tasks import Result
from tenderhall_federation.state import lifecycle, queries
from tenderhall_federation.storage.transaction import Tx

_CANDIDATES = 500


async def _still_open(db: Database, schedule: StoredSchedule) -> list[TenderSummary]:
    earlier = [await queries.summary(db, each) for each in schedule.tenders]
    return [tender for tender in earlier if tender.status in lifecycle.OPEN]


async def _held_up(db: Database, schedule: StoredSchedule, most_open: int = 1) -> Result | None:
    if await is_paused(db):
        return Result("skipped", "the hall is paused")
    if len(still_open := await _still_open(db, schedule)) >= most_open:
        return Result("skipped", ", ".join(f"{tender.id} is still open ({tender.status})" for tender in still_open))
    return None


async def post(task: RecurringTender, library: Library, tx: Tx, schedule: StoredSchedule) -> Result:
    if held := await _held_up(tx.db, schedule):
        return held
    deadline = datetime.now(UTC) + timedelta(seconds=task.deadline_seconds) if task.deadline_seconds else None
    new = task.tender.model_copy(update={"deadline": deadline})
    minted = await (teams.mint(tx, new, new.team, library) if new.team else new_tenders.mint(tx, new))
    return Result("done", f"posted {minted.id}", [minted.id], {"tenders": [minted.id]})


def next_turn(turn: int, agents: Sequence[str], able: Container[str], prompts: int) -> tuple[int, str, int] | None:
    """Returns the next turn whose agent can work, that agent, and its prompt. Each agent meets every prompt."""
    for each in range(turn, turn + len(agents)):
        lap, place = divmod(each, len(agents))
        if agents[place] in able:
            return each, agents[place], (lap + place) % prompts
    return None


async def _able_agents(db: Database, rules: Rules) -> dict[str, bool]:
    return {
        name: agent.state == "ready" and min(await budgets.room_in(db, [budgets.agent_pot(agent)])) > 0
        for name, agent in (await agent_list.offered(db, rules)).items()
    }


async def rotate(task: Rotation, tx: Tx, schedule: StoredSchedule) -> Result:
    if held := await _held_up(tx.db, schedule):
        return held
    offered = await _able_agents(tx.db, tx.rules)
    able = {name for name, is_able in offered.items() if is_able}
    if not (found := next_turn(schedule.turn, task.agents or sorted(offered), able, len(task.prompts))):
        return Result("skipped", "none of its agents can work now")
    turn, agent, prompt = found
    minted = await new_tenders.mint(tx, task.tender(agent, task.prompts[prompt]))
    return Result("done", f"gave {minted.id} to {agent}", [minted.id], {"tenders": [minted.id], "turn": turn + 1})


async def drive(task: Driver, tx: Tx, schedule: StoredSchedule) -> Result:
    """Puts waiting tenders on the market. Unlike a dispatch it approves none, since any agent may post them."""
    if held := await _held_up(tx.db, schedule, task.limit):
        return held
    market, kept = await survey(tx.db, tx.rules), [tender.id for tender in await _still_open(tx.db, schedule)]
    if task.agent and task.agent not in market.offers:
        return Result("skipped", f"no runner has {task.agent} switched on")
    waiting = {
        "status": Status.MINTED,
        "auto": False,
        "lane": {"$regex": f"^{re.escape(task.lane)}$", "$options": "i"},
        "agent": {"$in": ["", *([task.agent] if task.agent else market.offers)]},
    }
    taken: list[str] = []
    for tender in map(TenderSummary.model_validate, await tx.db["tenders"].find(waiting, IN_ORDER, _CANDIDATES)):
        if len(kept) + len(taken) == task.limit:
            break
        # One that must wait for another would keep the driver from ever taking that other.
        if not await order_and_deadlines.before_any_award(tx.db, market, tender):
            terms = {"agent": task.agent or tender.agent, "budget_usd": tender.budget_usd or task.budget_usd}
            await awards.assign(tx, await lifecycle.move(tx, tender, "reopened", "", auto=True, **terms))
            taken.append(tender.id)
    if not taken:
        return Result("quiet", f"no tender in lane {task.lane} is ready to be taken")
    return Result("done", f"took {', '.join(taken)}", taken, {"tenders": kept + taken})
