"""Pure functions that put one event of a story into plain words."""

from collections import Counter
from typing import Any

from tenderhall_base.money import dollars, exact_dollars
from tenderhall_base.stores.mongo import Doc
from tenderhall_base.text import headline
from tenderhall_base.wire.common import OPERATOR
from tenderhall_base.wire.events import payloads
from tenderhall_base.wire.events.payloads import GateRuled, Payload
from tenderhall_base.wire.market import Bid
from tenderhall_base.wire.waiting_reasons import WAITS
from tenderhall_provenance import traces, why_wording
from tenderhall_provenance.hash_chain import Journal
from tenderhall_provenance.nodes import Ref

_VERDICTS = {
    "passed": "passed",
    "review": "was handed in for review",
    "reviewed": "ended",
    "check_failed": "failed",
    "no_change": "changed nothing",
    "tampered": "tampered with its check",
    "timeout": "ran out of time",
    "over_limit": "ran out of its budget",
    "error": "met an error",
    "conflict": "met a conflict",
    "crashed": "crashed",
    "merged": "succeeded",
    "handed_on": "handed the work on",
}
_AMENDABLE = ["priority", "deadline", "policy", "budget_usd", "budget_tokens", "after"]
_AMENDABLE += ["repo", "base", "check", "proof", "protect"]
_USES_NAMED = 10


def who(name: str) -> str:
    return f"the {name or OPERATOR}" if name in ("", OPERATOR, "hall") else name


def _short(text: str, limit: int = 300) -> str:
    return _as_typed(text, limit).rstrip(".")


def _as_typed(text: str, limit: int = 300) -> str:
    return headline(" ".join(text.split()), limit)


def _since(text: str) -> str:
    return f": {_short(text)}." if text.strip() else "."


def _minted(data: payloads.TenderMinted) -> str:
    poster = "Someone" if data.is_imported and not data.created_by else who(data.created_by)
    facts: list[Any] = [
        f'{poster} posted {data.tender}, "{_short(data.title, 200)}",',
        f"in the lane {data.lane}.",
        data.issue and f"It comes from {data.issue.url}, by {data.issue.author}.",
        data.ancestors and f"It is part of {data.ancestors[-1]}.",
        data.after and f"It comes after {', '.join(data.after)}.",
        data.repo and f"Its repository is {data.repo}.",
        data.check and f"Its check is `{_as_typed(data.check)}`.",
    ]
    return " ".join(filter(None, facts))


def _auction(data: payloads.TenderAuctioned) -> str:
    def bid(each: Bid) -> str:
        cost = "an unknown cost" if each.cost_usd is None else dollars(each.cost_usd)
        out = f", {each.passed_over}" if each.passed_over else ""
        return f"{each.agent} ({each.chance:.0%} at {cost}{out})"

    return f"the bids were: {', '.join(map(bid, data.bids))}."


def _started(data: payloads.RunStarted) -> str:
    kinds = {"review": "a review", "merge": "a merge", "recheck": "a recheck", "check": "the check of its work"}
    what = (kinds | {"attach": "to ready its workspace"}).get(data.kind, f"attempt {data.attempt}")
    what = "the second proof of a guest's work" if data.proves else what
    host = f" on {data.runner}" if data.runner else ""
    return f"{who(data.agent)} started {what}{host} (run {data.id}), under charter {data.charter}."


def _prompted(data: payloads.RunPrompted) -> str:
    """It names only what the event shows. A remote agent, for one, is not told the charter."""
    sources = {"the memories": data.memories, "the mail": data.mail, "what came of run": data.runs}
    parts = [f"{label} {', '.join(names)}" for label, names in sources.items() if names]
    return f"{data.agent} was told {' and '.join(['the tender', *parts])}."


