"""The adapter for any ACP agent. Those for the CLIs that the hall knows add to it."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from tenderhall_agents.harnesses.acp.tool_call import ToolCall
from tenderhall_agents.harnesses.adapter import Turn
from tenderhall_agents.harnesses.clis.common import OpenAiAdapter
from tenderhall_agents.workspaces import set_aside
from tenderhall_base.wire.agents.chat_models import ChatModel
from tenderhall_council import providers_and_prices


class AcpAdapter(OpenAiAdapter):
    can_confine = True
    # The hall sets it up: it has the agent's model, asks, and keeps logs from which `poll` counts its tokens.
    is_known: ClassVar[bool] = False
    settings_in_a_repository: ClassVar[tuple[str, ...]] = ()

    def __init__(self, turn: Turn, kept: Path, *, may_search: bool = True) -> None:
        """`kept` is a folder that lasts as long as the conversation."""
        super().__init__(turn)
        self.kept, self.may_search = kept, may_search
        self.has_a_provider = providers_and_prices.split(turn.model)[1] != turn.model

    def use(self, model: ChatModel, environment: Mapping[str, str]) -> None:
        """A model that names none of the hall's providers is the agent's own affair."""
        if self.has_a_provider:
            super().use(model, environment)

    def addresses(self) -> list[str]:
        return super().addresses() if self.has_a_provider else []

    def prepare(self) -> list[str]:
        self.turn.environment["TENDERHALL_CONVERSATION"] = str(self.kept)
        if self.has_a_provider:
            self.turn.environment["OPENAI_BASE_URL"] = self.base_url
        return []

    def complete(self, call: ToolCall) -> None:
        """Fills in what this CLI tells of a call in a way of its own."""

    def has_told_all(self, call: ToolCall) -> bool:
        """Returns whether a call that it asks about can be ruled on, or whether its arguments are still to come."""
        return True

    def never_asks_about(self, call: ToolCall) -> bool:
        """Returns whether the CLI cannot be made to ask about this call, which is then ruled on once it has run."""
        return False

    def finish(self, stdout: str) -> None:
        set_aside.put_back(self.turn.workspace)  # It may have ended before its first call.
