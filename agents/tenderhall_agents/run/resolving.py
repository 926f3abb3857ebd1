"""What is different about a run that resolves a conflict of the merge queue."""

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.proof import verdicts
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.starting_point import Start
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.merging import resolutions
from tenderhall_base.wire.runs import Findings, Run
from tenderhall_base.wire.tenders import Tender
from tenderhall_base.wire.verdicts import Verdict


def _accepted(tender: Tender) -> Run | None:
    landing = tender.landing if tender.is_resolving else None
    return next((run for run in tender.runs if landing and run.id == landing.work), None)


def needless_attempt(run: Context, start: Start) -> Attempt | None:
    """The conflict may have gone while it waited for its turn. Then no agent is paid, and the work is only judged."""
    tender, link = run.lease.tender, run.lease.run.continuation
    if not (link and link.cause == "conflict" and (accepted := _accepted(tender))) or start.conflicts:
        return None
    if next(each.verdict for each in reversed(tender.runs) if each.kind == "merge") != Verdict.CONFLICT:
        return None
    run.recorder.add("note", "The work fits the branch again, so no agent is needed.")
    return Attempt(report=accepted.report, is_structured=True)


def judged(run: Context, clone: BareClone, found: Judgement, made: Findings) -> tuple[Judgement, Findings]:
    """Holds a resolution to the work that was accepted. Any other run's judgement stays as it is."""
    accepted = _accepted(run.lease.tender)
    if not (accepted and made.commit):
        return found, made
    resolution = resolutions.examine(clone, accepted, made)
    facts = {"lost": run.safe(resolution.lost), "only_resolves": resolution.only_resolves}
    return verdicts.on_resolution(found, resolution), made.model_copy(update=facts)
