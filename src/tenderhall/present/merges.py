"""Where work stands in the merge queue, as text."""

from tenderhall_base.money import exact_dollars
from tenderhall_base.wire.tenders import Tender


def way_to_resolve(tenders: list[Tender]) -> str:
    """Returns what the waiting conflicts would cost, and the command that pays for them."""
    waiting = {t.id: t.landing for t in tenders if t.landing and t.landing.state == "conflict" and t.settled}
    if not waiting:
        return ""
    price = next(iter(waiting.values())).price
    if len(waiting) > 1:
        total = sum(landing.estimate_usd for landing in waiting.values())
        cost = f"about {exact_dollars(total)} in all" if total else "an unknown amount"
        price = f"Resolving them takes up to {len(waiting)} agent runs, which would cost {cost}."
    return f"{price}\nTo go on: tenderhall tender merge {' '.join(waiting)} --resolve"


def outcome(tenders: list[Tender]) -> str:
    if not tenders:
        return "No closed work waits to be merged."
    lines, landed = [], 0
    for tender in tenders:
        if tender.landing and tender.landing.state == "landed":
            lines.append(f"{tender.id} is merged at {tender.merged[:12]}.")
            landed += 1
        elif tender.landing and tender.status == "closed":
            lines.append(f"{tender.id}: {tender.landing.standing}")
        else:
            lines.append(f"{tender.id} has not landed, and is {tender.status}. {tender.note}".strip())
    return "\n".join([*lines, f"{landed} of {len(tenders)} landed.", way_to_resolve(tenders)]).rstrip()


def of_pull_request(tender: Tender) -> str:
    if not (pull := tender.pull_request):
        return ""
    is_behind = pull.state == "queued" and tender.after and not pull.problem
    return pull.standing + (f" It opens once {', '.join(tender.after)} has landed." if is_behind else "")
