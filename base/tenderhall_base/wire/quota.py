"""A subscription's quota: what Claude Code reports of it, and what the market makes of that."""

from typing import Annotated, Literal

from pydantic import Field

from tenderhall_base.wire.common import Model

WindowName = Literal["five_hour", "seven_day"]
WINDOWS: dict[WindowName, str] = {"five_hour": "5-hour", "seven_day": "7-day"}

_Epoch = Annotated[float, Field(ge=0, le=2**33, description="Seconds since 1970.")]


class WindowReading(Model):
    used: Annotated[float, Field(ge=0, le=1)]
    resets_at: _Epoch


class QuotaReading(Model):
    windows: dict[WindowName, WindowReading] = Field(description="Empty if the model answered with no quota.")
    taken_at: _Epoch


class QuotaWindow(Model):
    name: WindowName
    used: float = Field(description="The share that is used, from 0 to 1.")
    resets: str = Field(description="Empty if it has been reset since the reading.")

    @property
    def label(self) -> str:
        return WINDOWS[self.name]


class Quota(Model):
    account: str
    windows: list[QuotaWindow]
    read: str = Field(description="When Claude Code last reported it.")
    reserve: float = Field(description="The share of each window that is left to the operator.")
    holds: Literal["nothing", "low", "ordinary"] = Field("nothing", description="The highest priority that waits.")
    until: str = Field("", description="When that wait ends.")
    is_doubted: bool = Field(False, description="After a resume, one run may start, to take a new reading.")

    @property
    def who_waits(self) -> str:
        """Returns the words that go before "until"."""
        return {"nothing": "", "low": "Work of low priority waits", "ordinary": "Ordinary work waits"}[self.holds]

    @property
    def summary(self) -> str:
        uses = ", ".join(
            f"{each.label} {each.used:.0%} used" + (f" (resets {each.resets[:19]}Z)" if each.resets else "")
            for each in self.windows
        )
        wait = f" {self.who_waits} until {self.until[:19]}Z." if self.until else ""
        return f"Quota of {self.account}: {uses}; {self.reserve:.0%} is your reserve.{wait}"
