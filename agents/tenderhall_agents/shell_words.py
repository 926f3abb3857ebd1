"""Reading a shell command well enough to tell which programs and files it names."""

import re
import shlex
from itertools import pairwise
from pathlib import PurePosixPath

_SEPARATORS = set(";&|()\n")
_KEYWORDS = {"if", "then", "else", "elif", "fi", "do", "done", "while", "until", "!", "{", "}", "time", "exec"}
_SHELLS = {"sh", "bash", "dash", "zsh"}
_ASSIGNMENT = re.compile(r"\w+=")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")


def simple_commands(script: str) -> list[list[str]]:
    """The words of each command, without leading assignments and the files that it writes to."""
    lexer = shlex.shlex(script.replace("\\\n", " "), posix=True, punctuation_chars=";&|()<>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        words = list(lexer)
    except ValueError:  # unbalanced quotes: the shell will say so
        words = script.split()
    commands: list[list[str]] = [[]]
    for previous, word in pairwise(["", *words]):
        if word and set(word) <= _SEPARATORS:
            commands.append([])
        elif _redirects(word) or (_redirects(previous) and ">" in previous):
            continue
        elif commands[-1] or not (word in _KEYWORDS or _ASSIGNMENT.match(word)):
            commands[-1].append(word)
    return [command for command in commands if command]


def every_command(script: str) -> list[list[str]]:
    """Also the commands inside `sh -c '...'` and `$(...)`."""
    commands = simple_commands(script)
    inner = [modern or old for modern, old in _SUBSTITUTION.findall(script)]
    for command in commands:
        if program(command) in _SHELLS:
            inner += [word for flag, word in pairwise(command) if re.fullmatch(r"-\w*c", flag)]
    return commands + [command for nested in inner for command in every_command(nested)]


def program(command: list[str]) -> str:
    return PurePosixPath(command[0]).name


def _redirects(word: str) -> bool:
    return bool(word) and set(word) <= set("<>&|") and bool(set(word) & set("<>"))
