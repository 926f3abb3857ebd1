"""Random commands from a seed, some at once, on a real MongoDB. The invariants are checked after each step."""

import asyncio
import random
from collections import Counter, defaultdict
from functools import partial

import pytest

from tenderhall_base.errors import HallError
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.board import NewMail
from tenderhall_base.wire.ledger import Ack
from tenderhall_base.wire.market import NewBid, Pause, Resume
from tenderhall_base.wire.merges import Merge
from tenderhall_base.wire.runs import Fault, Findings, Progress, RunResult, Usage
from tenderhall_base.wire.tenders import Award, Claim, Close, DispatchTender, NewTender, Rejection, Remark
from tenderhall_federation.commands import (
    bids_and_claims,
    dispatch_and_cancel,
    merge_requests,
    new_tenders,
    reviews,
    run_results,
    submissions,
)
from tenderhall_federation.commands.mail import send
from tenderhall_federation.market import awards
from tenderhall_federation.market.award_queue import AwardQueue
from tenderhall_federation.operations import pauses, tick
from tenderhall_federation.runners import leases, merge_batches, transcripts
from tenderhall_federation.state import ledger
from tenderhall_federation.storage import event_log
from tenderhall_federation.storage.caller_permissions import THE_OPERATOR, Caller
from tests.support.federation import RUNNER, SESSION, bare_store

pytestmark = pytest.mark.hall

FEWEST_STEPS, MOST_STEPS = 200, 3_000
MUST_HAPPEN = {"tender.closed", "tender.revived", "tender.failed", "tender.bid", "run.reviewed", "a budget stopped one"}
DAY_USD, DAY_TOKENS, BELOW_USD = 30, 60_000, 2
LIMITS = {"enabled": True, "max_tokens": 1_000, "wakes_per_day": 3}
OFFERS = [
    Offer(name="ann", account="a", lanes=["general"], max_cost_usd=1, daily_budget_usd=6, **LIMITS),
    Offer(name="bo", account="b", lanes=["general"], reviews=["general"], max_cost_usd=2, **LIMITS),
]
OUTSIDERS = ["xan", "yve"]
VERDICTS = {
    "review": ["reviewed"] * 5 + ["crashed", "lost"],
    "merge": ["merged", "conflict", "lost"],
    "check": ["passed", "check_failed", "lost"],
    "work": ["passed", "review"] * 4 + ["check_failed", "no_change", "blocked", "lost", "parked"],
}


