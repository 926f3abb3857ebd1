"""What an agent is told."""

from collections.abc import Callable

from tenderhall_agents.agent import Agent
from tenderhall_base.templates import Prompts
from tenderhall_base.wire.roster import Lease
from tenderhall_base.wire.runs import Run, Verdict
from tenderhall_base.wire.tenders import Tender

_SETBACKS_TOLD = 3
_NOTHING_TO_LEARN = (None, Verdict.PARKED, Verdict.LOST, Verdict.ERROR, Verdict.CANCELLED, Verdict.MERGED)
_ACCEPTED = (Verdict.PASSED, Verdict.ACCEPTED)

_prompts = Prompts(__package__)


def system_prompt(agent: Agent) -> str:
    return _prompts.render("system", agent=agent)


def task_prompt(lease: Lease, protected: str, patch_of: Callable[[Run], str] | None) -> str:
    ended = [run for run in lease.tender.runs if run.verdict not in _NOTHING_TO_LEARN and run.kind != "review"]
    accepted = next((run for run in reversed(ended) if run.verdict in _ACCEPTED and run.commit), None)
    return _prompts.render(
        "task",
        tender=lease.tender,
        earlier=lease.earlier,
        mail=lease.mail,
        protected=protected,
        setbacks=[run for run in ended if run.verdict not in _ACCEPTED][-_SETBACKS_TOLD:],
        unmerged=patch_of(accepted) if accepted and patch_of else "",
    )


def review_prompt(tender: Tender, patch: str) -> str:
    return _prompts.render("review", tender=tender, patch=patch)


def memory_prompt(preamble: str) -> str:
    return _prompts.render("memory", preamble=preamble) if preamble else ""
