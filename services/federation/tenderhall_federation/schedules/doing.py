"""What came of a task, and what a task is within its transaction."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from tenderhall_base.mongo import Doc
from tenderhall_base.wire.schedules import Outcome
from tenderhall_federation.schedules.keeping import StoredSchedule
from tenderhall_federation.store import Tx


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    detail: str
    tenders: list[str] = field(default_factory=list)
    remember: Doc = field(default_factory=dict)  # fields of the stored schedule


Step = Callable[[Tx, StoredSchedule], Awaitable[Result]]
