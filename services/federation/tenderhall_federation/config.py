from dataclasses import asdict, dataclass, field
from pathlib import Path

from tenderhall_base.wire.agents.roster import Role
from tenderhall_base.wire.market import Policy
from tenderhall_constitution.charter_schema import Charter


@dataclass(frozen=True)
class Limits:
    """The limits from the settings. None means no limit."""

    policy: Policy
    lane_policies: dict[str, Policy]
    daily_usd: float | None
    is_daily_usd_chosen: bool  # If it is only the default, the charter may raise it too.
    daily_tokens: int | None
    approval_usd: float | None
    delegation_usd: float
    max_depth: int
    breaker_failures: int
    quota_reserve: float  # This share of a subscription's windows is left to the operator.
    claim_seconds: float
    request_seconds: float
    return_seconds: float  # Interrupted work waits this long for the runner that keeps it.


@dataclass(frozen=True)
class Rules(Limits):
    """The limits and the charter that commands must keep to."""

    charter: Charter

    @classmethod
    def under(cls, limits: Limits, charter: Charter) -> "Rules":
        """Combines the settings with the charter. Where both name a budget, the lower one holds."""
        fields = asdict(limits)
        if charter.budgets.daily_usd is not None and not limits.is_daily_usd_chosen:
            fields["daily_usd"] = None
        for name, limit in charter.budgets.model_dump(exclude={"run_usd"}, exclude_none=True).items():
            fields[name] = limit if fields[name] is None else min(limit, fields[name])
        return cls(**fields, charter=charter)


@dataclass(frozen=True)
class CouncilConfig:
    folder: Path  # of the user's own voices and formats
    advisors_json: str
    local_only: bool
    budget_usd: float


@dataclass(frozen=True)
class Config:
    hall: str
    host: str
    port: int
    explorer_port: int | None
    mongo_url: str = field(repr=False)
    database: str
    tokens: dict[Role, str] = field(repr=False)
    provenance_url: str
    memory_url: str  # empty if memory is switched off
    search_url: str
    open_reads: bool
    host_names: list[str]
    cors_origins: list[str]
    lease_seconds: float
    dispatch_timeout: float
    forge_poll_seconds: float
    transcript_days: float  # 0 keeps them for ever
    limits: Limits
    charter_file: Path
    council: CouncilConfig
