"""Chat commands that give an agent a task, show the hall's state, answer needs, and search."""

import re
from collections.abc import Callable
from functools import partial

from tenderhall.chat import reply_text
from tenderhall.chat.commands.call import Call
from tenderhall_base.errors import Conflict, Invalid
from tenderhall_base.money import dollars
from tenderhall_base.text import headline, timestamp
from tenderhall_base.wire.agents.roster import Agent
from tenderhall_base.wire.merges import MAX_NAMED
from tenderhall_base.wire.operations.status import Need
from tenderhall_base.wire.tenders import Status, Tender, title_and_body

_NEEDS_IN_FULL, _MOST_LISTED = 5, 25
_SOURCES = 5
_ALL, _RESOLVE = (re.compile(rf"[-\u2013\u2014]*{word}") for word in ("all", "resolve"))
_TENDER = re.compile(r"(?:tender\W?)?(\d+)")


def give(call: Call, agent: Agent, task: str) -> None:
    """Mints a tender with one attempt, as a dispatch does, so that nothing is paid for twice unasked."""
    if not task:
        raise Invalid(f"the task is missing; write it as `{agent.name}: what to do`")
    if not agent.enabled:
        raise Conflict(f"{agent.name} cannot work: {agent.problem or 'it is switched off'}")
    title, body = title_and_body(task)
    tender = call.hall.client.mint(title, body=body, agent=agent.name, auto=True, attempts=1)
    call.follow(tender.id)
    if tender.status not in (Status.BLOCKED, Status.FAILED):  # otherwise a notification says why
        limit = f", who may spend {dollars(agent.max_cost_usd)} on it" if agent.max_cost_usd else ""
        delay = f" It is {tender.note}." if tender.waiting and tender.status == Status.MINTED else ""
        call.say(f"{tender.id} goes to {agent.name}{limit}.{delay} `!cancel {tender.id}` stops it.")


def status(call: Call) -> None:
    call.words(0, 0)
    client = call.hall.client
    roster, today, waiting = client.roster(), client.market().today[0], len(call.hall.needs())
    offered = [each for each in roster.agents if each.runner]
    agents = [each.name if each.state == "ready" else f"{each.name} ({each.state})" for each in offered]
    running, queued = (client.tenders(status=each, limit=10) for each in (Status.AWARDED, Status.MINTED))
    limit = "" if today.limit_usd is None else f" of {dollars(today.limit_usd)}"
    lines = [
        "**The hall is paused.** `!resume` starts it again." if roster.paused else "",
        f"**Agents**: {', '.join(agents) or ('none' if roster.runners else 'none, since no runner is present')}",
        f"**Spent today**: {dollars(today.spent_usd)}{limit}",
        f"**Waiting for you**: {f'{waiting}; see `!needs`' if waiting else 'nothing'}",
    ]
    for label, found in (("At work", running), ("Not started", queued)):
        rows = (f"{each.id} ({each.holder or each.note or 'open'}): {headline(each.title)}" for each in found.tenders)
        if found.tenders:
            lines += [f"**{label}**:", reply_text.bullets(rows, has_more=bool(found.next))]
    call.say("\n".join(filter(None, lines)))


def needs(call: Call) -> None:
    call.words(0, 0)
    waiting = call.hall.needs()
    call.replies += [reply_text.of_need(need, call.place, call.hall) for need in waiting[:_NEEDS_IN_FULL]]
    if others := waiting[_NEEDS_IN_FULL:]:
        seen = [reply_text.as_seen_from(call.place, need, call.hall) for need in others[:_MOST_LISTED]]
        lines = [reply_text.heading_of(need) for need in seen]
        if len(others) > _MOST_LISTED:
            lines.append(f"and {len(others) - _MOST_LISTED} more")
        call.say(f"These wait too, and `!show ID` opens one:\n{reply_text.bullets(lines)}")
    if not waiting:
        call.say("Nothing waits for you.")


def show(call: Call) -> None:
    name, _ = call.id_and_text()
    hall = call.hall
    if name.startswith("COUNCIL"):
        call.say(reply_text.of_session(hall.council.session(name), is_withheld=hall.is_withheld(name, call.place)))
    elif need := next((need for need in hall.needs() if need.id == name and need.kind != "ready"), None):
        call.replies.append(reply_text.of_need(need, call.place, hall))
    elif name.startswith("ASK"):
        raise Conflict(f"{name} does not wait for you")
    else:
        call.say(reply_text.of_tender(hall.client.tender(name), with_work=True))


def _need_to_decide(call: Call) -> tuple[Need, str]:
    """Returns the need and the operator's reason. A button answers only the need that it was shown with."""
    waiting = call.hall.needs()
    if mark := call.message.need:
        if need := next((need for need in waiting if reply_text.button_for(need) == mark), None):
            return need, ""
        raise Conflict("that button is out of date, since its matter is settled or has changed; see `!needs`")
    name, reason = call.id_and_text()
    need = next((need for need in waiting if need.id == name), None)
    if need is None:
        raise Conflict(f"{name} does not wait for you, and may be decided already; `!needs` lists what does")
    if need.kind not in reply_text.DECIDABLE:
        raise Conflict(f"{name} needs {reply_text.next_command(need)}")
    if name in need.versions:
        _seen(call, name)
    return need, reason


