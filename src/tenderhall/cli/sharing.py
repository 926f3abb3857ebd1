"""Giving several commands one set of options."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

Command = Callable[..., None]


def options_of(name: str, gather: Callable[..., object], without: Collection[str] = ()) -> Callable[[Command], Command]:
    """The command takes `gather`'s parameters in place of its parameter `name`, which gets what `gather` returns."""
    shared = [each for each in inspect.signature(gather).parameters.values() if each.name not in without]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            given[name] = gather(**{each.name: given.pop(each.name) for each in shared})
            command(**given)

        parameters = [
            each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for each in (shared if own.name == name else [own])
        ]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate
