"""What an agent is told."""

from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined

from tenderhall_agents.agent import Agent
from tenderhall_base.text import clip
from tenderhall_base.wire.roster import Lease
from tenderhall_base.wire.runs import Run, Verdict
from tenderhall_base.wire.tenders import Tender

_SETBACKS_TOLD = 3
_NOTHING_TO_LEARN = (None, Verdict.PARKED, Verdict.LOST, Verdict.ERROR, Verdict.CANCELLED, Verdict.MERGED)
_ACCEPTED = (Verdict.PASSED, Verdict.ACCEPTED)

_templates = Environment(
    loader=PackageLoader(__package__, "prompts"), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.filters["clip"] = clip


def system_prompt(agent: Agent) -> str:
    return _templates.get_template("system.md.j2").render(agent=agent)


def task_prompt(lease: Lease, protected: str, patch_of: Callable[[Run], str] | None) -> str:
    ended = [run for run in lease.tender.runs if run.verdict not in _NOTHING_TO_LEARN and run.kind != "review"]
    accepted = next((run for run in reversed(ended) if run.verdict in _ACCEPTED and run.commit), None)
    return _templates.get_template("task.md.j2").render(
        tender=lease.tender,
        earlier=lease.earlier,
        mail=lease.mail,
        protected=protected,
        setbacks=[run for run in ended if run.verdict not in _ACCEPTED][-_SETBACKS_TOLD:],
        unmerged=patch_of(accepted) if accepted and patch_of else "",
    )


def review_prompt(tender: Tender, patch: str) -> str:
    return _templates.get_template("review.md.j2").render(tender=tender, patch=patch)
