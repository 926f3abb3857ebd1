"""Chat commands for the council's rules, queued topics and outcomes."""

import re

from tenderhall.chat import reply_text
from tenderhall.chat.commands.call import COLON, Call
from tenderhall_base.text import headline
from tenderhall_base.wire.common import OPERATOR, valid
from tenderhall_base.wire.council import Backtest, Entries, Entry, NewEntry, NewOutcome, Sessions, SessionSummary

_RESULT = re.compile(rf"(good|bad|mixed)\s*(?:{COLON}|\.?$)(.*)", re.IGNORECASE | re.DOTALL)
_MOST_SESSIONS = 15


def _add(call: Call, kind: str) -> int:
    return call.hall.council.post(f"{kind}s", Entry, valid(NewEntry, text=call.text())).n


def _remove(call: Call, kind: str) -> None:
    entry = call.hall.council.remove(kind, call.text())
    call.say(f"Removed {kind} {entry.n}: {entry.text}")


def _listed(call: Call, kind: str) -> str:
    call.words(0, 0)
    entries = call.hall.council.get(f"{kind}s", Entries).entries
    idle = ", so it reaches no prompt" if kind == "rule" else ""
    return reply_text.bullets(
        f"**{each.n}** {each.text}" + ("" if each.by == OPERATOR else f" (by {each.by}{idle})") for each in entries
    )


def teach(call: Call) -> None:
    call.say(f"It is rule {_add(call, 'rule')}, and every later council session hears it.")


def forget(call: Call) -> None:
    _remove(call, "rule")


def rules(call: Call) -> None:
    call.say(_listed(call, "rule") or "There are no rules. `!teach: RULE` adds one.")


def queue(call: Call) -> None:
    call.say(f"Queued. `!board-inbox {_add(call, 'topic')}` puts it to the board.")


def unqueue(call: Call) -> None:
    _remove(call, "topic")


def inbox(call: Call) -> None:
    call.say(_listed(call, "topic") or "No topic is queued. `!queue: TOPIC` adds one.")


def _line(call: Call, session: SessionSummary, notes: str = "") -> str:
    if call.hall.is_withheld(session.id, call.place):
        return f"{session.id} (local-only)"
    return f"{session.id}: {headline(session.topic)}" + (notes and f" Since then: {headline(notes, 200)}")


def check_ins(call: Call) -> None:
    call.words(0, 0)
    due = call.hall.council.get("sessions", Sessions, due=True, limit=_MOST_SESSIONS)
    lines = reply_text.bullets((_line(call, each) for each in due.sessions), has_more=bool(due.next))
    advice = "Answer each with `!outcome ID good|bad|mixed: what happened`."
    call.say(reply_text.paragraphs(lines, advice) if lines else "No check-in is due.")


def outcome(call: Call) -> None:
    """Records an outcome. A result counts only alone or before a colon, since `good enough for now` is a note."""
    name, text = call.id_and_text("COUNCIL")
    judged = _RESULT.match(text)
    new = valid(NewOutcome, result=judged[1].lower(), notes=judged[2]) if judged else valid(NewOutcome, notes=text)
    name = call.hall.council.act(name, "outcomes", new).id
    unscored = f" To score the advisors, add `!outcome {name} good|bad|mixed`."
    call.say(f"Recorded for {name}" + (f": {new.result}." if new.result else f".{unscored}"))


def backtest(call: Call) -> None:
    call.words(0, 0)
    found = call.hall.council.get("backtest", Backtest, limit=_MOST_SESSIONS)
    records = (f"**{e.advisor}**: {e.right} right, {e.wrong} wrong, {e.unscored} unscored" for e in found.advisors)
    results = (
        f"{found.results[each.id].result or 'open'}, {_line(call, each, found.results[each.id].notes)}"
        for each in found.sessions
    )
    outcomes = reply_text.bullets(results)
    text = reply_text.paragraphs(reply_text.bullets(records), outcomes and f"The latest outcomes:\n{outcomes}")
    call.say(text or "No board has sat yet.")
