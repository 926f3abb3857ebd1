"""The roles that a charter gives to agents: leads, reviewers, the trio and the hierarchy."""

import re

from tenderhall_base.wire.agents.roster import Offer
from tenderhall_constitution.charter_schema import Charter, Lane

DEFAULT_MODEL = "sonnet"

_RANKS = {"operator": "operator|human|owner", "trio": "trio", "lead": "lead", "reviewer": "review"}


def _handle(charter: Charter, name: str) -> str:
    return member.handle if (member := charter.member(name)) else name


def _lane(charter: Charter, lane: str) -> Lane | None:
    return next((each for each in charter.lanes if each.id == lane.casefold()), None)


def lead_of(charter: Charter, lane: str) -> str:
    return _handle(charter, found.lead) if (found := _lane(charter, lane)) else ""


def reviewer_of(charter: Charter, lane: str) -> str:
    return _handle(charter, found.reviewer) if (found := _lane(charter, lane)) else ""


def lanes_of(charter: Charter, agent: str) -> list[str]:
    return [lane.id for lane in charter.lanes if agent in (lead_of(charter, lane.id), reviewer_of(charter, lane.id))]


def trio(charter: Charter) -> list[str]:
    return [_handle(charter, role) for role in charter.trio.roles]


def needs_three(charter: Charter, lane: str) -> bool:
    """Returns whether the trio mandate applies to a lane."""
    return charter.trio.enabled and lane.casefold() in (charter.trio.lanes or [lane.casefold()])


def models_of(charter: Charter, agent: str, own: str) -> list[str]:
    """Returns the model to run and then its fallbacks. `own` is the one that the agent's folder names, if any."""
    listed = member.model.for_claude if (member := charter.member(agent)) else []
    return list(dict.fromkeys(filter(None, [own, *listed]))) or [DEFAULT_MODEL]


def _holders(charter: Charter, rank: str, lane: str) -> list[str]:
    """Returns the agents of a rank, which is an agent's name or else means the first office that it mentions."""
    if member := charter.member(rank):
        return [member.handle]
    named = [(found.start(), office) for office, words in _RANKS.items() if (found := re.search(words, rank.lower()))]
    offices = {"trio": trio(charter), "lead": [lead_of(charter, lane)], "reviewer": [reviewer_of(charter, lane)]}
    return offices.get(min(named)[1], []) if named else []


def superiors(charter: Charter, agent: str, lane: str, present: set[str]) -> list[str]:
    """Returns the present agents of the nearest rank above this agent's that has any."""
    ranks = [_holders(charter, rank, lane) for rank in charter.hierarchy]
    own = next((place for place, holders in enumerate(ranks) if agent in holders), len(ranks))
    above = ([name for name in holders if name in present] for holders in reversed(ranks[:own]))
    return next(filter(None, above), [])


def with_its_model(offer: Offer, charter: Charter) -> Offer:
    """Gives a Claude agent the charter's model, if its folder names none."""
    if offer.model or offer.harness != "claude":
        return offer
    return offer.model_copy(update={"model": models_of(charter, offer.name, "")[0]})
