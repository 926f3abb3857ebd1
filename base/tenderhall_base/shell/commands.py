"""Reading a shell script for the commands that it would run, without running it."""

import codecs
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, islice, pairwise, takewhile
from pathlib import PurePosixPath

from tree_sitter import Node

from tenderhall_base.shell import braces, grammar

SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}

_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_DECLARATIONS = ("declaration_command", "unset_command")
_WORDS = ("word", "string", "raw_string", "concatenation", "simple_expansion", "expansion", *_SUBSTITUTIONS)
_MAY_HAVE_BRACES = ("word", "concatenation", "brace_expression", "command_name")
_LONGEST_WITH_BRACES = 2_000
_MOST_NESTING = 8
_MOST_TURNS = 1_000
_BYTES_A_TURN = 200  # A longer loop body counts as several turns.
_HEREDOC = re.compile(r"""(?<!<)<<-? *(['"\\]?)([A-Za-z_]\w*)['"]?""")
_BODY, _STRING = "/dev/null/body", "/dev/null/string"


@dataclass
class Command:
    words: list[str]
    scope: tuple[int, ...]  # These number the subshells around the command.
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    stdin: str = ""
    fed_by: list["Command"] = field(default_factory=list)  # They feed it through a pipe or a substitution.
    variables: Mapping[str, str] | None = None  # In a loop, these are the values at the end of the turn.

    @property
    def program(self) -> str:
        return program(self.words) if self.words else ""


@dataclass
class Turns:
    """How many more turns of loops are followed. Scripts inside a script share it, since nested loops multiply."""

    left: int = _MOST_TURNS


