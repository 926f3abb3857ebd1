"""Every error that Tenderhall raises on purpose, with the HTTP status that carries it."""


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


class Unavailable(HallError):
    """A service or engine did not answer. The same call may succeed later."""

    status = 503


def error_for(status: int, message: str) -> HallError:
    kind = next((kind for kind in HallError.__subclasses__() if kind.status == status), HallError)
    return kind(message)
