"""A tender as text: its terms, its bids, its runs, and what the reader can do next."""

import shlex
import textwrap

from tenderhall.present import merges
from tenderhall_base.money import dollars, exact_dollars
from tenderhall_base.repository_addresses import is_url
from tenderhall_base.text import clip, headline
from tenderhall_base.wire.market import Bid
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import Status, Tender
from tenderhall_base.wire.waiting_reasons import next_command

_ADVICE = {
    "accept": "To accept it",
    "reject": "To turn it down",
    "revise": "To have its agent change it",
    "hand_back": "To have your work judged",
    "approve": "To let it start",
    "override": "To start it anyway",
    "dispatch": "To try again",
    "merge": "To land it",
    "pr": "To open a pull request",
    "recheck": "To judge it again after mending the check",
}
_ADVICE_ON_A_PLAN = {
    "accept": "To post these tenders",
    "step": "To change or drop a step",
    "revise": "To have its agent change the plan",
    "dispatch": "To try again",
}


def opening(tender: Tender, run: Run) -> list[str]:
    """Returns a run's heading, followed by why its agent got the work."""
    if run.kind in ("merge", "recheck", "attach"):
        return ["Second proof" if run.proves else run.kind.capitalize()]
    if run.is_by_hand:
        return [f"Attempt {run.attempt}, by hand"]
    what = "Review" if run.kind == "review" else f"Attempt {run.attempt}" if run.attempt else "Queued"
    lines = [f"{what}, by {run.agent}", *(f"why: {award.reason}" for award in tender.awards if award.run == run.id)]
    if link := run.continuation:
        lines.append(f"It goes on {link.why}" + (f": {headline(link.text, 200)}" if link.text else "."))
    return lines


def resuming(run: Run) -> list[str]:
    """Returns the arguments with which a person resumes a conversation. They shut out hooks that an agent wrote."""
    return ["--resume", run.conversation, "--setting-sources", "user", "--strict-mcp-config"]


def ending(run: Run) -> list[str]:
    lines = [f"{run.verdict or run.state}: {run.reason}".removesuffix(": ")]
    if run.proof and run.proof.summary not in run.reason:  # A review has replaced the reason.
        lines.append(f"proof: {run.proof.summary}")
    if run.who_judged:
        lines.append(clip(run.who_judged, 2_000))
    if run.is_excused:
        lines.append("It counts in no record, since the check or the sandbox may be at fault.")
    if run.tokens or run.cost_usd:
        lines.append(f"cost: {exact_dollars(run.cost_usd)}, {run.tokens} tokens")
    for denial in run.denials:
        lines += [f"denied: {denial.tool} {headline(denial.input)}", f"  to allow it: {denial.remedy}"]
    return lines


def conclusion(tender: Tender) -> str:
    """Returns the state of the tender, and what the reader can do about it."""
    state = "in review" if tender.status == Status.REVIEW else tender.status
    lines = [f"{tender.id} is {state}" + (f": {tender.note}" if tender.note else ".")]
    work = tender.work
    if tender.plan and tender.plan.steps:
        left = f"The plan and its tenders share a budget of ${tender.budget_usd:g}." if tender.budget_usd else ""
        lines += filter(None, [tender.plan.outline(), left])
    if tender.waiting == "plan":
        lines[0] = f"{tender.id} is under way: {tender.note}"
    if tender.merged:
        lines.append(f"Its work was merged at {tender.merged[:12]} in {tender.repo}")
    elif work and work.commit and tender.status in (Status.CLOSED, Status.REVIEW):
        lines += [work.diff_summary, f"The work is on the branch {work.branch} in {tender.repo}"]
        in_git = f"git diff {work.base[:10]} {work.branch}"
        lines.append(f"  tenderhall tender diff {tender.id}" if is_url(tender.repo) else f"  {in_git}")
    lines += filter(None, [tender.landing.standing if tender.landing else "", merges.way_to_resolve([tender])])
    lines += filter(None, [merges.of_pull_request(tender)])
    if tender.waiting == "person" and (handed := tender.runs[-1]).conversation:
        resume = shlex.join(["claude", *resuming(handed)])
        lines.append(f"To go on with its conversation: cd {shlex.quote(handed.workspace)} && {resume}")
    if tender.last_attempt and (files := tender.last_attempt.files):
        lines.append(f"It made {len(files)} file(s): tenderhall tender files {tender.id} FOLDER")
    if tender.children and not tender.plan:
        lines.append(f"Its sub-tenders: {', '.join(tender.children)}")
    if tender.settled:
        advice = _ADVICE_ON_A_PLAN if tender.plan else _ADVICE
        for action in (each for each in tender.actions if each in advice):
            seen = "" if action == "hand_back" else f" --seen {tender.version}"
            lines.append(f"{advice[action]}: {next_command(tender.id, action)}{seen}")
    return "\n".join(lines)