def _as_written(call: Call, tender: Tender) -> str:
    """Returns the tender's version, unless it is newer than the message, whose writer cannot have seen it then."""
    if max(tender.moved, tender.amended) > timestamp(call.message.sent):
        raise Conflict(f"{tender.id} has changed since you wrote that; `!show {tender.id}` shows it as it is now")
    return tender.version


def _seen(call: Call, name: str) -> str:
    return _as_written(call, call.hall.client.tender(name))


def _if_seen(call: Call, name: str, act: Callable[..., Tender]) -> Tender:
    """Acts on the version that the writer has seen.

    A later one may come from this very message, if chat was killed then. So the hall is asked with a version that
    nothing has: it repeats its first answer if it knows the message's key, and otherwise it refuses.
    """
    try:
        seen = _seen(call, name)
    except Conflict as changed:
        try:
            return act(name, seen="out-of-date")
        except Conflict:
            raise changed from None
    return act(name, seen=seen)


def decide(call: Call) -> None:
    (need, reason), client, is_yes = _need_to_decide(call), call.hall.client, call.name == "approve"
    if need.kind == "approval":
        call.say(f"{need.id} is {client.answer(need.id, approve=is_yes, reason=reason).state}.")
    else:
        _report(call, client.decide(need, is_yes=is_yes, reason=reason), "is approved" if is_yes else "is rejected")


def retry(call: Call) -> None:
    name, note = call.id_and_text("TENDER")
    _report(call, _if_seen(call, name, partial(call.hall.client.dispatch, note=note)), "is dispatched")


def revise(call: Call) -> None:
    name, text = _tender_and_text(call)
    _report(call, _if_seen(call, name, partial(call.hall.client.revise, text=text)), "is being revised")


def steer(call: Call) -> None:
    _report(call, call.hall.client.steer(*_tender_and_text(call)), "is steered")


def merge(call: Call) -> None:
    """The request names no versions. Queueing changes them, and after a crash the same request must be repeated."""
    words, client = call.words(1, MAX_NAMED), call.hall.client
    named = [word.strip("`.") for word in words if not _RESOLVE.fullmatch(word.strip("`."))]
    resolve = len(named) < len(words)
    if 1 <= len(named) <= 2 and _ALL.fullmatch(named[0]):
        queued = client.merge_all(project="".join(named[1:]), resolve=resolve)
    elif named and all(map(_TENDER.fullmatch, named)):
        names = list(dict.fromkeys(_TENDER.sub(r"TENDER-\1", word) for word in named))
        for name in names:
            _seen(call, name)
        queued = client.merge_many(names, resolve=resolve)
    else:
        raise call.misuse()
    for each in queued:
        call.follow(each.id, told=reply_text.attempts_of(client.tender(each.id)))
    listed = ", ".join(each.id for each in queued)
    call.say(f"In the merge queue: {listed}. Each result will come here." if queued else "No work waits to be merged.")


def override(call: Call) -> None:
    name, text = _tender_and_text(call)
    _report(call, _if_seen(call, name, partial(call.hall.client.override, reason=text)), "is let through")


def _tender_and_text(call: Call) -> tuple[str, str]:
    name, text = call.id_and_text("TENDER")
    if not text:
        raise call.misuse()
    return name, text


def cancel(call: Call) -> None:
    name, reason = call.id_and_text()
    if name.startswith("COUNCIL"):
        call.say(f"{call.hall.council.act(name, 'cancel').id} is cancelled.")
        call.finish(name)
    else:
        # Work that is under way must always be stoppable. Only finished work can be thrown away unseen.
        tender = call.hall.client.tender(name)
        seen = _as_written(call, tender) if tender.status in (Status.REVIEW, Status.CLOSED) else ""
        _report(call, call.hall.client.cancel(name, reason, seen=seen), "is cancelled")


def _report(call: Call, tender: Tender, if_it_goes_on: str) -> None:
    if tender.status in reply_text.FINAL:
        call.say(reply_text.of_tender(tender, with_work=False))
        call.finish(tender.id)
    else:
        call.say(f"{tender.id} {if_it_goes_on}, and goes on. Its result will come here.")
        call.follow(tender.id)


def pause(call: Call) -> None:
    call.words(0, 0)
    stopped = call.hall.client.pause().stopped
    call.say(f"The hall is paused. It stopped {', '.join(stopped)}." if stopped else "The hall is paused.")


def resume(call: Call) -> None:
    done = call.hall.client.resume("".join(call.words(0, 1)))
    names = (["the hall"] if done.was_paused else []) + done.agents + done.accounts
    call.say(f"Resumed: {', '.join(names)}." if names else "Nothing was paused or parked.")


def search(call: Call) -> None:
    found = call.hall.search(call.text(), _SOURCES)
    sources = (
        f"[{n}] `{each.path}`: {headline(' '.join(each.snippet.split()), 200)}"
        for n, each in enumerate(found.sources, 1)
    )
    problem = "" if found.problem in found.answer else f"Note: {found.problem}."
    call.say(reply_text.paragraphs(found.answer, reply_text.bullets(sources), problem))
