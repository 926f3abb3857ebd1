"""One event of a tender in plain words. Pure."""

from collections.abc import Callable
from typing import Any

from tenderhall_base.money import exact_dollars
from tenderhall_base.text import headline
from tenderhall_base.wire.common import OPERATOR
from tenderhall_base.wire.events import Event
from tenderhall_base.wire.gates import Ruling

Data = dict[str, Any]

_VERDICTS = {
    "passed": "passed",
    "review": "was handed in for review",
    "reviewed": "ended",
    "check_failed": "failed",
    "no_change": "changed nothing",
    "tampered": "tampered with its check",
    "timeout": "ran out of time",
    "over_limit": "ran out of its allowance",
    "error": "met an error",
    "conflict": "met a conflict",
    "crashed": "crashed",
    "merged": "succeeded",
    "handed_on": "handed its work on to its team",
}
_AMENDABLE = ["priority", "deadline", "policy", "budget_usd", "budget_tokens", "after"]
_AMENDABLE += ["repo", "base", "check", "proof", "protect"]


def told(event: Event) -> str:
    """Empty for an event that adds nothing to the story."""
    teller = _TELLERS.get(event.type)
    text = teller(event.data, event.actor) if teller else ""
    return text[:1].upper() + text[1:] if text.startswith("the ") else text


def who(name: str) -> str:
    return f"the {name or OPERATOR}" if name in ("", OPERATOR, "hall") else name


def _short(text: str, limit: int = 300) -> str:
    return headline(" ".join(text.split()), limit).rstrip(".")


def _since(text: str) -> str:
    return f": {_short(text)}." if text.strip() else "."


def _minted(data: Data, _: str) -> str:
    poster = "Someone" if data.get("is_imported") and not data["created_by"] else who(data["created_by"])
    facts = [
        f'{poster} posted {data["tender"]}, "{_short(data["title"], 200)}",',
        f"in the lane {data['lane']}.",
        data["ancestors"] and f"It is part of {data['ancestors'][-1]}.",
        data["after"] and f"It comes after {', '.join(data['after'])}.",
        data["repo"] and f"Its repository is {data['repo']}.",
        data["check"] and f"Its check is `{_short(data['check'])}`.",
    ]
    return " ".join(filter(None, facts))


def _auction(data: Data, _: str) -> str:
    def bid(each: Data) -> str:
        cost = "an unknown cost" if each["cost_usd"] is None else f"${each['cost_usd']:.3g}"
        out = f", {each['passed_over']}" if each["passed_over"] else ""
        return f"{each['agent']} ({each['chance']:.0%} at {cost}{out})"

    return f"the bids were: {', '.join(map(bid, data['bids']))}."


def _awarded(data: Data, actor: str) -> str:
    decider = who(data["awarded_by"] or data.get("decided_by") or actor)
    return f"{decider} awarded it to {data['holder']}. {data['note']}".strip()


def _started(data: Data, _: str) -> str:
    what = {"review": "a review", "merge": "a merge", "recheck": "a recheck", "check": "the check of its work"}.get(
        data["kind"], f"attempt {data['attempt']}"
    )
    host = f" on {data['runner']}" if data["runner"] else ""
    return f"{who(data['agent'])} started {what}{host} (run {data['id']}), under charter {data['charter']}."


def _prompted(data: Data, _: str) -> str:
    parts = ["the tender", "the charter", "its situation"]
    for name, label in (("memories", "the memories"), ("mail", "the mail"), ("runs", "what came of run")):
        parts += [f"{label} {', '.join(data[name])}"] if data[name] else []
    return f"{data['agent']} was told {', '.join(parts[:-1])} and {parts[-1]}."


