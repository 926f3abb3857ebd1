"""An agent's last runs, with only what perception needs of them."""

from tenderhall_base.mongo import Database
from tenderhall_base.wire.common import Model
from tenderhall_base.wire.runs import Verdict
from tenderhall_base.wire.senses import Telemetry
from tenderhall_federation.market.track_record import FAILURES, WINS

WINDOW = 20
_NOT_ITS_DOING = [Verdict.PARKED, Verdict.LOST, Verdict.ERROR, Verdict.CANCELLED]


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
        return self.verdict in FAILURES

    @property
    def has_won(self) -> bool:
        return self.verdict in WINS


async def of(db: Database, agent: str) -> list[Past]:
    """The oldest first."""
    own = {"agent": agent, "state": "ended", "verdict": {"$nin": _NOT_ITS_DOING}, "is_excused": {"$ne": True}}
    docs = await db["runs"].find(own, [("stamp", -1)], WINDOW, only=list(Past.model_fields))
    return [Past.model_validate(doc) for doc in reversed(docs)]
