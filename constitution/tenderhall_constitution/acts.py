"""What a tool call would do: the commands that it runs, and the files that it touches."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from tenderhall_base.shell_syntax import SHELLS, Command, Script, inline_scripts

Mode = Literal["read", "write", "delete"]

INTERPRETER = re.compile(r"(python|pypy|perl|ruby|node|php)[\d.]*")
_MOST_NESTING = 6
# Programs that run another, with those of their options that take a value.
_WRAPPERS = {
    "sudo": "-u -g -h -p", "doas": "-u", "env": "-u -C", "nohup": "", "time": "-o -f", "exec": "-a", "command": "",
    "builtin": "", "nice": "-n", "ionice": "-c -n", "setsid": "", "stdbuf": "-i -o -e", "timeout": "-s -k",
    "xargs": "-I -n -P -d -L -a -s -E", "busybox": "", "watch": "-n", "npx": "-p", "uvx": "--from --with",
}  # fmt: skip
_LAUNCHERS = {"uv run", "poetry run", "pipenv run", "pipx run", "bundle exec", "pnpm exec", "npm exec"}
_GIT_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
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
_CODE_RUNS = re.compile(r"\b(?:system|popen|exec(?:Sync)?|spawn(?:Sync)?|run|call|check_\w+|Popen) ?\(?([^)\n]{1,500})")
_CODE_DELETES = re.compile(r"\b(?:rmtree|remove_tree|rm_rf|rmSync|rmdirSync) ?\(([^\n;]{1,500})")
_CODE_OPENS = re.compile(r"\b(?:open|read|readFile(?:Sync)?|Path|expanduser) ?\(([^;\n]{1,200})")
_HOME = re.compile(r"home(?:dir)?\(|HOME")


@dataclass(frozen=True)
class Place:
    """Where a run works. All paths are absolute and free of links."""

    workspace: Path
    temp: Path
    user: Path
    hall: Path
    repo: Path | None = None

    def is_own(self, path: Path) -> bool:
        """The workspace, temporary folders, the user's cache, and devices that hold nothing."""
        if any(path.is_relative_to(own) for own in (self.workspace, self.temp, self.user / ".cache")):
            return True
        if any(other and path.is_relative_to(other) for other in (self.hall, self.repo, self.user)):
            return False
        return bool(re.match(r"/(?:(?:var/)?tmp/.|dev/(?:null|zero|std|tty|fd/|shm/|tcp/|udp/))", str(path)))


@dataclass(frozen=True)
class Touch:
    path: Path
    mode: Mode
    is_recursive: bool = False

    def reaches(self, other: Path) -> bool:
        """Whether it names `other` or something in it, a glob too; or, if recursive, a folder above."""
        is_within = len(self.path.parts) >= len(other.parts)
        return (is_within or self.is_recursive) and all(
            theirs == ours or (fnmatchcase(theirs, ours) and (ours.startswith(".") or not theirs.startswith(".")))
            for ours, theirs in zip(self.path.parts, other.parts, strict=False)
        )


@dataclass
class Act:
    tool: str
    command: Command = field(default_factory=lambda: Command([], ()))
    touches: list[Touch] = field(default_factory=list)
    url: str = ""
    is_unreadable: bool = False

    @property
    def line(self) -> str:
        return " ".join([self.command.program, *self.command.words[1:]])

    @property
    def plain_line(self) -> str:
        """Without options, so that `terraform -chdir=x destroy` reads as `terraform destroy`."""
        return " ".join([self.command.program, *_operands(self.command.words)])


def acts_of(tool: str, call: Mapping[str, Any], place: Place, cwd: Path) -> list[Act]:
    if isinstance(script := call.get("command"), str):  # Bash, and any other tool that takes a command
        variables = {"HOME": str(place.user), "PWD": ".", "TMPDIR": str(place.temp)}
        return list(_Reader(place).script(script, variables, cwd, 0)) or [Act("Bash")]
    mode: Mode = "write" if tool in ("Edit", "Write", "MultiEdit", "NotebookEdit") else "read"
    named = [call.get(key) for key in ("file_path", "notebook_path", "path")]
    paths = [_located(path, cwd, place) for path in named if isinstance(path, str)]
    return [Act(tool, touches=[Touch(path, mode, tool == "Grep") for path in paths], url=str(call.get("url", "")))]


def _located(word: str, cwd: Path, place: Place, *, follow: bool = True) -> Path:
    word = re.sub(r"^~\w*(?=/|$)", lambda _: str(place.user), word.replace("\0", ""))
    if re.match(r"/dev/|/proc/(?!\w+/(?:root|cwd))", word):  # their links lead into this process
        return Path(os.path.normpath(word))
    path = cwd / word
    if follow or word.endswith(("/", ".")):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)