class World:
    def __init__(self, store, seed):
        self.db, self.store, self.dice = store.db, store, random.Random(seed)
        self.tenders, self.runs, self.happened = [], [], set()

    async def do(self, caller, command, *args):
        try:
            await self.store.command(caller, lambda tx: command(tx, *args))
        except HallError as refusal:
            if refusal.status == 500:
                raise

    def someone(self):
        name = self.dice.choice(OUTSIDERS)
        return self.dice.choice([THE_OPERATOR, Caller("agent", name)])

    def tender(self, *statuses):
        """Mostly one that the command suits, sometimes any."""
        suited = [each for each in self.tenders if each["status"] in statuses] if self.dice.random() < 0.8 else []
        return self.dice.choice(suited or self.tenders or [{"_id": "TENDER-1", "awarded_to": "", "claimed_by": ""}])

    def in_a_run(self):
        runs = [run for run in self.runs if run["state"] == "running" and run["kind"] == "work"]
        return Caller("agent", runs[0]["agent"], runs[0]["tender"]) if runs else self.someone()

    def next_command(self):
        dice, outsider = self.dice, self.dice.choice(OUTSIDERS)
        terms = {"title": "t", "auto": dice.random() < 0.8, "budget_usd": dice.choice([None, 0.5, 3])}
        held = self.tender("claimed", "awarded")
        holder = Caller("agent", held["awarded_to"] or held["claimed_by"] or outsider)
        mail = NewMail(sender="", to=dice.choice(["ann", outsider]), message="m", mission_id="m", request=True)
        choices = [
            (3, THE_OPERATOR, new_tenders.mint, NewTender(**terms, repo="/r", check=dice.choice(["", "true"]))),
            (1, self.someone(), new_tenders.mint, NewTender(**terms, budget_tokens=1_500)),
            (2, self.in_a_run(), new_tenders.mint, NewTender(**terms)),
            (2, Caller("agent", outsider), bids_and_claims.claim, self.tender("minted")["_id"], Claim(agent="")),
            (
                2,
                Caller("agent", outsider),
                bids_and_claims.bid,
                self.tender("minted")["_id"],
                NewBid(price_usd=0.5, plan="p"),
            ),
            (
                1,
                self.someone(),
                bids_and_claims.award,
                self.tender("minted")["_id"],
                Award(agent=dice.choice(["bo", outsider])),
            ),
            (3, holder, submissions.close, held["_id"], Close(evidence="e", branch=dice.choice(["", "b"]))),
            (1, THE_OPERATOR, submissions.close, held["_id"], Close(evidence="e")),
            (1, self.someone(), reviews.accept, self.tender("review")["_id"], Remark()),
            (2, self.someone(), reviews.reject, self.tender("review", "closed")["_id"], Rejection()),
            (1, THE_OPERATOR, merge_requests.request_one, self.tender("closed")["_id"], Merge(resolve=True)),
            (1, self.someone(), dispatch_and_cancel.cancel, self.tender()["_id"], Remark()),
            (
                1,
                self.someone(),
                dispatch_and_cancel.dispatch,
                self.tender("blocked", "failed")["_id"],
                DispatchTender(),
            ),
            (1, self.in_a_run(), send, mail),
            (1, Caller("agent", outsider), ledger.ack, Ack(agent="", mission_id="m")),
            (0.2, THE_OPERATOR, pauses.pause, Pause(drain=dice.random() < 0.5)),
            (2, THE_OPERATOR, pauses.resume, Resume()),
            (10, RUNNER, leases.take, "r", SESSION, 600, "token"),
            (3, RUNNER, merge_batches.take, "r", SESSION, 600),
        ]
        live = [run for run in self.runs if run["state"] == "running" and run["runner"]]
        for weight, runs in ((10, live), (1, [run for run in self.runs if run["runner"]])):
            if runs:
                choices.append((weight, RUNNER, *self.result_for(dice.choice(runs))))
        return dice.choices(choices, [choice[0] for choice in choices])[0][1:]

    def result_for(self, run):
        """It spends up to all that it was allowed, and no more."""
        share, verdict = self.dice.choice([0.25, 1]), self.dice.choice(VERDICTS[run["kind"]])
        holder = {"runner": "r", "attempt": run["attempt"]}
        usage = Usage(cost_usd=run["limit_usd"] * share, input_tokens=int(run["limit_tokens"] * share))
        findings = Findings(commit="c", decision=self.dice.choice(["accept", "reject", None]))
        fault = Fault(cause="rate_limit", detail="d") if verdict == "parked" else None

        async def spend_and_finish(tx):
            if run["state"] == "running":
                await transcripts.append(tx, run["_id"], Progress(**holder, entries=[], usage=usage))
            await run_results.finish(
                tx, run["_id"], RunResult(**holder, verdict=verdict, findings=findings, fault=fault)
            )

        return (spend_and_finish,)

    async def step(self):
        commands = [self.do(*self.next_command()) for _ in range(self.dice.choice([1, 1, 4]))]
        await asyncio.gather(
            *commands, *[tick.one_round(self.store, AwardQueue()) for _ in range(self.dice.random() < 0.3)]
        )
        self.tenders = await self.db["tenders"].find({}, [("number", 1)])
        self.runs = await self.db["runs"].find({}, [("stamp", 1)])
        self.happened |= {"a budget stopped one" for tender in self.tenders if "budget" in tender["note"]}

    async def yet_to_happen(self):
        kinds = await self.db["events"].aggregate([{"$group": {"_id": "$type"}}])
        return MUST_HAPPEN - self.happened - {kind["_id"] for kind in kinds}

    def check_one_holder(self):
        for tender in self.tenders:
            live = [run for run in self.runs if run["tender"] == tender["_id"] and run["state"] != "ended"]
            holder = tender["awarded_to"] or tender["claimed_by"]
            assert len(live) <= 1
            assert bool(holder) == (tender["status"] != "minted") or tender["status"] in (
                "blocked",
                "failed",
                "cancelled",
                "closed",
            )
            for run in live:
                statuses = {"review": ["review"], "merge": ["closed"]}.get(run["kind"], ["claimed", "awarded"])
                assert tender["status"] in statuses
                assert (run["agent"] == holder) == (run["kind"] not in ("review", "merge"))

    def check_budgets(self):
        """From the runs themselves, not from the totals that federation keeps."""

        def committed(counts):
            runs = [run for run in self.runs if counts(run)]
            usd = sum(run["cost_usd" if run["state"] == "ended" else "limit_usd"] for run in runs)
            return round(usd, 4), sum(
                run["input_tokens" if run["state"] == "ended" else "limit_tokens"] for run in runs
            )

        usd, tokens = committed(lambda run: True)
        assert usd <= DAY_USD and tokens <= DAY_TOKENS
        assert committed(lambda run: run["agent"] == "ann")[0] <= OFFERS[0].daily_budget_usd
        for tender in self.tenders:
            below = {each["_id"] for each in self.tenders if tender["_id"] in each["ancestors"]}
            usd, tokens = committed(partial(lambda ids, run: run["tender"] in ids, below | {tender["_id"]}))
            assert usd <= (tender["budget_usd"] or usd) and tokens <= (tender["budget_tokens"] or tokens)
            if not (tender["budget_usd"] or tender["ancestors"]):
                assert committed(partial(lambda ids, run: run["tender"] in ids, below))[0] <= BELOW_USD

    async def check_ledger(self):
        entries = await self.db["ledger"].find({})
        for tender in self.tenders:
            own = [entry for entry in entries if entry["tender"] == tender["_id"]]
            payments = sum(entry["note"].startswith("closed") for entry in own)
            assert payments <= tender["reversals"] + 1
            assert -0.001 < sum(entry["amount"] for entry in own) < 3.501
            if (
                tender["status"] == "closed"
                and not tender["answers"]
                and (tender["awarded_to"] or tender["claimed_by"])
            ):
                assert payments == tender["reversals"] + 1
        return entries

    async def check_totals_against_the_log(self, entries):
        log = []
        while page := (await event_log.read(self.store, len(log), 1_000, 0)).events:
            log += page
        credited = [event.data for event in log if event.type == "ledger.credited"]
        assert Counter((e["agent"], e["amount"], e["note"]) for e in credited) == Counter(
            (e["agent"], e["amount"], e["note"]) for e in entries
        )
        sums = defaultdict(float)
        for credit in credited:
            sums[credit["agent"], credit["kind"]] += credit["amount"]
        for agent, balance in (await ledger.balances(self.db)).items():
            assert (balance.altruism, balance.own) == pytest.approx((sums[agent, "altruism"], sums[agent, "self"]))
        spent = await self.db["spending"].one({"_id": "ever"})
        assert spent["usd"] == pytest.approx(
            sum(run["cost_usd"] for run in self.runs if run["state"] == "ended"), abs=1e-3
        )
        wins = sum(doc["wins"] for doc in await self.db["records"].find({}))
        assert wins == sum(run["verdict"] in ("passed", "accepted") for run in self.runs if run["lane"])


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.long), pytest.param(2, marks=pytest.mark.long)])
def test_one_holder_one_payment_a_true_ledger_and_no_overdraft(monkeypatch, seed):
    monkeypatch.setattr(awards.secrets, "randbits", random.Random(seed).getrandbits)
    monkeypatch.setattr("tenderhall_federation.market.budgets.today", lambda: "one day")

    async def play():
        rules = {"daily_usd": DAY_USD, "daily_tokens": DAY_TOKENS, "delegation_usd": BELOW_USD}
        async with bare_store(OFFERS, slots=3, **rules) as store:
            world = World(store, seed)
            # Commands race, so a seed does not fix what happens. It plays on until the rare things have.
            for step in range(MOST_STEPS):
                await world.step()
                world.check_one_holder()
                world.check_budgets()
                entries = await world.check_ledger()
                if step >= FEWEST_STEPS and not await world.yet_to_happen():
                    break
            await world.check_totals_against_the_log(entries)
            assert not await world.yet_to_happen()

    asyncio.run(play())
