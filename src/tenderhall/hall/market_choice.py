"""The check that the market has agents to choose between, with the commands that would give it some."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.tenders import DEFAULT_LANE
from tenderhall_constitution import roles
from tenderhall_constitution.charter_schema import Charter

_SUGGESTED = {"haiku": "quick", "sonnet": "steady", "opus": "deep"}


class Lack(NamedTuple):
    detail: str
    fix: str


def lack_among(offers: Sequence[Offer], charter: Charter) -> Lack | None:
    """Returns None if the default lane's agents differ, or if it has none."""
    lead = roles.lead_of(charter, DEFAULT_LANE)
    workers = [
        roles.with_its_model(offer, charter)
        for offer in offers
        if offer.enabled and (offer.name == lead or DEFAULT_LANE in map(str.casefold, offer.lanes))
    ]
    # Agents with no model, such as commands, are taken to differ.
    if len({(offer.harness, offer.model.casefold() or offer.name) for offer in workers}) != 1:
        return None
    model, names = workers[0].model, ", ".join(offer.name for offer in workers)
    cause = f"{names} all use {model}" if workers[1:] else f"{names} is its only agent"
    taken = {offer.name for offer in offers}
    commands = [
        f"`tenderhall agent add {_free_name(name, taken)} --model {family}`"
        for family, name in _SUGGESTED.items()
        if family not in model.casefold()
    ]
    return Lack(f"it has no choice in the lane {DEFAULT_LANE}, since {cause}", " or ".join(commands))


def _free_name(name: str, taken: set[str]) -> str:
    return next(each for n in count(1) if (each := f"{name}{n}" if n > 1 else name) not in taken)