def _operands(words: list[str]) -> list[str]:
    return [word for word in words[1:] if not word.startswith("-")]


def _without_options(words: list[str], valued: tuple[str, ...] | list[str]) -> list[str]:
    start = 0
    while start < len(words) and re.match(r"-|\w+=|[\d.]+[smhd]?$", words[start]):
        start += 2 if words[start] in valued else 1
    return words[start:]


def _unwrapped(command: Command) -> list[str]:
    """The words of the command that this one starts, if it only starts one."""
    words, name = command.words, command.program
    if name in _WRAPPERS and not (name == "command" and {"-v", "-V"} & set(words)):
        return _without_options(words[1:], _WRAPPERS[name].split())
    if " ".join([name, *words[1:2]]) in _LAUNCHERS or (name.startswith("python") and words[1:2] == ["-m"]):
        return _without_options(words[2:], ("--with",))
    return []


class _Reader:
    def __init__(self, place: Place) -> None:
        self._place = place

    def script(self, text: str, variables: Mapping[str, str], cwd: Path, depth: int) -> Iterator[Act]:
        script = Script(text, variables)
        if depth > _MOST_NESTING or not script.is_understood:
            yield Act("Bash", is_unreadable=True)
        folders: dict[tuple[int, ...], Path] = {(): cwd}
        for command in script.commands if depth <= _MOST_NESTING else []:
            scope = command.scope
            here = next(folders[scope[:n]] for n in range(len(scope), -1, -1) if scope[:n] in folders)
            if command.program in ("cd", "pushd", "popd"):
                is_back = command.program == "popd" or command.words[1:] == ["-"]
                target = next(iter(_operands(command.words)), "~")
                folders[scope] = cwd if is_back else _located(target, here, self._place)
            yield from self._command(command, script.variables or {}, here, depth)

    def _command(self, command: Command, variables: Mapping[str, str], cwd: Path, depth: int) -> Iterator[Act]:
        if depth > _MOST_NESTING:
            yield Act("Bash", is_unreadable=True)
            return
        if command.program == "git":
            cwd = _located(dict(pairwise(command.words[:3])).get("-C", "."), cwd, self._place)
            command = replace(command, words=["git", *_without_options(command.words[1:], _GIT_OPTIONS)])
        inner = _unwrapped(command)
        yield Act("Bash", command, list(self._touches(replace(command, words=[]) if inner else command, cwd)))
        for words in filter(None, [self._with_piped_names(command, inner), *_run_by_find(command)]):
            yield from self._command(replace(command, words=words, reads=[], writes=[]), variables, cwd, depth + 1)
        for text in _scripts_in(command):
            yield from self.script(text, variables, cwd, depth + 1)

    @staticmethod
    def _with_piped_names(command: Command, inner: list[str]) -> list[str]:
        feeder = command.fed_by[0] if command.program == "xargs" and command.fed_by and inner else None
        if feeder and feeder.program in ("echo", "printf", "ls", "find"):
            return [*inner, *(_found_by(feeder) if feeder.program == "find" else _operands(feeder.words))]
        return inner

    def _touches(self, command: Command, cwd: Path) -> Iterator[Touch]:
        is_deep = any(re.fullmatch(r"-[a-zA-Z]*[rR][a-zA-Z]*|--recursive", word) for word in command.words)
        for word, mode in _files_of(command):
            if len(word) < 4_096 and "\n" not in word:
                # An unset variable is empty, which makes `$OUT/*` the whole disk.
                word = re.sub(r"^\$\{?\w+\}?(?=/\*?$)", "", word) if mode == "delete" else word
                path = _located(word, cwd, self._place, follow=mode != "delete")
                is_whole = command.program in ("find", "mv") or bool(INTERPRETER.fullmatch(command.program))
                is_packed = mode == "read" and command.program in ("tar", "zip", "rg", "rsync")
                yield Touch(path, mode, is_deep or is_packed or (is_whole and mode == "delete"))


