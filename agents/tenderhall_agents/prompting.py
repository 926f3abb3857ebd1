"""What an agent is told."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from tenderhall_agents.agent import Agent
from tenderhall_base.text import clip
from tenderhall_base.wire.roster import Lease
from tenderhall_base.wire.runs import Verdict

_SETBACKS_TOLD = 3
_NOTHING_TO_LEARN = (None, Verdict.PARKED, Verdict.LOST, Verdict.ERROR, Verdict.CANCELLED)

_templates = Environment(
    loader=PackageLoader(__package__, "prompts"), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.filters["clip"] = clip


def system_prompt(agent: Agent) -> str:
    return _templates.get_template("system.md.j2").render(agent=agent)


def task_prompt(lease: Lease, protected: str) -> str:
    setbacks = [run for run in lease.tender.runs if run.verdict not in _NOTHING_TO_LEARN][-_SETBACKS_TOLD:]
    return _templates.get_template("task.md.j2").render(
        tender=lease.tender, earlier=lease.earlier, setbacks=setbacks, protected=protected
    )