def _ruled(data: Data, _: str) -> str:
    ruling = Ruling.model_validate(data)
    if ruling.gate == "tool":
        call = f"{data['agent']} tried {ruling.about}" + (f" `{_short(ruling.excerpt, 500)}`" if ruling.excerpt else "")
        fate = f"waited for the operator as {data['approval']}" if data["approval"] else "did not run"
        return f"{call}. It was {ruling.verdict} and {fate}, since {ruling.reason}."
    if not ruling.passes:
        return f"the {ruling.gate} gate found the {ruling.about} {ruling.verdict}: {ruling.reason}."
    noted = "; ".join(each.why for each in ruling.findings if each.rule == "secret")
    return f"the {ruling.gate} gate passed the {ruling.about}{_since(noted)}"


def _settled(data: Data, _: str) -> str:
    if data["state"] in ("approved", "denied"):
        return f"{who(data['by'])} {data['state']} {data['id']}{_since(data['reason'])}"
    return (
        f"{data['id']} {'expired unanswered' if data['state'] == 'expired' else 'was withdrawn'}, so it was not done."
    )


def _ended(data: Data, _: str) -> str:
    made = data["commit"] and data["kind"] in ("work", "check")
    shown = (data.get("proof") or {}).get("summary", "")
    is_told_next = data["verdict"] in ("refused", "blocked") or (
        data["kind"] == "recheck" and data["verdict"] == "reviewed"
    )
    is_told_next |= data["verdict"] == "passed" and "\n" not in data["reason"]
    facts: list[Any] = [
        made and f"{data['agent']}'s work became commit {data['commit'][:12]} on {data['branch']}.",
        data["files"] and f"{data['agent']} made {_short(', '.join(each['path'] for each in data['files']))}.",
        data["checked"] is not None
        and f"The hall ran the check on a fresh copy, and it {'passed' if data['checked'] else 'failed'}.",
        shown,
        f"The run {_VERDICTS.get(data['verdict'], 'was ' + data['verdict'])}"
        + _since("" if is_told_next else data["reason"].removeprefix(shown)),
        data.get("is_excused") and "It counts in no record, since the check may be broken.",
        data["denials"] and f"Its allowed tools lacked {_short(', '.join(each['tool'] for each in data['denials']))}.",
        data["cost_usd"] and f"It cost {exact_dollars(data['cost_usd'])}.",
    ]
    return " ".join(filter(None, facts))


def _learned(data: Data, _: str) -> str:
    added = ", ".join(
        f"{each['id']} (a {each['kind']}{'' if each['is_new'] else ', known before'})" for each in data["added"]
    )
    facts = [
        added and f"{data['agent']} learned {added}.",
        data["withdrawn"] and f"Withdrawn, unless another run has said the same: {', '.join(data['withdrawn'])}.",
    ]
    return " ".join(filter(None, facts))


def _closed(data: Data, actor: str) -> str:
    how = (
        ""
        if data["run"]
        else f" With no run of its own on record, it was closed by {who(actor)}: {_short(data['evidence'])}."
    )
    return f"{data['tender']} closed as {who(data['holder'])}'s work.{how}"


def _decided(data: Data, _: str) -> str:
    facts = [f"{who(data['decision_maker'])} recorded the decision {data['id']}{_since(data['scenario'])}"]
    facts += [
        f"{label}{_since(data[name])}" for name, label in (("reasoning", "Why"), ("outcome", "Outcome")) if data[name]
    ]
    facts += [f"Dissent{_since(str(data['metadata']['dissent']))}"] if "dissent" in data["metadata"] else []
    return " ".join(facts)


def _convened(data: Data, _: str) -> str:
    topic = f' on "{_short(data["topic"], 200)}"' if data["topic"] else ""
    return f"{who(data['by'])} convened {data['id']} ({data['format']}){topic}, with {', '.join(data['members'])}."


def _concluded(data: Data, _: str) -> str:
    spoken = (
        f"{data['id']} concluded through {', '.join(data['models'])}, at a cost of {exact_dollars(data['cost_usd'])}"
    )
    return spoken + _since(data["summary"])


