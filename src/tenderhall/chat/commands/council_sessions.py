"""Chat commands that start a council session."""

import re
from typing import Any

from tenderhall.chat import reply_text
from tenderhall.chat.commands.call import Call
from tenderhall.chat.commands.seats_and_model import channel_of
from tenderhall.chat.commands.speaker_names import is_free, spelled
from tenderhall_base.errors import Invalid
from tenderhall_base.money import dollars
from tenderhall_base.wire.common import Receipt, valid
from tenderhall_base.wire.council import NewSession, Preview

_ANY_MODEL = "auto"
_DOSES = ("micro", "light", "standard", "heroic")
_FILLERS = ("vs", "vs.", "versus", "and")
_OPTIONS = {
    "red": "red",
    "socratic": "examiner",
    "examiner": "examiner",
    "rounds": "rounds",
    "dose": "dose",
    "model": "model",
    "budget": "budget_usd",
}
_OPTION = re.compile(r"[-\u2013\u2014]+([a-z]+)(?:=(.+))?")  # phones turn two hyphens into a dash


def _terms(call: Call, words: list[str]) -> dict[str, Any]:
    terms: dict[str, Any] = {"members": []}
    remaining = iter(words)
    for word in remaining:
        if option := _OPTION.fullmatch(word):
            if option[1] not in _OPTIONS:
                raise Invalid(f"there is no option --{option[1]}; there are --{', --'.join(_OPTIONS)}")
            if not (value := option[2] or next(remaining, "")):
                raise Invalid(f"--{option[1]} needs a value")
            terms[_OPTIONS[option[1]]] = spelled(call, value.removeprefix("$"))
        elif call.name == "trip" and word in _DOSES:
            terms["dose"] = word
        elif word not in _FILLERS:
            terms["members"].append(spelled(call, word))
    return terms


def _convene(call: Call, form: str, words: list[str], **fields: Any) -> None:
    terms = _terms(call, [word for word in words if word != "plan"])
    request, council = valid(NewSession, format=form, channel=call.channel, **terms, **fields), call.hall.council
    if "plan" in words:
        planned = council.post("preview", Preview, request)
        seats = reply_text.bullets(f"{reply_text.of_seats([seat])}: {seat.why}" for seat in planned.seats)
        return call.say(f"These would sit:\n{seats}\n\nModel: {planned.routing}. Nothing was started.")
    session = council.session(council.post("sessions", Receipt, request).id)
    call.follow(session.id)
    limit = f"It may spend {dollars(session.budget_usd)}." if session.budget_usd else "It costs nothing."
    return call.say(" ".join([f"{session.id}: {reply_text.of_seats(session.seats)}.", limit, *session.notes]))


def hold(call: Call) -> None:
    """Starts a session in the format for which the command is named."""
    words, topic = call.words_and_text()
    _convene(call, call.name, words, topic=topic)


def ask(call: Call) -> None:
    words, topic = call.words_and_text()
    members = _terms(call, [word for word in words if word != "plan"])["members"]
    if call.name not in ("all", "ask"):
        words = [call.name, *words]
    elif call.name == "ask" and not members:
        words = [_ANY_MODEL, *words]
    _convene(call, "ask", words, topic=topic)


def chat(call: Call, text: str) -> None:
    """Puts a plain message to a model. It may be chatter or a typo, so only a free model is asked."""
    forced = channel_of(call).model
    if not any(is_free(each) and forced in ("", each.name) for each in call.hall.models()):
        lack = f"this channel's model, {forced}, is not free" if forced else "no free model is set up"
        advice = "`!ask: your question` may spend money, and `!help` lists the commands."
        return call.say(f"A plain message goes only to a free model, and {lack}. {advice}")
    return _convene(call, "ask", [_ANY_MODEL], topic=text, budget_usd=0)


def consensus(call: Call) -> None:
    words, topic = call.words_and_text() if call.head else ([], "")
    _convene(call, "consensus", words, topic=topic)


def board_from_queue(call: Call) -> None:
    _convene(call, "board", [], queued=call.words(1, 1)[0])
