"""The table of chat commands, and the routing of a message to one of them."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass

from tenderhall.chat import reply_text
from tenderhall.chat.commands import council_sessions, hall, rules_and_outcomes, seats_and_model, speaker_names
from tenderhall.chat.commands.call import COLON, Call
from tenderhall.chat.journal import BY_MAIL, Message
from tenderhall_base.errors import Invalid, NotFound, Unavailable

_COMMAND = re.compile(r"[!\uff01]([^\W\d_][\w-]*)(.*)", re.DOTALL)
_TASK = re.compile(rf"@?([\w.-]+) ?{COLON}(?!//)\s*(.*)", re.DOTALL)
_WRAPS_FROM = 55


@dataclass(frozen=True)
class _Command:
    usage: str
    meaning: str
    run: Callable[[Call], None]

    @property
    def name(self) -> str:
        return re.split("[ :]", self.usage)[0].removeprefix("!")


def _help(call: Call) -> None:
    lines = [
        "`AGENT: task` gives an agent a task, and its result comes back here. A plain message goes to a free model.",
        "`!NAME: question` asks one persona, advisor or model, as in `!cfo:` or `!claude:`.",
        "That and the council may spend money. With `plan` before the colon, they only show who would sit.",
    ]
    sections = (
        f"**{title}**\n{reply_text.bullets(f'`{each.usage}` {each.meaning}' for each in commands)}"
        for title, commands in _SECTIONS.items()
    )
    call.say(reply_text.paragraphs("\n".join(lines), *sections))


_SECTIONS = {
    "The hall": [
        _Command("!status", "Agents, work and spending", hall.status),
        _Command("!needs", "What waits for you", hall.needs),
        _Command("!show ID", "A TENDER-n, COUNCIL-n or ASK-n", hall.show),
        _Command("!approve ID", "Accepts work, or lets a tender or a call go ahead", hall.decide),
        _Command("!reject ID: why", "Turns it down", hall.decide),
        _Command("!revise ID: change", "The same agent goes on from its work", hall.revise),
        _Command("!steer ID: text", "Speaks to the running agent", hall.steer),
        _Command("!merge IDS|all [--resolve]", "Lands closed work; `--resolve` pays to resolve conflicts", hall.merge),
        _Command("!retry ID: note", "Answers a blocked agent, or tries a failed tender again", hall.retry),
        _Command("!override ID: why", "Starts a tender that was refused", hall.override),
        _Command("!cancel ID", "Stops a tender or a session", hall.cancel),
        _Command("!pause", "Stops all work", hall.pause),
        _Command("!resume [AGENT|ACCOUNT]", "Starts it again", hall.resume),
        _Command("!search: query", "Answers from the board and your files", hall.search),
        _Command("!help", "This list", _help),
    ],
    "The council": [
        _Command("!ask [NAMES]: question", "The cheapest capable model, or those named", council_sessions.ask),
        _Command("!all: question", "Every persona in turn", council_sessions.ask),
        _Command("!board [ADVISORS]: topic", "Advisors, and a verdict", council_sessions.hold),
        _Command("!debate [A vs B] [--red A] [--socratic C]: topic", "Rounds, with a Red Team", council_sessions.hold),
        _Command("!trip [micro|light|standard|heroic]: problem", "Findings that passed a gate", council_sessions.hold),
        _Command("!consensus", "Sums up this channel's conversation", council_sessions.consensus),
        _Command("!board-inbox N", "Puts a queued topic to the board", council_sessions.board_from_queue),
    ],
    "Its records": [
        _Command("!queue: topic", "Keeps it for later", rules_and_outcomes.queue),
        _Command("!unqueue N", "Drops one", rules_and_outcomes.unqueue),
        _Command("!inbox", "The queued topics", rules_and_outcomes.inbox),
        _Command("!teach: rule", "A rule for every session", rules_and_outcomes.teach),
        _Command("!forget: N or text", "Drops one", rules_and_outcomes.forget),
        _Command("!rules", "Lists them", rules_and_outcomes.rules),
        _Command("!checkin", "Boards whose outcome is due", rules_and_outcomes.check_ins),
        _Command("!outcome ID [good|bad|mixed]: notes", "What came of one", rules_and_outcomes.outcome),
        _Command("!backtest", "Who was right", rules_and_outcomes.backtest),
    ],
    "This channel": [
        _Command("!roster", "Who can sit, and who does", seats_and_model.roster),
        _Command("!invite ADVISORS", "On every board", seats_and_model.seat),
        _Command("!kick ADVISORS", "On none", seats_and_model.seat),
        _Command("!spawn PERSONAS", "Only those spawned sit", seats_and_model.seat),
        _Command("!dismiss PERSONAS", "Takes them out", seats_and_model.seat),
        _Command("!model [NAME|auto]", "Lists the models, or forces one", seats_and_model.model),
        _Command("!local-only on|off", "Keeps sessions on the hall's machine", seats_and_model.local_only),
        _Command("!clear", "Starts a new conversation", seats_and_model.clear),
    ],
}
_BY_NAME = {each.name: each for commands in _SECTIONS.values() for each in commands}


def is_for_us(message: Message) -> bool:
    """Returns whether the message is surely for the hall. Only the roster can tell if `name: text` is a task."""
    return message.is_addressed or bool(_COMMAND.match(message.text))


def may_be_for_us(message: Message) -> bool:
    return is_for_us(message) or bool(_TASK.match(message.text))


def is_slow(message: Message) -> bool:
    command = _COMMAND.match(message.text) or _COMMAND.match(message.subject)
    return bool(command and command[1].lower() == "search")


def carry_out(call: Call) -> None:
    message = call.message
    whole = f"{message.subject}\n\n{message.text}".strip()
    if _carry_out_order(call, message.text):
        if _is_command(message.subject) and not message.text.startswith(message.subject):
            call.say("A mail holds one command, so the one in its subject was not carried out.")
    elif not (message.subject and _carry_out_order(call, whole)):
        is_misplaced = call.place.startswith(BY_MAIL) and any(map(_is_command, message.text.splitlines()))
        if is_misplaced or not message.is_addressed:
            call.is_passed_over = True
            return
        _require_no_files(call)
        if whole:
            council_sessions.chat(call, whole)
        else:
            _help(call)
    if message.is_trimmed:
        call.say("Quoted and forwarded text was left out. Paste it as your own text if it should count.")


def _carry_out_order(call: Call, text: str) -> bool:
    """Carries out the command or the task with which the text starts. Returns False if it starts with neither."""
    if command := _COMMAND.match(text):
        call.name, call.rest = command[1].lower(), command[2].strip()
        call.head = _first_line(text)[command.start(2) :].strip() if call.place.startswith(BY_MAIL) else call.rest
        _run(call)
        if any(map(_is_command, text.splitlines()[1:])):
            call.say("A message holds one command, so only its first was carried out.")
        return True
    task = _TASK.match(text)
    return bool(task and _give_task(call, task[1], task[2].strip()))


def _is_command(line: str) -> bool:
    return bool((command := _COMMAND.match(line)) and command[1].lower() in _BY_NAME)


def _first_line(text: str) -> str:
    """A mail program may have wrapped a long one, which then goes on to the end of its paragraph."""
    line = text.partition("\n")[0]
    return line if len(line) < _WRAPS_FROM else text.partition("\n\n")[0]


def _require_no_files(call: Call) -> None:
    if call.message.has_files:
        raise Invalid("chat reads no attachments; put the text into the message, or use the command line")


def _run(call: Call) -> None:
    _require_no_files(call)
    if command := _BY_NAME.get(call.name):
        call.usage = command.usage
        return command.run(call)
    if call.name in (speakers := speaker_names.speakers(call)):
        call.usage = f"!{call.name}: question"
        return council_sessions.ask(call)
    near = difflib.get_close_matches(call.name, [*_BY_NAME, *speakers], 2)
    hint = f"did you mean {' or '.join(f'`!{name}`' for name in near)}?" if near else "see `!help` and `!model`"
    raise NotFound(f"there is no command or model `!{call.name[:50]}`; {hint}")


def _give_task(call: Call, name: str, task: str) -> bool:
    """Gives an agent the task. Returns False if the name is nothing like an agent's, as in `Note: ...`."""
    roster = call.hall.client.roster()
    agents = {each.name.casefold(): each for each in roster.agents}
    if (agent := agents.get(name.casefold())) and not roster.runners:
        raise Unavailable("no runner is present")
    if agent and agent.runner:
        _require_no_files(call)
        hall.give(call, agent, task)
        return True
    working = [known for known, each in agents.items() if each.runner]
    if near := difflib.get_close_matches(name.casefold(), working, 1, cutoff=0.65):
        raise NotFound(f"no runner has an agent named {name}; did you mean `{agents[near[0]].name}:`?")
    return False