def _ruled(ruling: payloads.GateRuled) -> str:
    if ruling.gate == "tool":
        call = f"{ruling.agent} tried {ruling.about}" + (
            f" `{_as_typed(ruling.excerpt, 500)}`" if ruling.excerpt else ""
        )
        fate = f"waited for the operator as {ruling.approval}" if ruling.approval else "did not run"
        return f"{call}. It was {ruling.verdict} and {fate}, since {ruling.reason}."
    if not ruling.passes:
        return f"the {ruling.gate} gate found the {ruling.about} {ruling.verdict}: {ruling.reason}."
    noted = "; ".join(each.why for each in ruling.findings if each.rule == "secret")
    return f"the {ruling.gate} gate passed the {ruling.about}{_since(noted)}"


def _settled(data: payloads.ApprovalChanged) -> str:
    if data.state in ("approved", "denied"):
        return f"{who(data.by)} {data.state} {data.id}{_since(data.reason)}"
    return f"{data.id} {'expired unanswered' if data.state == 'expired' else 'was withdrawn'}, so it was not done."


def _ended(data: payloads.RunEnded) -> str:
    made = data.commit and data.kind in ("work", "check")
    shown = data.proof.summary if data.proof else ""
    is_told_next = data.verdict in ("refused", "blocked") or (data.kind == "recheck" and data.verdict == "reviewed")
    is_told_next |= data.verdict == "passed" and "\n" not in data.reason
    checker = f"The guest {data.runner}" if data.is_on_a_guest else "The hall"
    facts: list[Any] = [
        data.remote and data.remote.id and f"The remote agent at {data.remote.url} had it as task {data.remote.id}.",
        made and f"{data.agent}'s work became commit {data.commit[:12]} on {data.branch}.",
        data.files and f"{data.agent} made {_short(', '.join(each.path for each in data.files))}.",
        data.checked is not None
        and f"{checker} ran the check on a fresh copy, and it {'passed' if data.checked else 'failed'}.",
        shown,
        f"The run {_VERDICTS.get(str(data.verdict), f'was {data.verdict}')}"
        + _since("" if is_told_next else data.reason.removeprefix(shown)),
        data.is_excused and "It counts in no record, since the check or the sandbox may be at fault.",
        data.denials and f"It was denied the use of {_short(', '.join(each.tool for each in data.denials))}.",
        data.cost_usd and f"It cost {exact_dollars(data.cost_usd)}.",
    ]
    return " ".join(filter(None, facts))


def _learned(data: payloads.MemoryLearned) -> str:
    added = ", ".join(f"{each.id} (a {each.kind}{'' if each.is_new else ', known before'})" for each in data.added)
    facts: list[Any] = [
        added and f"{data.agent} learned {added}.",
        data.withdrawn and f"Withdrawn, unless another run has said the same: {', '.join(data.withdrawn)}.",
    ]
    return " ".join(filter(None, facts))


def _decided(data: payloads.DecisionMade) -> str:
    facts = [f"{who(data.decision_maker)} recorded the decision {data.id}{_since(data.scenario)}"]
    facts += [label + _since(text) for label, text in (("Why", data.reasoning), ("Outcome", data.outcome)) if text]
    if "dissent" in data.metadata:
        facts.append(f"Dissent{_since(str(data.metadata['dissent']))}")
    return " ".join(facts)


def told(data: payloads.Payload | None, actor: str) -> str:
    """Returns the event in words, or "" if it adds nothing to the story."""
    text = _told(data, who(actor))
    return text[:1].upper() + text[1:] if text.startswith("the ") else text