_TELLERS: dict[str, Callable[[Data, str], str]] = {
    "tender.minted": _minted,
    "tender.bid": lambda d, _: f"{d['agent']} offered to do it for at most ${d['price_usd']:g}{_since(d['plan'])}",
    "market.awarded": _auction,
    "tender.awarded": _awarded,
    "tender.claimed": lambda d, _: f"{d['holder']} claimed it.",
    "tender.amended": lambda d, by: (
        f"{who(by)} set {', '.join(f'{key} to {d[key]}' for key in _AMENDABLE if key in d)}."
    ),
    "tender.approved": lambda _, by: f"{who(by)} approved its spending.",
    "tender.reopened": lambda d, by: (
        f"{who(by)} dispatched it{_since(''.join(d['guidance'][-1:]))}" if "auto" in d else ""
    ),
    "run.started": _started,
    "run.prompted": _prompted,
    "gate.ruled": _ruled,
    "approval.asked": lambda d, _: (
        "" if d["n"] else f"{d['agent']}'s {d['about']} waited for the operator as {d['id']}."
    ),
    "approval.settled": _settled,
    "run.ended": _ended,
    "run.counted": lambda d, _: f"The check has told a later attempt from the base, so run {d['id']} counts after all.",
    "run.rechecked": lambda d, _: (
        f"The hall judged {d['agent']}'s attempt {d['attempt']} again. It was {d['was']}, and is {d['verdict']}"
        f" now: {_short(d['reason'], 2_000)}."
    ),
    "tender.refused": lambda d, _: f"{d['agent']} refused{_since(d['reason'])}",
    "tender.overridden": lambda d, by: f"{who(by)} overrode that{_since(d['reason'])}",
    "tender.cleared": lambda _, by: f"{who(by)} let it through the input gate.",
    "tender.blocked": lambda d, _: (
        "It waited for the operator" + _since("" if d["waiting"] in ("override", "clearance") else d["note"])
    ),
    "review.escalated": lambda d, _: f"Its review went to the operator{_since(d['reason'])}",
    "run.reviewed": lambda d, _: f"{_short(d['reason'], 500)}.",
    "tender.released": lambda d, _: "It went back on the market" + _since("" if d["run"] else d["note"]),
    "tender.closed": _closed,
    "tender.failed": lambda d, _: f"{d['tender']} failed{_since(d['note'])}",
    "tender.cancelled": lambda d, by: f"{who(by)} cancelled it{_since(d['note'])}",
    "tender.revived": lambda d, _: f"It was opened again{_since(d['note'])}",
    "tender.merged": lambda d, _: f"Its work was merged into {d['branch']} at {d['commit'][:12]}.",
    "schedule.started": lambda d, _: f"The schedule {d['schedule']} set it going.",
    "ledger.credited": lambda d, _: (
        f"{d['agent']} {'earned' if d['amount'] >= 0 else 'lost'} {abs(d['amount']):g} {d['kind']} credit."
    ),
    "memory.learned": _learned,
    "observer.noticed": lambda d, _: f"the observer saw {d['pattern']} in {d['agent']}: {d['evidence']}.",
    "decision.recorded": _decided,
    "council.convened": _convened,
    "council.concluded": _concluded,
    "council.stopped": lambda d, _: (
        f"{d['id']} {'failed' if d['state'] == 'failed' else 'was stopped'}{_since(d['error'])}"
    ),
    "council.resumed": lambda d, by: f"{who(by)} resumed {d['id']}.",
    "council.handed_back": lambda d, _: f"Its team handed over the work of {', '.join(d['parts'])}.",
    "council.tendered": lambda d, _: (
        f"{d['tender']} came from finding {d['n']} of {d['id']}: {', '.join(d['frames'])} saw it, and the gate"
        f" graded it {d['grade']}."
    ),
    "council.judged": lambda d, by: f"{who(by)} recorded its outcome as {d['result'] or 'open'}{_since(d['notes'])}",
}
