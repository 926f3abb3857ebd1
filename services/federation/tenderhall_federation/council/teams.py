"""Teams: sessions whose turns are sub-tenders, and whose last turn is the tender itself."""

import math
import secrets

from tenderhall_base.errors import Forbidden, Invalid
from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import clip, headline, timestamp
from tenderhall_base.wire.agents.chat_models import Answer
from tenderhall_base.wire.common import MAX_TEXT, Receipt, valid
from tenderhall_base.wire.council import Channel, NewSession, SessionState
from tenderhall_base.wire.events.payloads import CouncilChanged
from tenderhall_base.wire.runs import Usage
from tenderhall_base.wire.teams import NewTeam, Teamwork
from tenderhall_base.wire.tenders import NewTender, Remark, Status, Tender, TenderSummary
from tenderhall_council import planner, prompt_text, results, turn_requests
from tenderhall_council.engine import Due, place_of
from tenderhall_council.library import Library
from tenderhall_federation.commands import dispatch_and_cancel, new_tenders
from tenderhall_federation.council import available_models, conclusions, sessions
from tenderhall_federation.council.sessions import Sitting, StoredTurn
from tenderhall_federation.identity import parked_accounts
from tenderhall_federation.market import awards, budgets, model_families
from tenderhall_federation.market.budgets import Amount
from tenderhall_federation.market.lanes_and_runners import survey
from tenderhall_federation.state import lifecycle, projects, queries
from tenderhall_federation.storage.transaction import Tx

RUNNING = {"state": "running", "tender": {"$gt": ""}}

_SHARES_OF_THE_LAST_TURN = 2  # it alone may need another attempt
_ALONE = "This tender's team stopped before it had finished. Do the tender by yourself."


async def mint(tx: Tx, new: NewTender, team: NewTeam, library: Library) -> Receipt:
    if not tx.caller.is_operator:
        raise Forbidden("only the operator may form a team")
    defaults = await projects.terms_for(tx, new)
    lane = defaults.get("lane", new.lane)
    budget = new.budget_usd or defaults.get("budget_usd") or tx.rules.delegation_usd
    if not budget:
        raise Invalid("a team needs a budget")
    agents = [each for each in await available_models.on_offer(tx.db, tx.rules.charter) if each.api == "agent"]
    request = valid(NewSession, **dict(team), topic=new.title, lane=lane)
    plan = planner.plan_for(request, library, Channel(name=""), tx.rules.charter, agents, team=True)
    session = planner.session_for(plan, await sessions.new_id(tx), "", tx.caller.name, budget)
    named = [seat.model for seat in plan.seats if seat.model]
    is_lane_empty = not (await survey(tx.db, tx.rules)).without_remote().workers(lane)
    terms = {"budget_usd": budget, "agent": new.agent or (named[0] if named and is_lane_empty else "")}
    receipt = await new_tenders.mint(tx, new.model_copy(update=terms), Teamwork(session=session.id))
    session.tender = receipt.id
    await sessions.insert(tx, session, plan)
    tx.notify(parked_accounts.MARKET_TOPIC)
    return receipt


async def advance(tx: Tx, session_id: str) -> None:
    """The tender waits for its team only once nothing else is in its way, such as an approval."""
    sitting = await sessions.sitting(tx.db, session_id)
    whole = await queries.summary(tx.db, sitting.session.tender)
    if sitting.session.state != "running":
        return None
    if whole.status not in (Status.MINTED, Status.BLOCKED):
        return await _disband(tx, sitting, whole, f"{whole.id} is {whole.status}")
    parts = [(turn, await queries.tender(tx.db, turn.tender)) for turn in sitting.live]
    if held := next((part for _, part in parts if part.wait.is_doubt), None):
        return await _hold(tx, sitting, whole, held)
    if settled := [(turn, part) for turn, part in parts if part.settled]:
        for turn, part in settled:
            await _take_report(tx, sitting, turn, part)
        sitting = await sessions.sitting(tx.db, session_id)
    if whole.waiting != "team":
        return None
    if error := sitting.minutes.error:
        await _disband(tx, sitting, whole, error)
        return await lifecycle.fail(tx, whole, f"its team failed: {error}")
    taken = {place_of(turn) for turn in sitting.live}
    waiting = [due for due in sitting.minutes.due if due.place not in taken]
    if waiting and waiting[0].step is sitting.plan.format.steps[-1]:
        return await _hand_back(tx, sitting, whole, waiting[0])
    share = await _share(tx, sitting, whole) if waiting else Amount()
    for due in waiting:
        await _start_part(tx, sitting, await queries.summary(tx.db, whole.id), due, share)
    return None


async def _share(tx: Tx, sitting: Sitting, whole: TenderSummary) -> Amount:
    """Returns one part's share of the remaining budget, so that what a part does not spend goes to later ones."""
    plan = sitting.plan
    turns = sum(len(plan.speakers_of(step)) * (plan.rounds if step.repeats else 1) for step in plan.format.steps[:-1])
    shares = max(turns - sum(not turn.is_retracted for turn in sitting.turns), 1) + _SHARES_OF_THE_LAST_TURN
    room = await budgets.room_for(tx.db, tx.rules, whole)
    tokens = room.tokens // shares if room.tokens < math.inf else math.inf
    return Amount(math.floor(room.usd / shares * 1e6) / 1e6, tokens)


async def _teamwork(db: Database, sitting: Sitting, due: Due, **fields: object) -> Teamwork:
    parts = [await queries.tender(db, each.tender) for each in due.seen if each.reading]
    return valid(
        Teamwork,
        session=sitting.session.id,
        brief=clip(prompt_text.for_team(sitting.plan, due), MAX_TEXT),
        shown=[part.last_attempt.id for part in parts if part.last_attempt],
        builds_on_them=due.step.builds_on,
        **fields,
    )


