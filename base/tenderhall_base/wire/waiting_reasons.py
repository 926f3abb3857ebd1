"""The reasons for which a tender waits, and the operator's actions that let it go on."""

from typing import Literal, NamedTuple

Waiting = Literal[
    "", "turn", "agent", "budget", "earlier", "bids", "pause", "approval", "clearance", "override", "team",
    "baseline", "host", "person", "plan", "quota", "proof",
]  # fmt: skip


Action = Literal[
    "accept", "reject", "approve", "override", "dispatch", "merge", "recheck", "cancel", "amend", "edit_check",
    "revise", "steer", "attach", "hand_back", "skip", "pr", "step",
]  # fmt: skip


class Wait(NamedTuple):
    what: str
    action: Action = "dispatch"  # The operator does this to let a blocked tender go on.
    is_doubt: bool = False  # A gate or an agent has objected to the tender, so a dispatch cannot start it.


WAITS: dict[Waiting, Wait] = {
    "": Wait("you"),
    "turn": Wait("its turn"),
    "agent": Wait("an agent"),
    "budget": Wait("tomorrow's budget"),
    "quota": Wait("the quota to reset"),
    "earlier": Wait("an earlier tender"),
    "bids": Wait("bids"),
    "pause": Wait("the hall to resume"),
    "team": Wait("its team"),
    "plan": Wait("the tenders of its plan"),
    "baseline": Wait("a failing baseline"),
    "host": Wait("a host that the sandbox refused", "recheck"),
    "proof": Wait("a second proof of a guest's work", "recheck"),
    "person": Wait("your work by hand", "hand_back"),
    "approval": Wait("approval of its budget", "approve"),
    "clearance": Wait("approval of its text", "approve", is_doubt=True),
    "override": Wait("an override", "override", is_doubt=True),
}


def next_command(tender_id: str, action: Action) -> str:
    """Returns the command line with which the operator takes this action."""
    if action == "dispatch":
        return f'tenderhall dispatch {tender_id} --note "..."'
    if action == "hand_back":
        return f"tenderhall tender attach {tender_id} --done"
    more = {"reject": ' --reason "..."', "override": ' --reason "..."', "revise": ' "..."', "steer": ' "..."'}
    more["step"] = ' N --title "..." (or --drop)'
    return f"tenderhall tender {action} {tender_id}{more.get(action, '')}"
