"""An agent reads a repository and proposes a plan for a goal. Whatever it changes there is thrown away."""

import json5
from markdown_it import MarkdownIt
from pydantic import ValidationError

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run import agent_turn, preparation, prompt_inputs
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.result import Result
from tenderhall_agents.workspaces.base_commit import starting_commit
from tenderhall_agents.workspaces.tree import Tree
from tenderhall_base.errors import Invalid
from tenderhall_base.redaction import scrub
from tenderhall_base.wire.common import describe
from tenderhall_base.wire.plans import Proposal
from tenderhall_base.wire.runs import Findings
from tenderhall_base.wire.verdicts import Verdict


def plan(run: Context) -> Result:
    lease, clone = run.lease, run.site.clone()
    tender = lease.tender.model_copy(update={"base": lease.tender.base or clone.repository.checked_out()})
    commit = starting_commit(clone, tender, lease.earlier, is_for_a_forge=lease.is_for_a_forge)
    setup = preparation.setup_for(run.site, lease, clone, commit)
    setup.command = ""  # Reading needs no dependencies.
    preparation.make_ready(run.site, setup, Tree(clone, run.workspace), commit)
    attempt = agent_turn.take(run, prompt_inputs.plan_prompt, "", setup)
    try:
        proposal, problem = take_proposal(attempt), ""
    except Invalid as error:
        proposal, problem = None, str(error)
    if not attempt.fault:
        steps = proposal.steps if proposal else []
        run.output_gate.take_report(attempt, "\n\n".join(f"{e.title}\n{e.body}\n{e.acceptance}" for e in steps))
    if ending := run.ending(attempt):
        return Result(ending, attempt)
    if proposal is None:
        return Result(Judgement(Verdict.NO_CHANGE, f"The plan cannot be used: {problem}"), attempt)
    for step in proposal.steps:
        step.title, step.body, step.acceptance = (
            run.safe(scrub(each)) for each in (step.title, step.body, step.acceptance)
        )
    found = Judgement(Verdict.REVIEW, f"Its plan of {len(proposal.steps)} step(s) waits for your approval.")
    return Result(found, attempt, Findings(base=commit, proposal=proposal))


def take_proposal(attempt: Attempt) -> Proposal:
    """An agent with no structured report has its plan in the last block of JSON, which is taken out of the report."""
    text, lines = attempt.steps, attempt.report.replace("\r\n", "\n").split("\n")
    blocks = [each for each in MarkdownIt().parse("\n".join(lines)) if each.type == "fence"]
    plans = [
        each for each in blocks if each.info.lower().startswith("json") or each.content.lstrip().startswith(("[", "{"))
    ]
    if plans and not text:
        text, (start, end) = plans[-1].content, plans[-1].map or (0, 0)
        attempt.report = "\n".join([*lines[:start], *lines[end:]]).strip()
    if not text:
        raise Invalid("the report has no steps")
    try:
        found = json5.loads(text)
        return Proposal.model_validate({"steps": found} if isinstance(found, list) else found)
    except ValidationError as error:
        raise Invalid(describe(error)) from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"its JSON is malformed: {error}") from None
