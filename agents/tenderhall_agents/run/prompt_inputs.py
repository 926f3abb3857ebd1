"""The prompts that an agent is given."""

import shutil

from tenderhall_agents.agent_settings import Agent
from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.run.preparation import Prepared
from tenderhall_base.llm.prompt_renderer import Prompts
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.projects import Access
from tenderhall_base.wire.runs import Run, Sources
from tenderhall_base.wire.tenders import Tender
from tenderhall_base.wire.verdicts import FAULTS, WINS, Verdict
from tenderhall_constitution import charter_text
from tenderhall_constitution.charter_schema import Charter

_SETBACKS_TOLD = 3
_WORTH_NAMING = "git python3 uv poetry node npm pnpm yarn go cargo java mvn ruby gcc make curl jq rg"
_NOTHING_TO_LEARN = (None, *FAULTS, Verdict.MERGED)

_prompts = Prompts("tenderhall_agents")


def system_prompt(agent: Agent, charter: Charter) -> str:
    return f"{_prompts.render('system', agent=agent)}\n{charter_text.for_prompt(charter)}\n"


def _worth_telling(tender: Tender) -> list[Run]:
    runs = (run for run in tender.runs if run.kind not in ("review", "recheck"))
    return [run for run in runs if run.verdict not in _NOTHING_TO_LEARN]


def _unmerged(tender: Tender) -> Run | None:
    return next((run for run in reversed(_worth_telling(tender)) if run.verdict in WINS and run.commit), None)


def _setbacks(tender: Tender) -> list[Run]:
    return [run for run in _worth_telling(tender) if run.verdict not in WINS][-_SETBACKS_TOLD:]


def sources(lease: Lease, memories: list[str]) -> Sources:
    if lease.run.kind == "review":
        return Sources(memories=memories, runs=[work.id] if (work := lease.tender.work) else [])
    earlier = [before.work for before in lease.earlier]
    runs = [*earlier, *lease.teamwork, _unmerged(lease.tender), *_setbacks(lease.tender)]
    return Sources(memories=memories, mail=[each.id for each in lease.mail], runs=[run.id for run in runs if run])


def task_prompt(lease: Lease, teamwork: list[tuple[Run, str | None]], prepared: Prepared | None = None) -> str:
    baseline = prepared and prepared.baseline
    accepted = _unmerged(lease.tender)
    return _prompts.render(
        "task",
        tender=lease.tender,
        earlier=lease.earlier,
        teamwork=teamwork,
        mail=lease.mail,
        setup=prepared and prepared.setup,
        baseline=baseline,
        failure=baseline.failure() if baseline and not baseline.passes else "",
        setbacks=_setbacks(lease.tender),
        unmerged=prepared.setup.clone.patch(accepted) if accepted and prepared else "",
    )


def review_prompt(tender: Tender, patch: str) -> str:
    return _prompts.render("review", tender=tender, patch=patch)


def surroundings_prompt(spawner: Spawner, access: Access) -> str:
    path, sandbox = spawner.environment()["PATH"], spawner.sandbox
    installed = [name for name in _WORTH_NAMING.split() if shutil.which(name, path=path)]
    hosts = sorted(sandbox.network.hosts) if sandbox else None
    return _prompts.render("surroundings", installed=installed, hosts=hosts, keys=access.keys)


def senses_and_memory_prompt(lease: Lease, preamble: str) -> str:
    senses = _prompts.render("senses", senses=lease.senses, tender=lease.tender, run=lease.run)
    return senses + _prompts.render("memory", preamble=preamble) if preamble else senses