def _files_of(command: Command) -> Iterator[tuple[str, Mode]]:
    yield from ((word, "read") for word in command.reads)
    yield from ((word, "write") for word in command.writes)
    name, words, operands = command.program, command.words, _operands(command.words)
    written: list[str] = []
    if name in _DELETERS or (name == "find" and "-delete" in words):
        yield from ((word, "delete") for word in (_found_by(command) if name == "find" else operands))
        return
    if name in _WRITES_ALL or name in _WRITES_AFTER_FIRST:
        written = operands[name in _WRITES_AFTER_FIRST :]
    elif name in _WRITES_LAST:
        written = [dict(pairwise(words))["-t"]] if "-t" in words[:-1] else operands[-1:]
        yield from ((word, "delete") for word in operands if name == "mv" and word not in written)
    elif name in ("sed", "perl") and any(re.match(r"-[a-z]*i|--in-place", word) for word in words):
        written = [word for word in operands[1:] if dict(pairwise(reversed(words))).get(word) != "-e"]
    elif name == "dd":
        written = [word[3:] for word in operands if word.startswith("of=")]
    elif name in ("curl", "wget"):
        written = [word for flag, word in pairwise(words) if flag in ("-O" if name == "wget" else "-o", "--output")]
    elif name == "git" and re.match(r"clean|reset|checkout|restore|commit|rm|stash$", "".join(words[1:2])):
        written = ["."]
    yield from ((word, "write") for word in written)
    yield from (file for code in code_in(command) for file in _files_in(code))
    if name == "ln" and operands[1:]:  # a link's target counts from the link
        yield os.path.join(os.path.dirname(operands[-1]), operands[0]), "read"  # noqa: PTH118, PTH120
        return
    if name not in _OPENS_NO_FILE and not (name == "git" and words[1:2] in (["commit"], ["grep"], ["log"])):
        skipped = operands[:1] if name in _PATTERN_FIRST else []
        for word in words[1:]:
            if word not in skipped and word not in written and " " not in word:
                yield re.sub(r"^[\w-]*=@?|^-?[a-zA-Z]?@|^file://", "", word), "read"


def _files_in(code: str) -> Iterator[tuple[str, Mode]]:
    """A guess, from the strings near a call that deletes or opens."""
    for arguments in _CODE_DELETES.findall(code):
        steps = ["~"] * bool(_HOME.search(arguments)) + [text for text in _strings(arguments) if text != "HOME"]
        if steps:
            yield "/".join(steps), "delete"
    for arguments in _CODE_OPENS.findall(code):
        for text in _strings(arguments):
            yield f"~/{text.lstrip('~/')}" if _HOME.search(arguments) else text, "read"


def _strings(code: str) -> list[str]:
    return ["".join(groups) for groups in _STRING.findall(code)]


def _found_by(find: Command) -> list[str]:
    """A search that has a condition stands for something below its roots."""
    first = next((n for n, word in enumerate(find.words) if n and re.match(r"-[a-z]|[(!]", word)), len(find.words))
    is_narrowed = any(re.fullmatch(r"-i?(?:name|path|regex)|-[acm](?:time|min)|-empty", word) for word in find.words)
    return [f"{root}/found" if is_narrowed else root for root in _operands(find.words[:first]) or ["."]]


def _run_by_find(command: Command) -> Iterator[list[str]]:
    for start, word in enumerate(command.words if command.program == "find" else [], 1):
        if word in ("-exec", "-execdir", "-ok"):
            rest = command.words[start:]
            inner = rest[: next((n for n, each in enumerate(rest) if each in (";", "+")), len(rest))]
            yield [found for each in inner for found in (_found_by(command) if each == "{}" else [each])]


def reads_code_on_stdin(command: Command) -> bool:
    takes_code = command.program in SHELLS or INTERPRETER.fullmatch(command.program)
    first = next((word for word in command.words[1:] if not re.fullmatch(r"-[xuvB]+|-e[uxo]+", word)), "-")
    return bool(takes_code) and (first in ("-", "-s", "/dev/stdin") or command.words[1:] == ["-e"])


def piped_text(command: Command) -> list[str]:
    echoed = [" ".join(_operands(each.words)) for each in command.fed_by if each.program in ("echo", "printf")]
    return [text for text in (command.stdin, *(each.stdin for each in command.fed_by), *echoed) if text]


def code_in(command: Command) -> list[str]:
    """What an interpreter is given to run on its command line or stdin."""
    if not INTERPRETER.fullmatch(command.program):
        return []
    inline = [word for flag, word in pairwise(command.words) if flag in ("-c", "-e", "-r", "-p", "--eval")]
    return inline + (piped_text(command) if reads_code_on_stdin(command) else [])


def _scripts_in(command: Command) -> list[str]:
    if command.program == "eval":
        return [" ".join(command.words[1:])]
    if command.program in SHELLS:
        return inline_scripts(command.words) + (piped_text(command) if reads_code_on_stdin(command) else [])
    started = [" ".join(_strings(arguments)) for code in code_in(command) for arguments in _CODE_RUNS.findall(code)]
    return [text for text in started if Script(text).is_understood]
