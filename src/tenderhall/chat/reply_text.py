"""Chat's Markdown for tenders, sessions and needs."""

import hashlib
import re
from collections.abc import Iterable

from tenderhall.chat.clients import Clients
from tenderhall.chat.journal import Reply
from tenderhall.chat.message_split import closed
from tenderhall_base.money import dollars
from tenderhall_base.text import clip, headline, visible
from tenderhall_base.wire.council import CouncilSession, Seat, Turn
from tenderhall_base.wire.operations.status import Need
from tenderhall_base.wire.tenders import Status, Tender
from tenderhall_base.wire.waiting_reasons import Action

DECIDABLE = ("approval", "permission", "review")
FINAL = (Status.CLOSED, Status.FAILED, Status.CANCELLED)

_WITHHELD = "(local-only, so it stays on the hall's machine)"
_LONGEST_QUOTE = 6_000
_ROLES = {"member": "", "red": " (Red Team)", "examiner": " (examiner)", "chair": " (chair)"}
_COMMANDS: dict[Action | None, str] = {
    "accept": "!approve {}",
    "approve": "!approve {}",
    "reject": "!reject {}: why",
    "override": "!override {}: why",
    "dispatch": "!retry {}: your answer or advice",
    "cancel": "!cancel {}",
    "revise": "!revise {}: what to change",
    "merge": "!merge {}",
    "hand_back": "tenderhall tender attach {} --done",
}


def paragraphs(*texts: str) -> str:
    return "\n\n".join(closed(text.strip()) for text in texts if text.strip())


def bullets(lines: Iterable[str], *, has_more: bool = False) -> str:
    return "\n".join(f"- {line}" for line in ([*lines, "and more"] if has_more else lines))


def _fenced(text: str) -> str:
    """Wraps text in a code block. Discord has no longer fence, so backticks that would end it are broken up."""
    return "```\n" + re.sub(r"`(?=``)", "`\u200b", text) + "\n```" if text.strip() else ""


def _quoted(text: str, whole: str) -> str:
    """Clips long text, and then names `whole`, the command that prints all of it."""
    return paragraphs(clip(text, _LONGEST_QUOTE), f"All of it: `{whole}`" if len(text) > _LONGEST_QUOTE else "")


def attempts_of(tender: Tender) -> int:
    return sum(run.is_attempt and run.state == "ended" for run in tender.runs)


def _work_of(tender: Tender) -> str:
    run = tender.last_attempt
    report = _quoted((run.report if run else "") or tender.evidence, f"tenderhall tender show {tender.id}")
    if run is None:
        return report
    files = ", ".join(file.path for file in run.files[:10]) + (", ..." if len(run.files) > 10 else "")
    return paragraphs(
        report,
        _fenced(clip(tender.plan.outline(), _LONGEST_QUOTE)) if tender.plan else "",
        _fenced(clip(run.diff_summary, 1_000)),
        run.branch and f"The work is on the branch `{run.branch}`.",
        files and f"It made {files}. To fetch: `tenderhall tender files {tender.id} FOLDER`",
    )


def _commands(tender_id: str, actions: Iterable[Action | None]) -> str:
    return " or ".join(f"`{_COMMANDS[each].format(tender_id)}`" for each in actions if each in _COMMANDS)


def _next_for(tender: Tender) -> str:
    if not tender.settled:
        return ""
    if tender.status != Status.CLOSED:
        return _commands(tender.id, tender.actions)
    if not (tender.landing and "merge" in tender.actions):
        return ""
    if tender.landing.awaits_payment:
        return f"`!merge {tender.id} --resolve`. {tender.landing.price}"
    return _commands(tender.id, ["merge"])


def of_tender(tender: Tender, *, with_work: bool) -> str:
    state = f"is in {tender.status}" if tender.status == Status.REVIEW else f"is {tender.status}"
    if tender.status == Status.CLOSED and tender.landing and tender.landing.state == "landed":
        state = "has landed"
    facts = [tender.holder or tender.agent, tender.cost_usd and dollars(tender.cost_usd)]
    known = ", ".join(str(fact) for fact in facts if fact)
    commands = _next_for(tender)
    return paragraphs(
        f"**{tender.id} {state}**{known and f' ({known})'}: {headline(tender.title, 200)}",
        clip(tender.note, 1_000),
        clip(tender.landing.standing, 1_000) if tender.landing else "",
        clip(tender.pull_request.standing, 1_000) if tender.pull_request else "",
        tender.merged and f"Its work was merged at {tender.merged[:12]}.",
        _work_of(tender) if with_work else "",
        commands and f"Next: {commands}",
    )


def mark_of(key: str) -> str:
    """Returns a digest of a need's key that is short enough for a button."""
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def button_for(need: Need) -> str:
    """A button stands for the very versions that it was shown with."""
    return mark_of(" ".join([need.key, *need.versions.values()]))


def as_seen_from(place: str, need: Need, hall: Clients) -> Need:
    is_withheld = need.kind == "check_in" and hall.is_withheld(need.id, place)
    return need.model_copy(update={"title": _WITHHELD}) if is_withheld else need


