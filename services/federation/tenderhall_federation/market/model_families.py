"""What the market presumes of Claude's models, until runs show better."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tenderhall_base.wire.agents.roster import Offer


class Prior(NamedTuple):
    chance: float
    usd: float


# These are guesses at one attempt on a typical tender. Nothing was measured for them.
PRIORS = {"haiku": Prior(0.5, 0.25), "sonnet": Prior(0.7, 0.75), "opus": Prior(0.8, 1.25)}


def family_of(offer: Offer) -> str:
    """Finds the family in an alias such as `opus[1m]`, or in a full name. Returns "" if there is none."""
    words = re.findall("[a-z]+", offer.model.lower()) if offer.harness == "claude" else []
    return next((word for word in words if word in PRIORS), "")


def is_weakest(offer: Offer) -> bool:
    return family_of(offer) == "haiku"


def give_priors(offers: Sequence[Offer]) -> None:
    """Fills in the priors that agents lack. With only one family at work, a guess would tell no agent from another."""
    families = [(offer, family) for offer in offers if offer.enabled and (family := family_of(offer))]
    if len({family for _, family in families}) < 2:
        return
    for offer, family in families:
        if offer.prior_chance is None:
            offer.prior_chance = PRIORS[family].chance
        if offer.prior_cost_usd is None:
            offer.prior_cost_usd, offer.is_cost_guessed = PRIORS[family].usd, True
