"""Every error that Tenderhall raises on purpose, with the HTTP status that carries it."""

import re


class HallError(Exception):
    """The root of Tenderhall's errors. Its message is written for a person."""

    status = 500


class Unauthorized(HallError):
    status = 401


class Forbidden(HallError):
    status = 403


class NotFound(HallError):
    status = 404


class Conflict(HallError):
    status = 409


class TooLarge(HallError):
    status = 413


class Invalid(HallError):
    status = 422


class TooMany(HallError):
    """The message holds the time to wait, so that it survives each service that passes the error on."""

    status = 429

    @property
    def retry_after(self) -> int:
        told = re.search(r"try again in ([0-9]{1,9}) s$", str(self))
        return int(told[1]) if told else 1


class Unavailable(HallError):
    """A service or engine did not answer. The same call may succeed later."""

    status = 503


def too_many(seconds: int, cause: str) -> TooMany:
    return TooMany(f"{cause}; try again in {seconds} s")


def error_for(status: int, message: str) -> HallError:
    kind = next((kind for kind in HallError.__subclasses__() if kind.status == status), HallError)
    return kind(message)
