"""What a remote agent is told of a tender."""

from tenderhall_agents.harnesses.protocol import RemoteOrder, Task
from tenderhall_agents.projects.setup import Setup
from tenderhall_agents.run import prompt_inputs
from tenderhall_agents.run.context import Context
from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.runs import Sources
from tenderhall_base.wire.verdicts import Verdict


def of(run: Context, lease: Lease, task: Task, setup: Setup | None) -> RemoteOrder | None:
    """Returns None for anything but a tender's work."""
    tender, progress, link = lease.tender, run.session.progress, run.session.origin
    if task.purpose != "work" or lease.run.kind != "work" or not progress:
        return None
    base, earlier_patch = "", b""
    if setup and (checkout := progress.checkout):
        base = checkout.base
        earlier_patch = setup.clone.git.raw("diff-tree", "-p", "--binary", base, checkout.earlier)
    names = task.agent.config.remote_projects
    if tender.peer or (tender.repo and tender.project not in names):  # Its file may have just changed.
        raise Invalid(f"{tender.id} is not open to the remote agent {task.agent.name}")
    terms: dict[str, str | float] = {"project": names.get(tender.project, ""), "lane": tender.lane}
    terms |= {"base": base} if base else {}
    terms |= {"budget_usd": task.budget_usd} if task.budget_usd else {}
    check = task.check.check if task.check else ""
    prompt = prompt_inputs.remote_prompt(tender, link, setup, base, check, has_earlier_work=bool(earlier_patch))

    def goes_on() -> bool:
        try:
            runs = run.client.tender(tender.id).runs
        except HallError:
            return True
        return not any(each.id == lease.run.id and each.verdict == Verdict.CANCELLED for each in runs)

    return RemoteOrder(
        prompt=run.recorder.without_secrets(prompt),
        notes=[run.recorder.without_secrets(note) for note in tender.guidance],
        terms=terms,
        base=base,
        earlier_patch=earlier_patch,
        sources=Sources(runs=[link.run] if link else []),
        run=lease.run.id,
        turn=progress.first_run,
        charged={each.id: each.cost_usd for each in tender.runs if each.id != lease.run.id},
        kept=run.config.kept / f"{lease.run.id}-patch",
        goes_on=goes_on,
    )