def heading_of(need: Need) -> str:
    label = {
        "approval": f"{need.id}{need.tender and f', in {need.tender}'}",
        "permission": f"{need.id} needs your approval",
        "review": f"{need.id} needs your review",
        "blocked": f"{need.id} is blocked",
        "conflict": f"{need.id} has a conflict",
        "stuck": f"{need.id} could not land",
        "ready": need.tender and f"{need.id} is ready to land",
        "pull_request": f"The pull request of {need.id} " + ("is stuck" if need.action else "is open"),
        "plan": f"{need.id} has failed",
        "request": need.id,
        "check_in": f"Check-in on {need.id}",
    }.get(need.kind)
    return f"**{label}**: {need.title}" if label else f"**{need.title}**"


def next_command(need: Need) -> str:
    if need.kind in DECIDABLE:
        return f"`!approve {need.id}` or `!reject {need.id}: why`"
    if need.kind in ("blocked", "plan"):
        return _commands(need.id, [need.action, "cancel"])
    if need.kind in ("ready", "stuck", "conflict"):
        return f"`!merge {' '.join(need.tenders or [need.id])}{' --resolve' if need.kind == 'conflict' else ''}`"
    if need.kind in ("forge", "pull_request", "request"):
        return need.url or f"`{need.command}`"
    if need.kind == "check_in":
        return f"`!outcome {need.id} good|bad|mixed: what happened`"
    return "`!resume`" if need.kind == "pause" else f"`!resume {need.id}`"


def of_need(need: Need, place: str, hall: Clients) -> Reply:
    """Describes a need. A call that is too long to show gets no buttons, since nothing may be approved unseen."""
    need, call = as_seen_from(place, need, hall), visible(need.input)
    about = revision = ""
    if need.kind == "review":
        about = _work_of(tender := hall.client.tender(need.id))
        call = visible(tender.plan.in_full()) if tender.plan else call
        if "revise" in tender.actions:
            revision = f" For a small change: {_commands(need.id, ['revise'])}"
    elif need.kind == "permission" and (tender := hall.client.tender(need.id)).waiting == "clearance":
        call = visible("\n\n".join(filter(None, [tender.title, tender.body, tender.item, tender.acceptance])))
    whole = "tenderhall approvals" if need.kind == "approval" else f"tenderhall tender show {need.id}"
    call = clip(call, _LONGEST_QUOTE) if need.kind == "request" else call
    is_cut = len(call) > _LONGEST_QUOTE
    text = paragraphs(
        heading_of(need),
        need.detail,
        about,
        _fenced(clip(call, _LONGEST_QUOTE)),
        f"This is only a part of it. Before you approve, read all of it with `{whole}`." if is_cut else "",
        f"Answer with {next_command(need)}.{revision}",
    )
    return Reply(place=place, text=text, need=button_for(need) if need.kind in DECIDABLE and not is_cut else "")


def of_seats(seats: Iterable[Seat]) -> str:
    return ", ".join(
        ("a model with no persona" if each.name == "auto" else each.name) + _ROLES[each.role] for each in seats
    )


def _is_summed_up(session: CouncilSession) -> bool:
    return any(seat.role == "chair" or seat.cast == "frame" for seat in session.seats) and session.format != "ask"


def of_turn(session: CouncilSession, turn: Turn) -> str:
    """Describes a turn. It omits the chair's, which the result repeats, and a trip's, whose claims may yet be cut."""
    seat = next((each for each in session.seats if each.name == turn.speaker), None)
    is_in_result = _is_summed_up(session) and (not seat or seat.role == "chair" or seat.cast == "frame")
    if turn.ending != "answered" or is_in_result:
        return ""
    name = turn.model if turn.speaker == "auto" else turn.speaker
    about = [turn.step] if session.format == "debate" else []
    if name != turn.model:
        about.append(turn.model)
    heading = f"**{name}** ({', '.join(about)})" if about else f"**{name}**"
    return paragraphs(heading, f"{turn.text} [cut short]" if turn.is_cut else turn.text)


def of_session(session: CouncilSession, *, is_withheld: bool, after_its_turns: bool = False) -> str:
    state = "has failed" if session.state == "failed" else f"is {session.state}"
    cost = "has cost" if session.state == "running" else "cost"
    ending = f"{session.id} {state}. It {cost} {dollars(session.cost_usd)}."
    whole = f"tenderhall council show {session.id}"
    if is_withheld:
        return f"{ending} It is local-only, so it stays on the hall's machine: `{whole}`"
    has_news = session.state != "done" or _is_summed_up(session) or session.cost_usd or session.failures
    if after_its_turns and not has_news:
        return ""  # its answers have said it all
    summary = session.summary if _is_summed_up(session) or not after_its_turns else ""
    failures = [f"{each.speaker} ({each.step}): {headline(each.problem, 200)}" for each in session.failures]
    return paragraphs(
        summary and f"**{session.id}**: {headline(session.topic, 200)}".removesuffix(": "),
        _quoted(summary, whole),
        bullets(failures) if session.state == "done" else "",
        f"{ending} {clip(session.error, 1_000)}",
        _next_step(session),
    )


def _next_step(session: CouncilSession) -> str:
    if session.state == "failed" and not session.budget_usd:
        return "Only free models were asked. `!ask: your question` may use one that costs money."
    if session.advice and not session.outcomes:
        return f"Once you know how it went: `!outcome {session.id} good|bad|mixed: what happened`"
    if session.findings:
        return f"To have one tested: `tenderhall council tender {session.id} {session.findings[0].n}`"
    return ""
