"""Guesses at what well-known programs do with their arguments. None of them is a proof."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from tenderhall_base.shell.commands import SHELLS, Command

Mode = Literal["read", "write", "delete"]

INTERPRETER = re.compile(r"(python|pypy|perl|ruby|node|php)[\d.]*")
_RECURSE_IF_TOLD = {"rm", "cp", "scp", "chmod", "chown", "chgrp", "grep", "egrep", "fgrep", "diff"}
_OPENS_NO_FILE = {
    "echo", "printf", "ls", "cd", "pushd", "test", "[", "[[", "stat", "du", "df", "which", "type", "realpath",
    "dirname", "basename", "readlink", "export", "for", "find", "tree",
}  # fmt: skip
_PATTERN_FIRST = {"grep", "egrep", "fgrep", "rg", "ag", "sed", "awk", "jq"}
_DELETERS = {"rm", "rmdir", "unlink", "shred"}
_WRITES_ALL = {"tee", "touch", "mkdir", "truncate"}
_WRITES_AFTER_FIRST = {"chmod", "chown", "chgrp"}
_WRITES_LAST = {"cp", "mv", "ln", "install", "rsync"}
_STRING = re.compile(r"""'([^'\n]*)'|"([^"\n]*)"|`([^`\n]*)`""")
_CODE_RUNS = re.compile(
    r"(?:\bos\.(?:system|popen)|\bsubprocess\.\w+|\b(?:exec|spawn)Sync|(?<![\w.])(?:system|exec)) ?\(?([^)\n]{1,500})"
)
_CODE_DELETES = re.compile(r"\b(?:rmtree|remove_tree|rm_rf|rmSync|rmdirSync) ?\(([^\n;]{1,500})")
_CODE_OPENS = re.compile(r"\b(?:open|read|readFile(?:Sync)?|Path|expanduser) ?\(([^;\n]{1,200})")
_HOME = re.compile(r"home(?:dir)?\(|HOME")


@dataclass(frozen=True)
class _Options:
    """A program's options that take a value. To omit one is the safer mistake: its pattern then counts as a file."""

    pattern: str = ""  # The value is the pattern, so every operand is a file.
    pattern_file: str = ""
    file: str = ""
    other: str = ""
    attached: str = ""  # These never take the next word.
    count: str = ""  # These take the next word only if it is a number.

    def kind_of(self, option: str) -> str:
        return next((kind for kind, listed in vars(self).items() if option in listed.split()), "")


_CONTEXT = "-A -B -C --after-context --before-context --context"
_GREP = _Options(
    "-e --regexp",
    "-f --file",
    file="--exclude-from",
    other=f"{_CONTEXT} -m -d -D --max-count --include --exclude --exclude-dir --label",
)
_OPTIONS = {
    "grep": _GREP,
    "egrep": _GREP,
    "fgrep": _GREP,
    "rg": _Options(
        "-e --regexp",
        "-f --file",
        file="--ignore-file",
        other=f"{_CONTEXT} -m -g -t -T -d -E -j -M -r --max-count --glob --iglob --type --type-not --max-depth"
        " --encoding --threads --max-columns --replace --color --sort",
    ),
    "ag": _Options(file="-p", other="-m -g -G --max-count --ignore --ignore-dir --depth", count="-A -B -C"),
    "sed": _Options("-e --expression", "-f --file", other="-l", attached="-i"),
    "awk": _Options("-e --source", "-f --file", file="-v", other="-F"),  # a variable may name a file
    "jq": _Options(pattern_file="-f --from-file"),
    "perl": _Options("-e -E", attached="-i -I -m -M -F -x -C -d -D"),
}


@dataclass
class _Search:
    """The arguments of a program that takes a pattern first, unless an option gives it."""

    options: set[str] = field(default_factory=set)
    files: list[str] = field(default_factory=list)
    consulted: list[str] = field(default_factory=list)  # files that options name


def operands_of(words: list[str]) -> list[str]:
    return [word for word in words[1:] if not word.startswith("-")]


def is_recursive(command: Command, mode: Mode) -> bool:
    name = command.program
    if name in _RECURSE_IF_TOLD:
        return any(re.fullmatch(r"-[a-zA-Z]*[rR][a-zA-Z]*|--recursive", word) for word in command.words)
    if mode == "delete":
        return name in ("find", "mv") or bool(INTERPRETER.fullmatch(name))
    return mode == "read" and name in ("tar", "zip", "rg", "ag", "rsync")


def files_of(command: Command, is_folder: Callable[[str], bool]) -> Iterator[tuple[str, Mode]]:
    name, words, operands = command.program, command.words, operands_of(command.words)
    if name in _DELETERS or (name == "find" and "-delete" in words):
        yield from ((word, "delete") for word in (found_by(command) if name == "find" else operands))
        return
    written = _written_by(command)
    sources = [word for word in operands if word not in written]
    if name in _WRITES_LAST and written and (written[0].endswith("/") or is_folder(written[0])):
        yield from ((f"{written[0]}/{word.rstrip('/').rpartition('/')[2] or '.'}", "write") for word in sources)
    else:
        yield from ((word, "write") for word in written)
    yield from ((word, "delete") for word in sources if name == "mv")
    yield from (file for code in code_in(command) for file in _files_in(code))
    if name == "ln" and operands[1:]:  # A link's target is relative to the link's folder.
        yield os.path.join(os.path.dirname(operands[-1]), operands[0]), "read"  # noqa: PTH118, PTH120
    elif name not in _OPENS_NO_FILE and not (name == "git" and words[1:2] in (["commit"], ["grep"], ["log"])):
        search = _search_of(command) if name in _PATTERN_FIRST else _Search(files=words[1:])
        searches_its_folder = name in _PATTERN_FIRST and not command.fed_by and is_recursive(command, "read")
        files = ["."] if searches_its_folder and not search.files else search.files
        for word in (*files, *search.consulted):
            if word not in written:
                yield re.sub(r"^[\w-]*=@?|^-?[a-zA-Z]?@|^file://", "", word), "read"


