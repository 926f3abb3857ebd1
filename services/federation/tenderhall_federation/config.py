from dataclasses import dataclass, field

from tenderhall_base.wire.market import Policy
from tenderhall_base.wire.roster import Role


@dataclass(frozen=True)
class Rules:
    """What commands must keep to. None is no limit."""

    policy: Policy
    lane_policies: dict[str, Policy]
    daily_usd: float | None
    daily_tokens: int | None
    approval_usd: float | None
    delegation_usd: float
    max_depth: int
    breaker_failures: int
    claim_seconds: float
    request_seconds: float


@dataclass(frozen=True)
class Config:
    hall: str
    host: str
    port: int
    mongo_url: str = field(repr=False)
    database: str
    tokens: dict[Role, str] = field(repr=False)
    provenance_url: str
    memory_url: str  # empty if memory is switched off
    open_reads: bool
    cors_origins: list[str]
    lease_seconds: float
    dispatch_timeout: float
    rules: Rules
