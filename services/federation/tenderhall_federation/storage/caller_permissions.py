"""The caller of a command, and the checks on whom it may speak for."""

from dataclasses import dataclass

from tenderhall_base.errors import Forbidden
from tenderhall_base.wire.agents.roster import Role
from tenderhall_base.wire.common import HALL, OPERATOR, PEER, is_agent_name
from tenderhall_base.wire.tenders import TenderSummary


@dataclass(frozen=True)
class Caller:
    role: Role
    name: str
    tender: str = ""  # of the run whose token this is
    run: str = ""
    guest: str = ""  # the runner whose token this is, unless it is the hall's own
    agents: tuple[str, ...] = ()  # that a guest may run

    @property
    def is_operator(self) -> bool:
        return self.role == "operator"

    @property
    def peer(self) -> str:
        """Returns the name under which the caller's A2A tasks are kept."""
        return self.name.removeprefix(PEER)

    def speaking_as(self, name: str) -> str:
        """Returns the name to act under. The operator may use any name, or none. An agent is always itself."""
        if self.is_operator:
            return name
        if name not in ("", self.name):
            raise Forbidden(f"this token speaks only as {self.name}, not as {name}")
        return self.name

    def must_be(self, name: str, action: str) -> None:
        if not self.is_operator and not (self.name == name and self.role in ("agent", "peer")):
            others = f" or {name}" if is_agent_name(name) else ""
            raise Forbidden(f"only the operator{others} may {action}")

    def must_be_runner(self, name: str) -> None:
        if self.guest and self.guest != name:
            raise Forbidden(f"this token speaks only as the runner {self.guest}")

    def must_manage(self, tender: TenderSummary, action: str) -> None:
        self.must_be(tender.created_by, f"{action} {tender.id}")
        if self.tender and self.tender not in tender.ancestors:
            raise Forbidden(f"a run on {self.tender} may {action} only that tender's sub-tenders")


THE_OPERATOR = Caller("operator", OPERATOR)
THE_HALL = Caller("operator", HALL)
