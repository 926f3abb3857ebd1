"""What the hall has spent for each landed tender, and what its dearest agent alone might have."""

from collections.abc import Iterable, Mapping

from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.market import DearestAlone, LandingCost
from tenderhall_federation.market import budgets, track_record
from tenderhall_federation.market.estimates import Tally
from tenderhall_federation.storage import totals


async def of(db: Database, offers: Iterable[Offer]) -> LandingCost:
    spent = await budgets.spent_from(db, [budgets.EVER, budgets.TRIALS])
    usd, landed = spent[budgets.EVER].minus(spent[budgets.TRIALS]).usd, await totals.total(db, totals.LANDED)
    runs: dict[tuple[str, str], Tally] = {}
    first_tries = 0
    for doc in await db["records"].find({}):
        stages, key = track_record.stages_in(doc), (doc["agent"], doc["model"])
        runs[key] = runs.get(key, Tally()) + stages.total
        if not doc.get("is_trial"):  # Work that waits for a review has a cost, but is no try yet.
            first_tries += max(stages.first.tries, stages.first.priced)
    return LandingCost(
        landed=landed,
        spent_usd=usd,
        trials_usd=spent[budgets.TRIALS].usd,
        usd_each=round(usd / landed, 6) if landed else None,
        dearest_alone=_dearest_alone(runs, offers, first_tries, landed) if first_tries and landed else None,
    )


def _dearest_alone(
    runs: Mapping[tuple[str, str], Tally], offers: Iterable[Offer], first_tries: int, landed: int
) -> DearestAlone | None:
    """Its own share of passes is left out. It mostly gets what others have failed, so that would flatter the market."""
    own = [(offer, runs.get((offer.name, offer.model), Tally())) for offer in offers if offer.enabled]
    # A guess says only how much dearer one model is than another. The runs of the others give it its scale.
    guessed = [(offer.prior_cost_usd or 0, tally) for offer, tally in own if offer.is_cost_guessed and tally.priced]
    scale = sum(tally.usd for _, tally in guessed) / sum(usd * tally.priced for usd, tally in guessed) if guessed else 0

    def price(offer: Offer, tally: Tally) -> float:
        if tally.priced:
            return tally.usd / tally.priced
        return (offer.prior_cost_usd or 0) * (scale if offer.is_cost_guessed else 1)

    prices = [(price(offer, tally), tally.priced, offer.name, offer.model) for offer, tally in own]
    usd, priced, agent, model = max(prices, default=(0, 0, "", ""))
    if usd <= 0:
        return None
    return DearestAlone(
        agent=agent,
        model=model,
        cost_per_run=round(usd, 6),
        runs=priced,
        first_tries=first_tries,
        usd_each=round(usd * first_tries / landed, 6),
    )