class Script:
    """A parsed script. If `variables` is given, those and its own assignments are filled in; others stay as written."""

    def __init__(self, text: str, variables: Mapping[str, str] | None = None, turns: Turns | None = None) -> None:
        self.commands: list[Command] = []
        self.variables = None if variables is None else dict(variables)
        self.statements: list[str] = []  # These are the commands and pipelines, as written.
        self._bodies: list[str] = []
        self._turns = turns or Turns()
        self._subshells = count()  # Each turn of a loop starts new subshells.
        root, self.is_understood = grammar.parse(text)
        if root.has_error and "<<" in text:
            root, self.is_understood = grammar.parse(self._without_heredocs(text))
        try:
            self._walk(root, ())
        except RecursionError:
            self.is_understood = False
        self.is_understood &= self._turns.left >= 0

    def _without_heredocs(self, text: str) -> str:
        """Rewrites each heredoc as a redirect from a marked name, since the grammar fails on much that follows one."""
        kept, lines = [], iter(text.split("\n"))
        for line in lines:
            for opening in list(_HEREDOC.finditer(line)):
                body = "\n".join(takewhile(opening[2].__ne__, (each.lstrip("\t") for each in lines)))
                line = line.replace(opening[0], f"< {_BODY}{len(self._bodies)}", 1)
                self._bodies.append(body)
                if not opening[1]:  # The substitutions in an unquoted heredoc do run.
                    kept.append(f": <<{opening[2]}\n{body}\n{opening[2]}")
            kept.append(re.sub(r"<<< *", f"< {_STRING}", line))
        return "\n".join(kept)

    def _walk(self, node: Node, scope: tuple[int, ...]) -> list[Command]:
        """Returns the commands under the node."""
        start = len(self.commands)
        if node.type in ("command", "pipeline", "redirected_statement"):
            self.statements.append(_text(node)[:2_000])
        match node.type:
            case "command":
                self._command(node, scope)
            case "redirected_statement":
                body = node.child_by_field_name("body")
                inside = self._walk(body, scope) if body else []
                target = inside[-1] if inside else self._add([], scope)
                for redirect in node.named_children:
                    if redirect != body:
                        self._redirect(redirect, target)
            case "pipeline":
                earlier: list[Command] = []
                for stage in node.named_children:
                    earlier = self._feed(self._walk(stage, (*scope, next(self._subshells))), earlier)
            case "variable_assignment":
                name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
                self._assign(name, self._word(value, scope) if value else "")
            case "for_statement":
                self._loop(node, scope)
            case "test_command":
                self._add([self._word(leaf, scope) for leaf in _leaves(node)], scope)
            case kind:
                inner = (*scope, next(self._subshells)) if kind in ("subshell", *_SUBSTITUTIONS) else scope
                for child in node.named_children:
                    self._walk(child, inner)
                if kind in _DECLARATIONS:
                    self._add([_text(child) for child in node.children], scope)
        return self.commands[start:]

    def _loop(self, node: Node, scope: tuple[int, ...]) -> None:
        values = [word for value in node.children_by_field_name("value") for word in self._fields(value, scope)]
        self._add(["for", *values], scope)
        body, at_break = node.child_by_field_name("body"), None
        for value in values or [""]:
            self._assign(node.child_by_field_name("variable"), value)
            inside = self._walk(body, scope) if body else []
            if self.variables is None:  # Nothing is filled in, so all turns are alike.
                return
            self._turns.left -= 1 + (node.end_byte - body.start_byte if body else 0) // _BYTES_A_TURN
            if self._turns.left < 0:
                return
            variables = dict(self.variables)
            for command in inside:
                command.variables = command.variables or variables
            if at_break is None and any(command.program == "break" for command in inside):
                at_break = variables
        if at_break:  # It is not known which turn breaks, and a loop that searches lists its likeliest value first.
            self.variables = dict(at_break)

    def _add(self, words: list[str], scope: tuple[int, ...]) -> Command:
        self.commands.append(Command(words, scope))
        return self.commands[-1]

    def _assign(self, name: Node | None, value: str) -> None:
        if name and self.variables is not None:
            self.variables[_text(name)] = value[:4_096]  # Otherwise a repeated `a=$a$a` would fill the memory.

    @staticmethod
    def _feed(commands: list[Command], earlier: list[Command]) -> list[Command]:
        for command in commands:
            command.fed_by += earlier
        return [*earlier, *commands][-20:]

    def _command(self, node: Node, scope: tuple[int, ...]) -> None:
        start, words, redirects = len(self.commands), [], []
        for child in node.named_children:
            if child.type.endswith("_redirect"):
                redirects.append(child)
            elif child.type in ("variable_assignment", "subshell"):
                self._walk(child, scope)
            else:
                words += self._fields(child, scope)
        substituted = self.commands[start:]
        command = self._add(words, scope)
        command.fed_by += substituted
        for redirect in redirects:
            self._redirect(redirect, command)

    def _redirect(self, node: Node, command: Command) -> None:
        start, scope = len(self.commands), command.scope
        if node.type == "file_redirect":
            operator = "".join(child.type for child in node.children if not child.is_named)
            destinations = node.children_by_field_name("destination")
            targets = [word for child in destinations for word in self._fields(child, scope)]
            if targets and (body := re.fullmatch(rf"{_BODY}(\d+)", targets[0])) and int(body[1]) < len(self._bodies):
                command.stdin = self._bodies[int(body[1])]
            elif targets and targets[0].startswith(_STRING):
                command.stdin = targets[0].removeprefix(_STRING)
            elif targets and not (operator.endswith("&") and re.fullmatch(r"\d+|-", targets[0])):
                (command.writes if ">" in operator else command.reads).append(targets[0])
            command.words += targets[1:]  # The grammar gives a redirect the arguments that follow it.
        elif node.type == "herestring_redirect":
            command.stdin = "".join(self._word(child, scope) for child in node.named_children)
        else:
            return self._heredoc(node, command)
        command.fed_by += self.commands[start:]
        return None

    def _heredoc(self, node: Node, command: Command) -> None:
        is_quoted = False
        for child in node.named_children:
            if child.type == "heredoc_start":
                is_quoted = not _text(child).isidentifier()
            elif child.type == "heredoc_body":
                command.stdin = _text(child)
                self._walk(child, command.scope)
                if not is_quoted:  # The grammar misses substitutions in backticks.
                    for script in re.findall(r"(?<!\\)`([^`]*)`", command.stdin):
                        self.commands += Script(script, self.variables, self._turns).commands
            elif child.type.endswith("_redirect"):
                self._redirect(child, command)
            elif child.type in _WORDS:
                command.words.append(self._word(child, command.scope))
            else:
                self._feed(self._walk(child, command.scope), [command] if child.type == "pipeline" else [])

    def _fields(self, node: Node, scope: tuple[int, ...]) -> list[str]:
        """Returns the words that a node becomes: an unquoted variable is split, and braces are expanded."""
        if self.variables is not None and node.type in _MAY_HAVE_BRACES and "{" in _text(node):
            return self._brace_words(node, scope)
        word = self._word(node, scope)
        is_split = self.variables is not None and re.fullmatch(r"\$\{?\w+\}?", _text(node))
        return word.split() if is_split else [word]

    def _brace_words(self, node: Node, scope: tuple[int, ...]) -> list[str]:
        """Expands the braces in a word. Each word after the first counts as a turn."""
        if node.type == "command_name":
            return self._fields(node.children[0], scope)
        children = node.children if node.type == "concatenation" else [node]
        pieces = [(self._word(child, scope), child.type in ("word", "brace_expression")) for child in children]
        if sum(len(text) for text, is_bare in pieces if is_bare) > _LONGEST_WITH_BRACES:
            self._turns.left = -1
        if self._turns.left < 0:
            return ["".join(text for text, _ in pieces)]
        words = list(islice(braces.expanded(pieces), self._turns.left + 2))
        self._turns.left -= len(words) - 1
        return [word for word in dict.fromkeys(words) if word]

    def _word(self, node: Node, scope: tuple[int, ...]) -> str:
        text, known = _text(node), self.variables or {}
        match node.type:
            case "word":
                is_home = text == "~" or text.startswith("~/")
                text = known.get("HOME", "~") + text[1:] if is_home else text
                return re.sub(r"\\(.)", r"\1", text.replace("\\\n", ""))
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return codecs.decode(text[2:-1].encode(), "unicode_escape", "replace")
            case "string":
                return self._quoted(node, scope)
            case "concatenation" | "command_name":
                return "".join(self._word(child, scope) for child in node.children)
            case "simple_expansion" | "expansion":
                self._walk(node, scope)
                named = re.fullmatch(r"\$\{?(\w+)(?::?(?:[-=](.*)|\?.*))?\}?", text)
                return known.get(named[1], named[2] or text) if named and self.variables is not None else text
        inner = [command.program for command in self._walk(node, scope)]
        if node.type == "command_substitution" and inner in (["mktemp"], ["pwd"]) and self.variables is not None:
            return "." if inner == ["pwd"] else f"{known.get('TMPDIR', '/tmp')}/tmp.new"
        return text

    def _quoted(self, node: Node, scope: tuple[int, ...]) -> str:
        raw, position, parts = node.text or b"", 1, []

        def literal(end: int) -> str:
            return re.sub(r'\\(["\\$`])', r"\1", raw[position:end].decode(errors="replace"))

        for child in node.named_children:
            if child.type != "string_content":
                spaces = len(child.text or b"") - len((child.text or b"").lstrip())
                parts += [literal(child.start_byte - node.start_byte + spaces), self._word(child, scope)]
                position = child.end_byte - node.start_byte
        return "".join([*parts, literal(-1)])


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace").strip()


def _leaves(node: Node) -> Iterator[Node]:
    for child in node.children:
        if child.type in _WORDS or not child.children:
            yield child
        else:
            yield from _leaves(child)


def program(words: list[str]) -> str:
    return PurePosixPath(words[0]).name


def simple_commands(script: str) -> list[list[str]]:
    """Returns each command's words and the files that it reads on stdin, without leading assignments."""
    found = []
    for command in Script(script).commands:
        words = command.words[1:] if command.program in ("time", "exec") else command.words
        if words:
            found.append([*words, *command.reads])
    return found


def inline_scripts(words: list[str]) -> list[str]:
    """Returns the scripts that the command gives to `sh -c` or a like shell."""
    is_shell = program(words) in SHELLS
    return [word for flag, word in pairwise(words) if is_shell and re.fullmatch(r"-[a-z]*c[a-z]*", flag)]


def every_command(script: str, depth: int = 0) -> list[list[str]]:
    """Returns the words of each command, including the commands inside `sh -c '...'`."""
    commands = simple_commands(script)
    inner = [text for words in commands for text in inline_scripts(words)] if depth < _MOST_NESTING else []
    return commands + [words for text in inner for words in every_command(text, depth + 1)]