def _bid(bid: Bid) -> str:
    cost = "cost unknown" if bid.cost_usd is None else dollars(bid.cost_usd)
    standing = f"score {bid.score:.3g}" if bid.score is not None else bid.passed_over
    record = f"{bid.tries} run(s)" if bid.wins is None else f"passed {bid.wins} of {bid.tries}"
    facts = [f"chance {bid.chance:.0%}", cost, record, standing, bid.plan and f"plan: {bid.plan}"]
    return f"bid: {bid.agent}: {', '.join(filter(None, facts))}"


def terms(tender: Tender) -> dict[str, str]:
    team = tender.team
    cost_of_parts = f", whose parts cost {exact_dollars(team.cost_usd)} more" if team and team.cost_usd else ""
    facts = {
        "lane": tender.lane,
        "peer": tender.peer,
        "holder": tender.holder,
        "repo": tender.repo and f"{tender.repo} ({tender.base or 'HEAD'})",
        "project": tender.project,
        "issue": tender.issue
        and tender.issue.url + ("" if tender.issue.state == "open" else f" ({tender.issue.state})"),
        "check": tender.check,
        "proof": "a passing check is enough" if tender.repo and tender.check and tender.proof == "check" else "",
        "protect": ", ".join(tender.protect),
        "after": ", ".join(tender.after),
        "part of": ", ".join(tender.ancestors[-1:]),
        "team": team and team.session + cost_of_parts,
        "policy": tender.policy,
        "priority": tender.priority,
        "deadline": tender.deadline and f"{tender.deadline[:16].replace('T', ' ')} UTC",
        "failures": f"{tender.failures} of {tender.attempts} allowed",
        "cost": exact_dollars(tender.cost_usd) + (f" of ${tender.budget_usd:g}" if tender.budget_usd else ""),
        "tokens": tender.budget_tokens and f"{sum(run.tokens for run in tender.runs):,} of {tender.budget_tokens:,}",
        "acceptance": tender.acceptance,
    }
    return {name: str(value) for name, value in facts.items() if value}


def particulars(tender: Tender, run: Run) -> list[str]:
    """Returns the lines that go below a run's heading: its bids, its ending and what it used and made."""
    details = [_bid(bid) for award in tender.awards if award.run == run.id for bid in award.bids]
    details += [*ending(run), run.runner and f"runner: {run.runner}", run.branch and f"branch: {run.branch}"]
    if run.remote:
        details.append(f"remote: {run.remote.url} {run.remote.id}".strip())
    for n, text in enumerate(run.steers):
        details.append(f"steer ({'read' if n < run.steers_read else 'not read'}): {headline(text, 200)}")
    if run.memories:
        details.append(f"memories: {', '.join(run.memories)}")
    details += [f"file: {file.path} ({file.size} bytes)" for file in run.files]
    return list(filter(None, details))


def description(tender: Tender) -> str:
    lines = [f"{tender.id}: {tender.title}", *(f"  {name:<11}{value}" for name, value in terms(tender).items())]
    lines += [f"  open bid   {bid.agent}, at most ${bid.price_usd:g}: {bid.plan}" for bid in tender.bids]
    if tender.body:
        lines += ["", tender.body]
    if tender.plan and tender.plan.steps and not tender.plan.tenders:
        lines += ["", tender.plan.in_full()]
    for run in tender.runs:
        heading, *details = opening(tender, run)
        details += particulars(tender, run)
        for label, text in (("check output", clip(run.check_output, 2_000)), ("report", run.report)):
            details.append(text.strip() and f"{label}:\n{textwrap.indent(text.rstrip(), '  ')}")
        lines += ["", heading, textwrap.indent("\n".join(filter(None, details)), "  ")]
    if tender.evidence and not any(run.state == "ended" for run in tender.runs):
        lines += ["", tender.evidence]
    return "\n".join([*lines, "", conclusion(tender)])
