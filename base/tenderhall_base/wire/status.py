"""What waits for the operator."""

from typing import Literal

from pydantic import Field

from tenderhall_base.wire.common import Model
from tenderhall_base.wire.tenders import Action

NeedKind = Literal["approval", "permission", "review", "blocked", "account", "agent", "pause", "check_in"]


class Need(Model):
    kind: NeedKind = Field(description="`permission` is a tender that waits for `approve`.")
    id: str = Field(description="Of the approval, tender, account, agent or council session.")
    title: str
    detail: str = Field(description="Why. Of an approval, the `input` is all that would be done.")
    input: str = ""
    tender: str = ""
    since: str = ""
    command: str = Field(description="What answers it on the command line.")
    action: Action | None = Field(default=None, description="Of a tender: the action that lets it go on.")
    key: str = Field(description="Stays the same while this need lasts, and differs when the same thing waits anew.")


class Needs(Model):
    needs: list[Need] = Field(description="The most urgent kinds first, and the newest of each.")
    more: bool = Field(description="Some kind has more than are listed.")
