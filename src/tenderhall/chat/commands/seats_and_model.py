"""Chat commands for a channel's seats and model."""

from typing import Any

from tenderhall.chat import reply_text
from tenderhall.chat.commands.call import Call
from tenderhall.chat.commands.speaker_names import spelled
from tenderhall_base.http.client import segment
from tenderhall_base.wire.common import valid
from tenderhall_base.wire.council import MAX_MEMBERS, Channel, ChannelChange, Library


def channel_of(call: Call, **changes: Any) -> Channel:
    council, path = call.hall.council, f"channels/{segment(call.channel)}"
    return council.post(path, Channel, valid(ChannelChange, **changes)) if changes else council.get(path, Channel)


def _seats(channel: Channel) -> str:
    advisors = "chosen by topic"
    if channel.invited:
        advisors += f"; always {', '.join(channel.invited)}"
    if channel.kicked:
        advisors += f"; never {', '.join(channel.kicked)}"
    return f"**Personas**: {', '.join(channel.personas) or 'all'}\n**Advisors**: {advisors}"


def _routing(channel: Channel) -> str:
    local = " This channel is local-only." if channel.local_only else ""
    return f"**Model**: {channel.model or 'the cheapest that is capable'}.{local}"


def roster(call: Call) -> None:
    call.words(0, 0)
    library = call.hall.council.get("library", Library)
    voices = reply_text.bullets(f"`!{each.name}` {each.summary}" for each in (*library.personas, *library.advisors))
    call.say(reply_text.paragraphs(_seats(channel_of(call)), voices))


def seat(call: Call) -> None:
    """Carries out `!invite`, `!kick`, `!spawn` or `!dismiss`, each named for the change that it makes."""
    call.say(_seats(channel_of(call, **{call.name: [spelled(call, each) for each in call.words(1, MAX_MEMBERS)]})))


def model(call: Call) -> None:
    if named := call.words(0, 1):
        return call.say(_routing(channel_of(call, model=spelled(call, named[0]))))
    offered = [
        f"`{each.name}`: {each.model}, {'free' if each.is_free else 'paid'}" + (", local" if each.is_local else "")
        for each in call.hall.models()
        if each.api != "agent"
    ]
    return call.say(f"{_routing(channel_of(call))}\n{reply_text.bullets(offered) or 'No model is set up.'}")


def local_only(call: Call) -> None:
    if (word := call.words(1, 1)[0]) not in ("on", "off"):
        raise call.misuse()
    call.say(_routing(channel_of(call, local_only=word == "on")))


def clear(call: Call) -> None:
    call.words(0, 0)
    channel_of(call, clear=True)
    call.say("The council has forgotten this channel's conversation.")
