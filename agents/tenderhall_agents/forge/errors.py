"""The ways in which a forge fails. They are no `HallError`, so that they are never taken for federation's."""

from tenderhall_base.wire.forge import ForgeFault


class ForgeError(Exception):
    """Its message is written for the operator, and holds no token."""

    fault: ForgeFault = "other"
    wait_seconds: float = 0


class Outage(ForgeError):
    fault = "outage"


class BadToken(ForgeError):
    fault = "token"


class RateLimited(ForgeError):
    fault = "rate_limit"

    def __init__(self, host: str, seconds: float) -> None:
        super().__init__(f"{host} limits the rate of requests, so the hall waits for {seconds:.0f} s")
        self.wait_seconds = seconds


class Refusal(ForgeError):
    """The forge will not do this one thing, and may well do others."""


class Denied(Refusal):
    pass


class Missing(Refusal):
    pass
