"""Stored records, with projects and trials, and the report that is made from them."""

import asyncio
import json

import pytest

from tenderhall_base.wire.agents.roster import Offer
from tenderhall_federation import migrations
from tenderhall_federation.market import breaker, budgets, report, runs, track_record
from tenderhall_federation.market.budgets import Amount
from tenderhall_federation.market.estimates import Result, Tally, estimates
from tenderhall_federation.state.queries import StoredRun
from tests.support.federation import RUNNER, bare_store
from tests.support.subscription import offer

pytestmark = pytest.mark.hall

OFFERS = [Offer(name=name, model="m", enabled=True) for name in ("ann", "bo")]
TRIAL = [{"ann": Result(True, 1), "bo": Result(False, 3)}] * 6 + [{"ann": Result(False, None)}]


def in_a_store(play, offers=OFFERS):
    async def run():
        async with bare_store(offers, slots=1, breaker_failures=3) as store:
            await play(store)

    asyncio.run(run())


def ended(name, verdict, **fields):
    usual = {"agent": "ann", "model": "m", "lane": "x", "kind": "work", "cost_usd": 1, "pots": ["p"]}
    return StoredRun(id=name, tender="TENDER-1", state="ended", verdict=verdict, **usual | fields)


async def judge(store, name, verdict):
    await store.command(RUNNER, lambda tx: runs.revise(tx, name, {"$set": {"verdict": verdict}}))


async def book(store, run):
    await store.db["runs"].insert({"_id": run.id, **run.model_dump()})
    await judge(store, run.id, run.verdict)


async def seed(store, project, tasks):
    await store.command(RUNNER, lambda tx: track_record.seed(tx, project, "X", tasks, {"ann": "m", "bo": "m"}))


async def rows(store):
    return {
        (row.agent, row.project, row.is_trial): (row.first_wins, row.first_tries + row.retries, row.cost_per_run)
        for row in await report.lane_records(store.db, {"lane": "x"})
    }


def test_a_trial_replaces_its_projects_earlier_trials_and_nothing_else():
    async def play(store):
        await book(store, ended("real", "passed", project="calc"))
        await seed(store, "other", TRIAL[:1])
        for tasks in (TRIAL[:2], TRIAL, TRIAL):
            await seed(store, "calc", tasks)
        others = {
            ("ann", "calc", False): (1, 1, 1),
            ("ann", "other", True): (1, 1, 1),
            ("bo", "other", True): (0, 1, 3),
        }
        assert await rows(store) == others | {("ann", "calc", True): (6, 7, 1), ("bo", "calc", True): (0, 6, 3)}
        ann = (await track_record.of(store.db, OFFERS))["ann"].overall
        assert (ann.total.tries, ann.total.wins, ann.like_retry) == (9, 8, Tally(7, 7))

        await seed(store, "calc", [])
        assert await rows(store) == others

    in_a_store(play)


def test_a_record_of_the_released_format_counts_and_follows_a_revised_verdict():
    async def play(store):
        cell = {"agent": "ann", "model": "m", "lane": "x", "is_retry": False}
        counts = {"tries": 10, "wins": 10, "priced": 10, "usd": 10, "tokens": 0}
        await store.db["records"].insert({"_id": json.dumps(list(cell.values())), **cell, **counts})
        old = ended("old", "passed", tallied=(1, 1, 1, 1, 0)).model_dump(exclude={"project"})
        await store.db["runs"].insert({"_id": "old", **old})
        bids = estimates(await track_record.of(store.db, OFFERS), "x", "calc", is_retry=False)
        assert (bids["ann"].chance > 0.9, bids["ann"].usd) == (True, 1)

        await judge(store, "old", "rejected")
        assert await rows(store) == {("ann", "", False): (9, 10, 1)}

    in_a_store(play)


def test_a_removed_project_leaves_its_real_results_in_the_lane():
    async def play(store):
        await book(store, ended("loose", "passed"))
        await book(store, ended("real", "passed", project="calc"))
        await seed(store, "calc", TRIAL)
        await store.command(RUNNER, lambda tx: track_record.forget_project(tx, "calc"))
        assert await rows(store) == {("ann", "", False): (2, 2, 1)}
        await judge(store, "real", "rejected")
        assert await rows(store) == {("ann", "", False): (1, 2, 1)}

    in_a_store(play)


@pytest.mark.parametrize(("kind", "wins", "paused"), [("trial", 0, []), ("work", 0, ["ann"]), ("work", 5, [])])
def test_a_trial_trips_no_breaker_but_shows_which_streaks_are_usual(kind, wins, paused):
    async def play(store):
        await seed(store, "calc", [{"ann": Result(n < wins, 1)} for n in range(10)])
        for name in "abc":
            await book(store, run := ended(name, "crashed", kind=kind))
            await store.command(RUNNER, lambda tx, run=run: breaker.observe(tx, run))
        assert await breaker.paused_agents(store.db) == paused

    in_a_store(play)


def test_the_cost_of_a_landed_tender_leaves_trials_out():
    async def play(store):
        async def cost():
            return (await report.of(store.db, store.rules)).landing_cost

        for name, verdict in {"a": "passed", "b": "passed", "c": "check_failed"}.items():
            await book(store, ended(name, verdict))
        await store.command(RUNNER, lambda tx: budgets.draw(tx, ["trials"], Amount(24)))
        early = await cost()
        assert (early.spent_usd, early.trials_usd, early.usd_each, early.dearest_alone) == (3, 24, None, None)

        merges = enumerate(["abc", "def", ""])
        await store.db["tenders"].insert(
            *({"_id": f"TENDER-{n}", "number": n, "merged": commit, "holders": []} for n, commit in merges)
        )
        await migrations.migrate(store.db)
        by_prior = await cost()
        assert (by_prior.landed, by_prior.usd_each, by_prior.dearest_alone.usd_each) == (2, 1.5, 3)
        assert "a guess" in by_prior.how_estimated

        await seed(store, "calc", TRIAL)
        alone = (await cost()).dearest_alone
        assert (alone.agent, alone.runs, alone.first_tries, alone.usd_each) == ("bo", 6, 3, 4.5)

    in_a_store(play, [OFFERS[0], OFFERS[1].model_copy(update={"prior_cost_usd": 2})])


def test_the_dearest_agent_is_one_at_work_and_a_guess_takes_the_halls_own_scale():
    async def play(store):
        await book(store, ended("cheap", "passed", model="haiku", cost_usd=0.05))
        await book(store, ended("dear", "check_failed", agent="gone", cost_usd=9, is_retry=True))
        await store.db["tenders"].insert({"_id": "TENDER-1", "number": 1, "merged": "abc", "holders": []})
        await migrations.migrate(store.db)
        alone = (await report.of(store.db, store.rules)).landing_cost.dearest_alone
        assert (alone.agent, alone.runs, alone.usd_each) == ("bo", 0, 0.25)

    in_a_store(play, [offer("ann", "haiku"), offer("bo", "opus")])


@pytest.mark.parametrize(("is_guessed", "usd"), [(True, 0.01), (False, 0.13)])
def test_a_guessed_cost_ends_with_the_first_run(is_guessed, usd):
    async def play(store):
        await book(store, ended("cheap", "passed", cost_usd=0.01))
        found = await track_record.of(store.db, [offer("ann", "m", prior_cost_usd=0.25, is_cost_guessed=is_guessed)])
        assert estimates(found, "x", is_retry=False)["ann"].usd == pytest.approx(usd)

    in_a_store(play)
