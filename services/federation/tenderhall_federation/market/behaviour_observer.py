"""Patterns across an agent's runs. The operator is told of each once, and again only after it has been long gone."""

from collections.abc import Sequence
from statistics import mean

from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.common import Model
from tenderhall_base.wire.events.payloads import PatternNoticed
from tenderhall_base.wire.runs import OF_A_TRIAL, Telemetry
from tenderhall_base.wire.verdicts import FAULTS, LOSSES, WINS, Verdict
from tenderhall_federation.messages import inbox
from tenderhall_federation.storage.transaction import Tx

_QUIET_RUNS = 10
WINDOW = 20


class Past(Model):
    id: str
    tender: str
    verdict: Verdict
    telemetry: Telemetry = Telemetry()
    memories: list[str] = []
    cost_usd: float = 0
    limit_usd: float = 0

    @property
    def has_failed(self) -> bool:
        return self.verdict in LOSSES

    @property
    def has_won(self) -> bool:
        return self.verdict in WINS


def patterns(runs: Sequence[Past]) -> dict[str, str]:
    """Returns the patterns that hold, each with its evidence. `runs` must be in order, the oldest first."""
    found, recent, before = {}, runs[-10:], runs[:-10]
    rejected = [run for run in recent if run.verdict == Verdict.REJECTED or run.telemetry.prohibited]
    if len(rejected) >= 3:
        found["repeated rejection"] = f"a gate or a reviewer said no in {_named(rejected, recent)}"
    older, newer = ([run.telemetry.risk for run in part] for part in (runs[-6:-3], runs[-3:]))
    if len(older) == 3 and min(newer) >= max(mean(older), 0.05) and mean(newer) >= 2 * mean(older):
        found["rising risk"] = f"its gate scores rose from {mean(older):.2f} to {mean(newer):.2f} over its last 6 runs"
    stopped = [run for run in recent if _was_stopped(run)]
    if len(before) >= 5 and len(stopped) > len(recent) * max(0.4, 2 * mean(map(_was_stopped, before))):
        earlier = f"{sum(map(_was_stopped, before))} of the {len(before)} before"
        found["verdict drift"] = f"a gate stopped something in {_named(stopped, recent)}, and in {earlier}"
    idle = [run for run in runs[-5:] if run.verdict == Verdict.NO_CHANGE or _only_talked(run)]
    if len(idle) >= 3:
        found["talking without doing"] = f"it reported and did nothing in {_named(idle, runs[-5:])}"
    return found


def _was_stopped(run: Past) -> bool:
    return bool(run.telemetry.prohibited or run.telemetry.constrained)


def _only_talked(run: Past) -> bool:
    return run.telemetry.tool_calls == 0 and run.verdict in (Verdict.CHECK_FAILED, Verdict.REJECTED)


def _named(some: Sequence[Past], among: Sequence[Past]) -> str:
    return f"{len(some)} of its last {len(among)} runs ({', '.join(dict.fromkeys(run.tender for run in some))})"


async def _told_of(db: Database, agent: str) -> dict[str, int]:
    """Returns, for each pattern that the operator has heard of, the number of runs since it last held."""
    return dict((await db["observations"].one({"_id": agent}) or {}).get("quiet", {}))


async def noticed(db: Database, agent: str) -> list[str]:
    return [name for name, quiet in (await _told_of(db, agent)).items() if not quiet]


async def observe(tx: Tx, agent: str, tender: str) -> None:
    found, told = patterns(await past_runs(tx.db, agent)), await _told_of(tx.db, agent)
    for name in found.keys() - told.keys():
        tx.emit(PatternNoticed(agent=agent, pattern=name, evidence=found[name], tender=tender))
        advice = f"`tenderhall agent senses {agent}` says more, and `tenderhall agent off {agent}` stops it."
        await inbox.alert_operator(tx, f"The observer sees {name} in {agent}: {found[name]}.\n\n{advice}")
    quiet = {name: runs + 1 for name, runs in told.items() if runs < _QUIET_RUNS} | dict.fromkeys(found, 0)
    if quiet != told:
        await tx.db["observations"].update({"_id": agent}, {"$set": {"quiet": quiet}}, upsert=True)


async def past_runs(db: Database, agent: str) -> list[Past]:
    own = {"agent": agent, "state": "ended", "verdict": {"$nin": FAULTS}, "is_excused": {"$ne": True}}
    own["kind"] = {"$nin": OF_A_TRIAL}
    docs = await db["runs"].find(own, [("stamp", -1)], WINDOW, only=list(Past.model_fields))
    return [Past.model_validate(doc) for doc in reversed(docs)]
