from dataclasses import dataclass, field

from tenderhall_base.wire.roster import Role


@dataclass(frozen=True)
class Config:
    hall: str
    host: str
    port: int
    mongo_url: str = field(repr=False)
    database: str
    tokens: dict[Role, str] = field(repr=False)
    provenance_url: str
    open_reads: bool
    cors_origins: list[str]
    lease_seconds: float
    dispatch_timeout: float
