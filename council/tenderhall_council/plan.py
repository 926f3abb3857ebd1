"""All that a session needs, fixed when it convenes, so that it resumes the same whatever files change."""

from pydantic import Field

from tenderhall_base.wire.agents.chat_models import ChatModel
from tenderhall_base.wire.common import Model
from tenderhall_base.wire.council import File, Remark, Seat
from tenderhall_council.formats import Dose, Format, Step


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
    conversation: list[Remark] = Field([], description="The oldest first.")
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
        # With no chair, such a step goes to a bare model.
        return found or [Speaker(name=step.name, role="chair")] * (step.speakers == "chair")
