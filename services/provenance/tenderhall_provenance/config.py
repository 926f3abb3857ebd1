from dataclasses import dataclass, field


@dataclass(frozen=True)
class Config:
    hall: str
    host: str
    port: int
    mongo_url: str = field(repr=False)
    database: str
    federation_url: str
    memory_url: str  # It is empty if memory is switched off.
    token: str = field(repr=False)
    open_reads: bool
    host_names: list[str]
