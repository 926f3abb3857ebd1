"""A session's plan. It is fixed at the start, so that the session resumes the same even if files change."""

from pydantic import Field

from tenderhall_base.wire.agents.chat_models import ChatModel
from tenderhall_base.wire.common import Model
from tenderhall_base.wire.council import File, Remark, Seat
from tenderhall_council.format_schema import Dose, Format, Step


class Speaker(Seat):
    lens: str = ""
    memories: list[str] = []


class Plan(Model):
    format: Format
    topic: str
    seats: list[Speaker]
    rounds: int
    seed: int
    dose: Dose | None = None
    files: list[File] = []
    conversation: list[Remark] = Field([], description="The oldest remark comes first.")
    rules: list[str] = []
    model: str = ""
    forced_by: str = ""
    escalation: str = Field("", description="Why it needs a strong model, if it does.")
    local_only: bool = False
    temperature: float | None = None
    max_tokens: int | None = None
    own_models: list[ChatModel] | None = None

    def speakers_of(self, step: Step) -> list[Speaker]:
        roles = ("member", "red") if step.speakers == "members" else (step.speakers,)
        found = [seat for seat in self.seats if seat.role in roles]
        if not found and step.speakers == "chair":  # With no chair, the step goes to a bare model.
            return [Speaker(name=step.name, role="chair")]
        return found
