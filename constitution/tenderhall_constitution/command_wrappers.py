"""The programs that start another, such as `sudo` and `xargs`. Rules apply to the inner command too."""

import re

from tenderhall_base.shell.commands import Command

# Programs that run another, with those of their options that take a value.
_WRAPPERS = {
    "sudo": "-u -g -h -p", "doas": "-u", "env": "-u -C", "nohup": "", "time": "-o -f", "exec": "-a", "command": "",
    "builtin": "", "nice": "-n", "ionice": "-c -n", "setsid": "", "stdbuf": "-i -o -e", "timeout": "-s -k",
    "xargs": "-I -n -P -d -L -a -s -E", "busybox": "", "watch": "-n", "npx": "-p", "uvx": "--from --with",
}  # fmt: skip
_LAUNCHERS = {"uv run", "poetry run", "pipenv run", "pipx run", "bundle exec", "pnpm exec", "npm exec"}


def without_options(words: list[str], valued: tuple[str, ...] | list[str]) -> list[str]:
    start = 0
    while start < len(words) and re.match(r"-|\w+=|[\d.]+[smhd]?$", words[start]):
        start += 2 if words[start] in valued else 1
    return words[start:]


def unwrapped(command: Command) -> list[str]:
    """Returns the words of the command that a wrapper such as `sudo` starts, or none if this is no wrapper."""
    words, name = command.words, command.program
    if name in _WRAPPERS and not (name == "command" and {"-v", "-V"} & set(words)):
        return without_options(words[1:], _WRAPPERS[name].split())
    if " ".join([name, *words[1:2]]) in _LAUNCHERS or (name.startswith("python") and words[1:2] == ["-m"]):
        return without_options(words[2:], ("--with",))
    return []
