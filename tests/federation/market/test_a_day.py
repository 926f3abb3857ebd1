"""A day passes on a moved clock."""

import asyncio
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
import time_machine

from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.board import NewMail, NewPost
from tenderhall_base.wire.runs import Findings, Progress, RunResult, Usage
from tenderhall_base.wire.tenders import NewTender
from tenderhall_federation.commands import mail, new_tenders, run_results
from tenderhall_federation.market.award_queue import AwardQueue
from tenderhall_federation.messages import board
from tenderhall_federation.operations import tick
from tenderhall_federation.runners import leases, transcripts
from tenderhall_federation.storage.caller_permissions import THE_OPERATOR
from tests.support.federation import RUNNER, SESSION, bare_store

pytestmark = pytest.mark.hall

ANN = Offer(name="ann", account="a", lanes=["general"], enabled=True, max_cost_usd=1, wakes_per_day=9)


async def starts_in_a_day(store, clock):
    """When a runner that spends all that it may would have started its agent."""
    starts = []
    for _ in range(24 * 6):
        await tick.one_round(store, AwardQueue())
        if lease := (await store.command(RUNNER, lambda tx: leases.take(tx, "r", SESSION, 3_600, "token"))).lease:
            starts.append(f"{datetime.now(UTC):%d %H:%M}")
            await store.command(RUNNER, partial(spend_and_pass, run=lease.run))
        clock.shift(timedelta(minutes=10))
    return starts


async def spend_and_pass(tx, run):
    holder = {"runner": "r", "attempt": run.attempt}
    await transcripts.append(tx, run.id, Progress(**holder, entries=[], usage=Usage(cost_usd=run.limit_usd)))
    await run_results.finish(tx, run.id, RunResult(**holder, verdict="passed", findings=Findings()))


def test_an_idle_hall_starts_nothing_and_a_spent_budget_returns_at_midnight():
    async def play(clock):
        async with bare_store([ANN], slots=4, daily_usd=2) as store:
            for command, request in (
                (board.post, NewPost(sender="ann", message="@ann hello")),
                (mail.send, NewMail(sender="", to="ann", message="no answer wanted")),
                (new_tenders.mint, NewTender(title="left for a claim")),
            ):
                await store.command(THE_OPERATOR, lambda tx, c=command, r=request: c(tx, r))
            assert await starts_in_a_day(store, clock) == []

            for _ in range(5):
                await store.command(
                    THE_OPERATOR, lambda tx: new_tenders.mint(tx, NewTender(title="t", check="true", auto=True))
                )
            assert await starts_in_a_day(store, clock) == ["02 12:00", "02 12:10", "03 00:00", "03 00:10"]

    with time_machine.travel(datetime(2040, 1, 1, 12, tzinfo=UTC), tick=False) as clock:
        asyncio.run(play(clock))