async def _start_part(tx: Tx, sitting: Sitting, whole: TenderSummary, due: Due, share: Amount) -> None:
    turn = turn_requests.new_turn(secrets.token_hex(6), due)
    if min(share) <= 0:
        await sessions.add_turn(tx, sitting.session.id, turn)
        spent = turn_requests.abandoned(turn, "the team's budget is spent")
        return await sessions.end_turn(tx, StoredTurn(**dict(turn), session=sitting.session.id), spent)
    new = NewTender(
        **whole.model_dump(include={"body", "lane", "item", "acceptance", "after"}),
        title=f"{headline(whole.title, 1_800)} ({due.seat.name}, {due.step.name})",
        auto=True,
        agent=due.seat.model or await _agent_for(tx, sitting, whole, due),
        attempts=1,
        budget_usd=share.usd,
        budget_tokens=int(share.tokens) if share.tokens < math.inf else None,
    )
    team = await _teamwork(tx.db, sitting, due, is_part=True)
    terms = whole.model_dump(include={"repo", "project", "base", "check", "protect", "policy", "cleared", "guidance"})
    terms |= whole.model_dump(include={"has_own_check", "proof"})
    part = await new_tenders.create(tx, new, whole.created_by, whole, team=team, **terms)
    running = {"state": "running", "tender": part.id, "model": part.agent, "prompt": team.brief}
    await sessions.add_turn(tx, sitting.session.id, turn.model_copy(update=running))
    await sessions.change(tx, sitting.session.id)
    return None


async def _agent_for(tx: Tx, sitting: Sitting, whole: TenderSummary, due: Due) -> str:
    """Picks the lane's agents in turn, since the market would give every seat to the same one."""
    market = (await survey(tx.db, tx.rules)).for_work_on(whole)
    able = [
        offer
        for offer in market.workers(whole.lane)
        if offer.name not in market.paused_agents and not parked_accounts.blocking(offer, market.parked)
    ]
    able = [offer for offer in able if not market.quotas.hold_on(offer, whole.priority)] or able
    ready = [offer.name for offer in sorted(able, key=lambda offer: (model_families.is_weakest(offer), offer.name))]
    named = {seat.model for seat in sitting.plan.seats}
    free = [name for name in ready if name not in named] or ready or [whole.agent]
    unnamed = [seat for seat in sitting.plan.seats if not seat.model]
    return free[unnamed.index(due.seat) % len(free)] if due.seat in unnamed else ""


async def _take_report(tx: Tx, sitting: Sitting, turn: StoredTurn, part: Tender) -> None:
    """A part that is blocked counts as failed, so that the team goes on."""
    if part.status == Status.CLOSED and (due := sitting.minutes.due_at(turn)):
        ended = turn_requests.answered(due, turn, Answer(text=part.evidence, usage=_usage_of(part)))
        await sessions.end_turn(tx, turn, ended.model_copy(update={"model": part.holder}))
    else:
        await _drop(tx, turn, f"{part.id} is {part.status}: {headline(' '.join(part.note.split()), 500)}")


def _usage_of(part: Tender) -> Usage:
    tokens = {name: sum(getattr(run, name) for run in part.runs) for name in ("input_tokens", "output_tokens")}
    return Usage(cost_usd=part.cost_usd, **tokens)


async def _drop(tx: Tx, turn: StoredTurn, reason: str, *, is_retracted: bool = False) -> None:
    part = await queries.tender(tx.db, turn.tender)
    if part.status in lifecycle.OPEN:
        await dispatch_and_cancel.cancel(tx, part.id, Remark(reason=reason))
    ending = _usage_of(part).model_dump() | {"is_retracted": is_retracted}
    await sessions.end_turn(tx, turn, turn_requests.abandoned(turn, reason).model_copy(update=ending))


async def _hold(tx: Tx, sitting: Sitting, whole: TenderSummary, part: Tender) -> None:
    """One member's refusal stops the whole, as one agent's would. After an override, the parts start anew."""
    for turn in sitting.live:
        await _drop(tx, turn, f"{whole.id} is held for the operator", is_retracted=True)
    if whole.status == Status.MINTED:
        await lifecycle.block(tx, whole, f"in {part.id}, {part.note}", waiting=part.waiting)


async def _hand_back(tx: Tx, sitting: Sitting, whole: TenderSummary, due: Due) -> None:
    session = sitting.session
    helpers = list(dict.fromkeys(turn.model for turn in sitting.turns if turn.text))
    team = await _teamwork(tx.db, sitting, due, helpers=helpers, cost_usd=session.cost_usd)
    result = results.of(sitting.plan, sitting.minutes)
    result.summary = f"The team has handed its work to {whole.id}."
    await sessions.change(tx, session.id, state="done", ended=timestamp(), **result.model_dump())
    done = {turn.tender for turn in sitting.turns if turn.text}
    parts = [each for each in whole.children if each in done]
    tx.emit(CouncilChanged(type="council.handed_back", id=session.id, tender=whole.id, parts=parts, helpers=helpers))
    await awards.assign(tx, await lifecycle.change(tx, whole, team=team.model_dump(), waiting="", note=""))


async def _disband(tx: Tx, sitting: Sitting, whole: TenderSummary, reason: str) -> None:
    for turn in sitting.live:
        await _drop(tx, turn, reason)
    alone = Teamwork(session=sitting.session.id, brief=_ALONE, cost_usd=sitting.session.cost_usd)
    await lifecycle.change(tx, whole, team=alone.model_dump())
    state: SessionState = "failed" if sitting.minutes.error else "cancelled"
    await conclusions.stop(tx, sitting.session.id, state, reason, results.of(sitting.plan, sitting.minutes))
