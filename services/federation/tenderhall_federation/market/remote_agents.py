"""Which tenders may leave the hall, for a remote agent."""

from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.common import is_agent_name
from tenderhall_base.wire.tenders import TenderSummary


def why_not(offer: Offer, tender: TenderSummary) -> str:
    """Returns why the tender must not go to this agent, or "" if it may."""
    if not offer.is_remote:
        return ""
    remote, is_named = f"{offer.name} is a remote agent", tender.agent == offer.name
    if tender.peer:  # With one hop at most, no task can circle, whatever the other side does with it.
        return f"{remote}, and work that came from outside is never passed on"
    if tender.plan or tender.team or tender.answers:
        return f"{remote}, and takes no part in plans, teams or mail"
    if not tender.repo:
        is_the_operators_wish = is_named and not is_agent_name(tender.created_by)
        return "" if is_the_operators_wish else f"{remote}, and only the operator may give it work with no project"
    if not tender.project or tender.project not in offer.projects:
        return f"{remote}, and {tender.project or tender.repo} is not among the `projects` in its agent.toml"
    is_its_own = tender.continuation and tender.continuation.agent == offer.name
    if (tender.is_resolving or (tender.after and not is_its_own)) and not is_named:
        return f"{remote}, and this work starts from a commit that may be only here"
    return ""
