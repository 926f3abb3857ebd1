"""The actions that a tender allows. Commands enforce them, and clients show them through `Tender.actions`."""

from typing import get_args

from tenderhall_base.errors import Conflict
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import Status, Tender
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_base.wire.waiting_reasons import Action, next_command
from tenderhall_federation.state import lifecycle

_UNDER_WAY = (Status.MINTED, Status.CLAIMED, Status.AWARDED)
_TAKING_OUT_OF_THE_QUEUE = ("reject", "revise", "attach", "cancel", "skip")


def offered(tender: Tender) -> list[Action]:
    return [each for each in get_args(Action) if not _why_not(tender, each) and _is_worth_offering(tender, each)]


def require(tender: Tender, action: Action) -> None:
    if reason := _why_not(tender, action):
        raise Conflict(reason)


def unproven(tender: Tender) -> Run | None:
    """Returns the guest's run whose second proof is under way, or has been left undone."""
    last = tender.last_attempt
    is_moving_on = tender.status in (Status.MINTED, Status.REVIEW, Status.CLOSED) or tender.waiting == "person"
    is_held_anew = tender.status in _UNDER_WAY and not any(run.proves and run.state != "ended" for run in tender.runs)
    return last if last and last.awaits_its_proof and not (is_moving_on or is_held_anew) else None


def _why_not(tender: Tender, action: Action) -> str:
    name, status, work = tender.id, tender.status, tender.work
    # Work that an external agent holds can be taken from it, but a runner's run cannot.
    run = next((run for run in tender.runs if run.state != "ended" and run.kind != "external"), None)
    ended = f"tender already {status}"
    busy = f"{ended}, and {run.agent}'s run {run.id} is {run.state}" if run else ""
    if run and run.kind == "merge" and action in _TAKING_OUT_OF_THE_QUEUE:
        is_moving = tender.landing and tender.landing.is_moving
        busy = f"{name} is landing at this moment; try again when its runner has reported" if is_moving else ""
    way_on = next_command(name, tender.wait.action)
    if reason := _why_not_on_a_goal(tender, action):
        return reason
    match action:
        case "reject" if status == Status.CLOSED:
            return busy
        case "accept" | "reject" if status != Status.REVIEW:
            return f"{name} is {status}, not in review"
        case "cancel" if status == Status.CLOSED and tender.landing and tender.landing.standing:
            return busy
        case "skip" if status != Status.CLOSED or not tender.landing or tender.landing.state in ("skipped", "landed"):
            return f"{name} has no closed work that waits to be merged"
        case "skip":
            return busy
        case "cancel" if status == Status.FAILED and tender.goal:
            return busy
        case "approve" | "cancel" if status not in lifecycle.OPEN:
            return ended
        case "approve" if tender.wait.action == "override":
            return f"{name} needs more than an approval: `{way_on}`"
        case "approve" if tender.wait.is_doubt and status == Status.REVIEW:
            return f"{name} is in review; accept or reject it"
        case "override" if status != Status.BLOCKED or not tender.wait.is_doubt:
            return f"{name} is {status}, and neither refused nor stopped by the input gate"
        case "dispatch" if status in (Status.REVIEW, Status.CLOSED, Status.CANCELLED):
            return ended
        case "dispatch":
            return f"{name} waits for `{way_on}`, since {tender.note}" if tender.wait.is_doubt else busy
        case "merge" if status == Status.REVIEW:
            return f"{name} is in review; accept it first with `{next_command(name, 'accept')}`"
        case "merge" if status != Status.CLOSED:
            return f"{name} is {status}; only a closed tender's work can be merged"
        case "merge" if tender.pull_request and tender.pull_request.state == "open":
            closing = f"`{next_command(name, 'skip')}` closes that, so that it can be merged here"
            return f"{name} lands through its pull request, {tender.pull_request.url}; {closing}"
        case "pr":
            return why_no_pull_request(tender) or busy
        case "merge":
            return busy if work and work.commit else f"{name} has no commit to merge"
        case "recheck" if unproven(tender):
            return "" if run and run.proves and run.state == "queued" else busy
        case "recheck":
            return _why_no_recheck(tender) or busy
        case "amend" | "edit_check" | "steer" if status == Status.CANCELLED:
            return ended
        case "revise" | "steer" | "attach" if tender.answers or tender.is_team_part:
            return f"{name} is only a step of other work: " + (
                "an answer to mail" if tender.answers else "a team's part"
            )
        case "revise" | "attach" if reason := _why_no_sequel(tender):
            return reason
        case "revise" if status in _UNDER_WAY:
            return f"{name} is still {status}; `{next_command(name, 'steer')}` reaches its agent"
        case "revise":
            return "" if run and run.kind == "review" else busy
        case "attach":
            return "" if run and run.kind in ("work", "review") else busy
        case "steer" if status not in _UNDER_WAY:
            return f"{name} is {status}, so no agent is at work; `{next_command(name, 'revise')}` has it go on"
        case "steer" if unproven(tender) and tender.auto:
            return ""
        case "steer" if any(each.state != "ended" and each.kind != "work" for each in tender.runs) or not tender.auto:
            return f"no runner's agent is at work on {name}; `tenderhall send` reaches an external one"
        case "hand_back":
            return busy if tender.waiting == "person" else f"{name} is {status}, and not in your hands"
        case "edit_check" if run and run.state == "running":
            return f"{name} has a run under its present terms; wait for its verdict, then edit and recheck"
    return ""


