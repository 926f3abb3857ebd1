"""The prompts that an agent is given."""

import shutil
from dataclasses import dataclass, field

from tenderhall_agents.agent_settings import Agent
from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.projects.setup import Setup
from tenderhall_agents.proof.check_outcome import Outcome
from tenderhall_agents.run.preparation import Prepared
from tenderhall_agents.workspaces.branch_and_commit_names import recent_subjects
from tenderhall_base.llm.prompt_renderer import Prompts
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.plans import MAX_STEPS
from tenderhall_base.wire.projects import Access
from tenderhall_base.wire.runs import Continuation, Run, Sources
from tenderhall_base.wire.tenders import Tender
from tenderhall_base.wire.verdicts import FAULTS, LOSSES, WINS
from tenderhall_constitution import charter_text
from tenderhall_constitution.charter_schema import Charter

_SETBACKS_TOLD = 3
_WORTH_NAMING = "git python3 uv poetry node npm pnpm yarn go cargo java mvn ruby gcc make curl jq rg"
_NOTHING_TO_LEARN = (None, *FAULTS, *WINS)

_prompts = Prompts("tenderhall_agents")


@dataclass
class Situation:
    """What an agent finds in its workspace, beside the base."""

    link: Continuation | None  # The workspace was made to go on from this.
    earlier: Run | None  # This is the link's run.
    was_interrupted: bool
    is_in_place: bool  # The interrupted run's files are still there.
    failed: Run | None  # The last attempt came to nothing, and the workspace does not start from it.
    failed_change: str = ""
    has_earlier_work: bool = False
    conflicts: list[str] = field(default_factory=list)
    teamwork: list[tuple[Run, str | None]] = field(default_factory=list)


def system_prompt(agent: Agent, charter: Charter) -> str:
    return f"{_prompts.render('system', agent=agent)}\n{charter_text.for_prompt(charter)}\n"


def _setbacks(tender: Tender, link: Continuation | None) -> list[Run]:
    """Returns the last attempts that came to nothing. Work that has gone on since is no setback."""
    went_on = {each.run for each in (link, *(run.continuation for run in tender.runs)) if each}
    attempts = (run for run in tender.runs if run.is_attempt and run.id not in went_on)
    return [run for run in attempts if run.verdict not in _NOTHING_TO_LEARN][-_SETBACKS_TOLD:]


def last_setback(tender: Tender) -> Run | None:
    return next(reversed(_setbacks(tender, None)), None)


def sources(lease: Lease, memories: list[str]) -> Sources:
    if lease.run.kind == "review":
        return Sources(memories=memories, runs=[work.id] if (work := lease.tender.work) else [])
    link = lease.run.continuation
    runs = [*(before.work for before in lease.earlier), *lease.teamwork, *_setbacks(lease.tender, link)]
    names = [*(run.id for run in runs if run), *([link.run] if link else [])]
    return Sources(memories=memories, mail=[each.id for each in lease.mail], runs=names)


def task_prompt(situation: Situation, prepared: Prepared | None, lease: Lease, told: int | None) -> str:
    """A conversation that has had `told` of the tender's notes is given only what is new."""
    asked = situation.link.text if situation.link and situation.link.cause == "revision" else ""
    notes = [note for note in lease.tender.guidance[told:] if f"\n\n{note}\n\n" not in f"\n\n{asked}\n\n"]
    if told is not None:
        return _prompts.render("resume", tender=lease.tender, situation=situation, notes=notes, mail=lease.mail)
    tender = prepared.tender if prepared else lease.tender
    baseline, setbacks = prepared and prepared.baseline, _setbacks(tender, situation.link)
    return _prompts.render(
        "task",
        tender=tender,
        earlier=lease.earlier,
        teamwork=situation.teamwork,
        situation=situation,
        recap=lease.recap,
        notes=notes,
        mail=lease.mail,
        setup=prepared and prepared.setup,
        subjects=recent_subjects(prepared.setup.clone.git, prepared.setup.base) if prepared else [],
        has_hooks=bool(prepared and prepared.judge.checks and prepared.judge.checks.hooks.ids),
        baseline=baseline,
        failure=baseline.failure() if baseline and not baseline.passes else "",
        setbacks=setbacks,
    )


def remote_prompt(
    tender: Tender, link: Continuation | None, setup: Setup | None, base: str, check: str, *, has_earlier_work: bool
) -> str:
    """It leaves out what checks have printed and agents have reported, since that may hold more than the project."""
    facts = {"link": link, "setup": setup, "base": base, "check": check, "has_earlier_work": has_earlier_work}
    return _prompts.render("remote", tender=tender, setbacks=_setbacks(tender, link), **facts)


def trial_prompt(setup: Setup, baseline: Outcome, lease: Lease, _told: int | None) -> str:
    return _prompts.render("trial", tender=lease.tender, setup=setup, baseline=baseline)


def review_prompt(patch: str, lease: Lease, told: int | None) -> str:
    return _prompts.render("review", tender=lease.tender, patch=patch, is_resumed=told is not None)


def plan_prompt(lease: Lease, told: int | None) -> str:
    tender = lease.tender
    last = next((run for run in reversed(tender.runs) if run.verdict not in (None, *FAULTS)), None)
    return _prompts.render(
        "plan",
        tender=tender,
        most=MAX_STEPS,
        steps=[step.model_dump_json() for step in tender.plan.steps] if tender.plan else [],
        setback=last.reason if last and last.verdict in LOSSES else "",
        notes=tender.guidance[told:],
        mail=lease.mail,
        is_resumed=told is not None,
    )


def surroundings_prompt(spawner: Spawner, access: Access) -> str:
    path, sandbox = spawner.environment()["PATH"], spawner.sandbox
    installed = [name for name in _WORTH_NAMING.split() if shutil.which(name, path=path)]
    hosts = sorted(sandbox.network.hosts) if sandbox else None
    is_apart = bool(sandbox and sandbox.has_its_own_localhost)
    return _prompts.render("surroundings", installed=installed, hosts=hosts, is_apart=is_apart, keys=access.keys)


def senses_and_memory_prompt(lease: Lease, preamble: str) -> str:
    senses = _prompts.render("senses", senses=lease.senses, tender=lease.tender, run=lease.run)
    return senses + _prompts.render("memory", preamble=preamble) if preamble else senses
