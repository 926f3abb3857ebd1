"""The list of commands in docs/cli.md, from the command line itself."""

from tests.support.commands import arguments_of, every_command, is_group, options_of
from tests.support.hall import ROOT

PAGE = ROOT / "docs/cli.md"

_MARK = "<!-- The rest is written by `python -m tests.manual`. -->\n"


def page_as_it_should_be():
    tables = {"tenderhall": []}
    for words, command in every_command().items():
        if not command.hidden and (not is_group(command) or command.invoke_without_command):
            group = " ".join(words.split()[:2]) if is_group(command) or words.count(" ") > 1 else "tenderhall"
            tables.setdefault(group, []).append(_row(words.removeprefix(group).strip(), command))
    parts = [
        f"\n| `{group} ...` | Does | Options |\n|---|---|---|\n" + "".join(sorted(rows))
        for group, rows in sorted(tables.items())
    ]
    return PAGE.read_text().partition(_MARK)[0] + _MARK + "".join(parts)


def _row(words, command):
    arguments = [name if each.required else f"[{name}]" for name, each in arguments_of(command).items()]
    flags = [
        each.secondary_opts if each.default is True else [*each.opts, *each.secondary_opts]
        for each in options_of(command)
        if not each.hidden
    ]
    long_flags = [flag for spellings in flags for flag in spellings if flag.startswith("--") and flag != "--json"]
    cells = [_code([words, *arguments]), command.get_short_help_str(200), _code(long_flags)]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def _code(words):
    return f"`{text}`" if (text := " ".join(words).strip()) else ""