def _told(data: payloads.Payload | None, by: str) -> str:
    match data:
        case payloads.TenderMinted():
            return _minted(data)
        case payloads.TenderMoved():
            return _moved(data, by)
        case payloads.TenderBid():
            return f"{data.agent} offered to do it for at most ${data.price_usd:g}{_since(data.plan)}"
        case payloads.TenderAuctioned():
            return _auction(data)
        case payloads.TenderAmended(type="tender.amended"):
            changed = {key: "none" if value is None else value for key, value in data.as_stored().items()}
            return f"{by} set {', '.join(f'{key} to {changed[key]}' for key in _AMENDABLE if key in changed)}."
        case payloads.TenderAmended():
            return f"{by} approved its spending."
        case payloads.TenderHeld():
            return {
                "tender.refused": f"{data.agent} refused{_since(data.reason)}",
                "tender.overridden": f"{by} overrode that{_since(data.reason)}",
                "tender.cleared": f"{by} let it through the input gate.",
                "review.escalated": f"Its review went to the operator{_since(data.reason)}",
            }[data.type]
        case payloads.ForgeChanged():
            return _of_the_forge(data, by)
        case payloads.PlanEdited():
            return f"{by} {'dropped' if data.is_dropped else 'changed'} step {data.number} of its plan."
        case payloads.TenderMerged():
            return f"Its work was merged into {data.branch} at {data.commit[:12]}."
        case payloads.RunStarted():
            return _started(data)
        case payloads.RunPrompted():
            return _prompted(data)
        case payloads.RunEnded():
            return _ended(data)
        case payloads.RunRejudged() if data.guest:
            judge = f"The hall's own runner {data.proven_by}" if data.proven_by else f"The guest {data.guest}"
            found = f"{judge} judged {data.agent}'s attempt {data.attempt} as {data.verdict}"
            return f"{found}, where the guest {data.guest} had said {data.was}: {_short(data.reason, 2_000)}."
        case payloads.RunRejudged():
            return {
                "run.reviewed": f"{_short(data.reason, 500)}.",
                "run.counted": f"The check has told a later attempt from the base, so run {data.id} counts after all.",
                "run.rechecked": f"The hall judged {data.agent}'s attempt {data.attempt} again. It was {data.was}, and"
                f" is {data.verdict} now: {_short(data.reason, 2_000)}.",
            }[data.type]
        case payloads.GateRuled():
            return _ruled(data)
        case payloads.ApprovalChanged(type="approval.settled"):
            return _settled(data)
        case payloads.ApprovalChanged() if not data.n:
            return f"{data.agent}'s {data.about} waited for the operator as {data.id}."
        case payloads.ScheduleChanged(type="schedule.started"):
            return f"The schedule {data.schedule} set it going."
        case payloads.CreditPaid():
            return f"{data.agent} {'earned' if data.amount >= 0 else 'lost'} {abs(data.amount):g} {data.kind} credit."
        case payloads.MemoryLearned():
            return _learned(data)
        case payloads.TenderDirected():
            deeds = {"tender.revised": "asked for a revision", "tender.steered": "told its agent"}
            return f"{by} {deeds.get(data.type, 'took the work over by hand')}{_since(data.text)}"
        case payloads.PatternNoticed():
            return f"the observer saw {data.pattern} in {data.agent}: {data.evidence}."
        case payloads.DecisionMade():
            return _decided(data)
        case payloads.CouncilChanged():
            return _of_council(data, by)
        case payloads.CouncilTendered():
            origin = f"{data.tender} came from finding {data.n} of {data.id}"
            return f"{origin}: {', '.join(data.frames)} saw it, and the gate graded it {data.grade}."
    return ""


def _moved(data: payloads.TenderMoved, by: str) -> str:
    decider = who(name) if (name := data.awarded_by or data.decided_by) else by
    how = "" if data.run else f" With no run of its own on record, it was closed by {by}: {_short(data.evidence)}."
    return {
        "tender.awarded": f"{decider} awarded it to {data.holder}. {data.note}".strip(),
        "tender.claimed": f"{data.holder} claimed it.",
        "tender.reopened": f"{by} dispatched it{_since(''.join(data.guidance[-1:]))}" if data.auto else "",
        "tender.blocked": "It waited for the operator" + _since("" if WAITS[data.waiting].is_doubt else data.note),
        "tender.released": "It went back on the market" + _since("" if data.run else data.note),
        "tender.closed": f"{data.tender} closed as {who(data.holder)}'s work.{how}",
        "tender.failed": f"{data.tender} failed{_since(data.note)}",
        "tender.cancelled": f"{by} cancelled it{_since(data.note)}",
        "tender.planned": f"{by} approved its plan.",
        "tender.revived": f"It was opened again{_since(data.note)}",
    }.get(data.type, "")


