"""The settings of an agent that the hall may change. What lets it run commands is only in its host's files."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from tenderhall_base.wire.common import Dollars, Model, Name, Request, Text, Version, is_agent_name
from tenderhall_base.wire.tenders import DEFAULT_LANE

Effort = Literal["low", "medium", "high", "xhigh", "max"]
Lanes = Annotated[list[Name], Field(max_length=100)]

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")


def folder_name(name: str) -> str:
    folded = name.strip().lower()
    if not (_NAME.fullmatch(folded) and is_agent_name(folded)):
        raise ValueError(
            f"{name!r} cannot be an agent's name: use up to 40 letters, digits, - and _, and none of operator, hall,"
            " all and board"
        )
    return folded


def _no_option(model: str) -> str:
    if model.startswith("-"):
        raise ValueError("it must not start with -")
    return model


ModelName = Annotated[Name, AfterValidator(_no_option)]


class AgentSettings(Request):
    """In an edit, a field that is left out stays as it is, and null removes a limit."""

    model_config = ConfigDict(extra="forbid")

    model: ModelName = Field(default="", description="If empty, the charter's.")
    persona: Text = ""
    lanes: Lanes = [DEFAULT_LANE]
    reviews: Lanes = []
    effort: Effort | None = None
    max_cost_usd: Dollars = 5
    daily_budget_usd: Dollars | None = None
    timeout_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1800
    max_turns: Annotated[int, Field(gt=0, le=2**53)] = 100


class NewAgent(AgentSettings):
    name: Annotated[Name, AfterValidator(folder_name)]


class SavedSettings(Model):
    settings: AgentSettings
    unused: Annotated[list[Name], Field(max_length=20, description="Those that its harness does not read.")] = []
    version: Version = ""


class AgentOrder(Model):
    """A change that a runner is to make in its folders. It answers with its next check-in."""

    id: str
    name: str
    action: Literal["add", "edit", "switch", "remove"]
    changes: dict[str, object] = {}


class AgentOrders(Model):
    orders: list[AgentOrder]