def _why_not_on_a_goal(tender: Tender, action: Action) -> str:
    name, plan = tender.id, tender.plan
    if plan is None:
        return f"{name} is no goal, so it has no steps" if action == "step" else ""
    if action in ("merge", "pr", "recheck", "attach", "edit_check"):
        return f"{name} is a goal, which has no work of its own"
    if plan.tenders and action not in ("amend", "cancel"):
        return f"the plan of {name} is approved; act on its tenders, {', '.join(plan.tenders.values())}"
    if action == "step" and tender.status != Status.REVIEW:
        return f"{name} is {tender.status}, and has no plan that waits for approval"
    return ""


def why_no_pull_request(tender: Tender) -> str:
    name, work = tender.id, tender.work
    if tender.status not in (Status.REVIEW, Status.CLOSED):
        return f"{name} is {tender.status}; only work that is closed or in review can become a pull request"
    if not (work and work.commit) or tender.is_team_part:
        return f"{name} has no commit for a pull request"
    if not tender.project:
        return f"{name} belongs to no project, so it has no forge"
    if tender.merged:
        return f"{name} is merged already"
    if tender.wait.is_doubt or (work.unstored and tender.status == Status.REVIEW):
        return f"{name} is held for you to read, and a pull request would publish it; accept it first"
    if tender.reviewing:
        return f"an agent is reviewing {name}; wait for its decision"
    if tender.landing and (tender.landing.goes_on or tender.is_resolving):
        return f"{name} is in the merge queue; `{next_command(name, 'cancel')}` takes it out"
    return ""


def _why_no_sequel(tender: Tender) -> str:
    """Returns why neither an agent nor a person can go on from the tender's work."""
    name = tender.id
    if tender.status == Status.BLOCKED and tender.wait.is_doubt:
        return f"{name} waits for `{next_command(name, tender.wait.action)}`, since {tender.note}"
    if not any(run.is_attempt and run.started for run in tender.runs):
        return f"no agent has worked on {name} yet; `{next_command(name, 'dispatch')}` has one start"
    return ""


def _why_no_recheck(tender: Tender) -> str:
    name, status, work = tender.id, tender.status, tender.work
    is_in_work = tender.reviewing or tender.waiting == "person"
    if status in _UNDER_WAY or is_in_work:
        return f"{name} is {status}; it can be checked again once it has come to rest"
    was_accepted = status == Status.CLOSED and not (work and work.verdict == Verdict.PASSED)
    if tender.merged or tender.is_team_part or was_accepted:
        how = "merged" if tender.merged else "part of a team's work" if tender.is_team_part else "accepted by a review"
        return f"{name} is {how}, so a check no longer decides on it"
    if tender.landing and tender.landing.state == "conflict":
        return f"{name} does not fit {tender.landing.branch}; `{next_command(name, 'merge')}` tries that again"
    if not tender.recheckable:
        return f"{name} has no stored work to judge; `tenderhall dispatch {name}` has an agent do it"
    return ""


def _is_worth_offering(tender: Tender, action: Action) -> bool:
    """A few actions are allowed but rarely wanted, such as approving a budget early or merging a second time."""
    match action:
        case "dispatch" if tender.waiting in ("host", "proof"):  # An agent may find another way.
            return True
        case "steer":
            return tender.status == Status.AWARDED
        case "attach":
            return tender.waiting != "person"
        case "approve" | "override" | "dispatch":
            return action == tender.wait.action and tender.waiting != "team"
        case "reject":
            return not (tender.status == Status.CLOSED and tender.is_team_part)
        case "merge":
            return not (tender.merged or (tender.landing and tender.landing.goes_on))
        case "pr":
            pull = tender.live_pull_request
            return not pull or (bool(pull.problem) and pull.remedy == "pr")
        case "cancel":
            return tender.status != Status.CLOSED
        case "amend":
            return tender.status != Status.CLOSED and (tender.status != Status.REVIEW or bool(tender.plan))
        case "edit_check":
            return bool(tender.repo or tender.check) and not tender.merged
    return True