def _of_the_forge(data: payloads.ForgeChanged, by: str) -> str:
    if data.type == "tender.issue":
        return f"Its issue is {data.state}: {data.url}"
    if data.problem:
        return f"Its pull request stopped{_since(data.problem)}"
    if data.pushed:
        return f"The work of run {data.pushed} was pushed to {data.url}"
    if data.state == "queued":
        return f"{by} asked for a pull request."
    return "" if data.state == "open" else f"Its pull request was {data.state}. {data.url}".strip()


def _of_council(data: payloads.CouncilChanged, by: str) -> str:
    topic = f' on "{_short(data.topic, 200)}"' if data.topic else ""
    members, models, cost = ", ".join(data.members), ", ".join(data.models), exact_dollars(data.cost_usd)
    return {
        "council.convened": f"{who(data.by)} convened {data.id} ({data.format}){topic}, with {members}.",
        "council.concluded": f"{data.id} concluded through {models}, at a cost of {cost}{_since(data.summary)}",
        "council.stopped": f"{data.id} {'failed' if data.state == 'failed' else 'was stopped'}{_since(data.error)}",
        "council.resumed": f"{by} resumed {data.id}.",
        "council.handed_back": f"Its team handed over the work of {', '.join(data.parts)}.",
        "council.judged": f"{by} recorded its outcome as {data.result or 'open'}{_since(data.notes)}",
    }[data.type]


def calls(calls: list[GateRuled]) -> str:
    tools = Counter(call.about for call in calls)
    listed = ", ".join(tool if count == 1 else f"{tool} {count} times" for tool, count in tools.items())
    return f"{calls[0].agent} called {listed}; the tool gate had no objection."


async def summary(journal: Journal, doc: Doc, said: list[Payload]) -> str:
    ref, tender = Ref.of(doc["_id"]), doc.get("tender")
    started = next((each for each in said if isinstance(each, payloads.RunStarted) and each.id == doc.get("run")), None)
    origin = f"{why_wording.who(started.agent)}'s run {started.id} on {tender}" if started else tender
    match ref.kind:
        case "tender":
            moves = [each for each in said if isinstance(each, payloads.TenderMinted | payloads.TenderMoved)]
            status = next((each.status for each in reversed(moves) if each.tender == ref.name), "only mentioned")
            return f"{ref.name} is {'in review' if status == 'review' else status}."
        case "commit" if started and started.kind in ("check", "external"):
            return f"Commit {ref.name[:12]} was handed in by {started.agent} for {tender}."
        case "commit" if origin:
            return f"Commit {ref.name[:12]} was made by {origin}."
        case "commit":
            return f"Commit {ref.name[:12]} was not made by a run of this hall, but one started from it or checked it."
        case "council":
            return f"{ref.name} is a session of the council."
        case "memory":
            source = f"was learned from {origin}" if origin else "came from no tender"
            return f"{ref.name} {source}. {await _uses(journal, ref)}"
    trace = await traces.trace(journal.db, doc["id"], 1)
    causes = [path.hops[0].from_scenario for path in trace.chain if hasattr(path, "hops")]
    return f"{ref.id}: {doc['label']}" + (f"\nIts recorded causes: {'; '.join(causes)}" if causes else "")


async def _uses(journal: Journal, memory: Ref) -> str:
    in_prompts = {"links.to": memory.key, "type": "prompt"}
    newest = await journal.db["nodes"].find(in_prompts, [("seq", -1)], _USES_NAMED, only=["tender"])
    tenders = ", ".join(dict.fromkeys(doc["tender"] for doc in newest))
    count = await journal.db["nodes"].count(in_prompts)
    return f"It was in {count} prompt(s), lately for {tenders}." if newest else "It has been in no prompt."