def _written_by(command: Command) -> list[str]:
    name, words, operands = command.program, command.words, operands_of(command.words)
    if name in _WRITES_ALL or name in _WRITES_AFTER_FIRST:
        return operands if name in _WRITES_ALL else operands[1:]
    if name in _WRITES_LAST:
        return [dict(pairwise(words))["-t"]] if "-t" in words[:-1] else operands[-1:]
    if name in ("sed", "perl") and (search := _search_of(command)).options & {"-i", "--in-place"}:
        return search.files
    if name == "dd":
        return [word[3:] for word in operands if word.startswith("of=")]
    if name in ("curl", "wget"):
        return [word for flag, word in pairwise(words) if flag in ("-O" if name == "wget" else "-o", "--output")]
    if name == "git" and re.match(r"clean|reset|checkout|restore|commit|rm|stash$", "".join(words[1:2])):
        return ["."]
    return []


def _search_of(command: Command) -> _Search:
    known, search, needs_pattern = _OPTIONS[command.program], _Search(), True
    rest = command.words[:0:-1]  # The words are reversed, so that pop() gives the next one.
    while rest and (word := rest.pop()) != "--":
        if word == "-" or not word.startswith("-"):
            search.files.append(word)
            continue
        options, value = _options_in(word, known)
        search.options.update(options)
        kind = known.kind_of(options[-1])
        if value is None and rest and kind not in ("", "attached") and (kind != "count" or rest[-1].isdigit()):
            value = rest.pop()
        if value and kind in ("file", "pattern_file"):
            search.consulted.append(value)
        needs_pattern &= kind not in ("pattern", "pattern_file")
    search.files = [*search.files, *reversed(rest)][needs_pattern:]
    return search


def _options_in(word: str, known: _Options) -> tuple[list[str], str | None]:
    """Splits a word into its options and an attached value: `-rnA3` is -r, -n and -A, with 3."""
    if word.startswith("--"):
        option, equals, value = word.partition("=")
        return [option], value if equals else None
    options = [f"-{letter}" for letter in word[1:]]
    count = next((n for n, option in enumerate(options, 1) if known.kind_of(option)), len(options))
    return options[:count], word[count + 1 :] or None


def commands_in_code(command: Command) -> list[str]:
    return [" ".join(_strings(arguments)) for code in code_in(command) for arguments in _CODE_RUNS.findall(code)]


def _files_in(code: str) -> Iterator[tuple[str, Mode]]:
    """Guesses which files some code touches, from the strings near a call that deletes or opens."""
    for arguments in _CODE_DELETES.findall(code):
        home = ["~"] if _HOME.search(arguments) else []
        if steps := home + [text for text in _strings(arguments) if text != "HOME"]:
            yield "/".join(steps), "delete"
    for arguments in _CODE_OPENS.findall(code):
        for text in _strings(arguments):
            yield f"~/{text.lstrip('~/')}" if _HOME.search(arguments) else text, "read"


def _strings(code: str) -> list[str]:
    return ["".join(groups) for groups in _STRING.findall(code)]


def found_by(find: Command) -> list[str]:
    """Returns paths that stand for what a `find` finds: its roots or, if it has a condition, something below them."""
    first = next((n for n, word in enumerate(find.words) if n and re.match(r"-[a-z]|[(!]", word)), len(find.words))
    is_narrowed = any(re.fullmatch(r"-i?(?:name|path|regex)|-[acm](?:time|min)|-empty", word) for word in find.words)
    return [f"{root}/found" if is_narrowed else root for root in operands_of(find.words[:first]) or ["."]]


def reads_code_on_stdin(command: Command) -> bool:
    takes_code = command.program in SHELLS or INTERPRETER.fullmatch(command.program)
    first = next((word for word in command.words[1:] if not re.fullmatch(r"-[xuvB]+|-e[uxo]+", word)), "-")
    return bool(takes_code) and (first in ("-", "-s", "/dev/stdin") or command.words[1:] == ["-e"])


def piped_text(command: Command) -> list[str]:
    echoed = [" ".join(operands_of(each.words)) for each in command.fed_by if each.program in ("echo", "printf")]
    return [text for text in (command.stdin, *(each.stdin for each in command.fed_by), *echoed) if text]


def code_in(command: Command) -> list[str]:
    """Returns the code that an interpreter is given on its command line or stdin."""
    if not INTERPRETER.fullmatch(command.program):
        return []
    inline = [word for flag, word in pairwise(command.words) if flag in ("-c", "-e", "-r", "-p", "--eval")]
    return inline + (piped_text(command) if reads_code_on_stdin(command) else [])
