"""The operator's own rules, written like Claude Code's: `Bash(git push *)`, `Edit(deploy/**)`, `Text(project x)`."""

import difflib
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

from pathspec import GitIgnoreSpec

from tenderhall_constitution.acts import Act, Place
from tenderhall_constitution.built_in import BUILT_IN

_TOOLS = ("Bash", "Read", "Edit", "Write", "WebFetch", "WebSearch", "Glob", "Grep", "NotebookEdit", "Agent", "Text")
_TAKE_A_PATTERN = ("Bash", "Read", "Edit", "Write", "WebFetch", "Text")


def _globbed(text: str, pattern: str) -> bool:
    """Only `*` is special."""
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))


@dataclass(frozen=True)
class Pattern:
    tool: str
    shape: str

    @classmethod
    def parse(cls, rule: str) -> "Pattern":
        if re.fullmatch(r"mcp__[\w*-]+", rule):
            return cls(rule, "")
        written = re.fullmatch(r"(\w+) *(?:\((.*)\))?", rule, re.DOTALL)
        tool = next((tool for tool in _TOOLS if written and tool.lower() == written[1].lower()), None)
        if not (written and tool):
            near = difflib.get_close_matches(rule.partition("(")[0], [*BUILT_IN, *_TOOLS], 1, 0.75)
            hint = f"did you mean {near[0]}?" if near else f"for a command, write Bash({rule.partition('(')[0]} *)"
            raise ValueError(f"{rule!r} is neither a built-in rule nor a rule such as Bash(git push *); {hint}")
        shape = " ".join((written[2] or "").split())
        if (shape and tool not in _TAKE_A_PATTERN) or (tool == "Text" and not shape.strip("* ")):
            raise ValueError(f"{rule!r}: {tool} {'takes no' if shape and tool != 'Text' else 'needs a'} pattern")
        if tool in ("Read", "Edit", "Write"):
            GitIgnoreSpec.from_lines([shape])
        return cls("Edit" if tool == "Write" else tool, re.sub(r":\*$", " *", shape))

    def covers(self, act: Act, place: Place, *, widely: bool) -> bool:
        """A prohibition is read `widely`: with any further arguments or options, and for a folder above."""
        if self.tool in ("Read", "Edit"):
            touches = [touch for touch in act.touches if (touch.mode == "read") == (self.tool == "Read")]
            hits = [self._names(touch.path, place, touch.is_recursive and widely) for touch in touches]
            return any(hits) if widely else bool(hits) and all(hits)
        if self.tool.startswith("mcp__"):
            return _globbed(act.tool, self.tool) or act.tool.startswith(f"{self.tool}__")
        if act.tool != self.tool or not self.shape:
            return act.tool == self.tool
        if self.tool == "WebFetch":
            return self._is_host_of(act.url)
        lines = [act.line, " ".join(act.command.words)]
        return any(self.is_command(line, widely=widely) for line in lines) or (widely and self._is_among(act))

    def is_command(self, line: str, *, widely: bool = True) -> bool:
        stem = self.shape.removesuffix(" *")
        return _globbed(line, stem) or _globbed(line, f"{stem} *" if widely else self.shape)

    def _is_among(self, act: Act) -> bool:
        """Its subcommands come in order, and its options anywhere: `git push origin -f` is `git push -f`."""
        wanted = self.shape.removesuffix(" *").split()
        options = [word for word in wanted if word.startswith("-")]
        stem = " ".join(word for word in wanted if word not in options)
        words = act.command.words[1:]
        letters = {f"-{letter}" for word in words if re.fullmatch(r"-[a-zA-Z]+", word) for letter in word[1:]}

        def has(option: str) -> bool:
            is_bundle = re.fullmatch(r"-[a-zA-Z]{1,3}", option) and {f"-{each}" for each in option[1:]} <= letters
            return bool(is_bundle) or any(_globbed(word.partition("=")[0], option) for word in words)

        # An option's value looks like a subcommand, so the line is also tried without the word after each option.
        bare = [word for before, word in zip(["", *words], words, strict=False) if "-" not in before[:1] + word[:1]]
        lines = (act.plain_line, " ".join([act.command.program, *bare]))
        return all(map(has, options)) and any(_globbed(line, stem) or _globbed(line, f"{stem} *") for line in lines)

    def _names(self, path: Path, place: Place, or_above: bool) -> bool:
        shape = re.sub(r"^~(?=/|$)", lambda _: str(place.user), self.shape or "/**")
        if shape.startswith("/"):
            root, shape = Path("/"), "/" + shape.lstrip("/")
        else:
            root, shape = place.workspace, re.sub(r"^\./", "/", shape)
        if not path.is_relative_to(root):
            return False
        inside = str(path.relative_to(root))
        is_above = or_above and inside != "." and shape.lstrip("/").startswith(f"{inside}/")
        return is_above or GitIgnoreSpec.from_lines([shape]).match_file(inside)

    def _is_host_of(self, url: str) -> bool:
        domain = self.shape.lower().removeprefix("domain:").strip()
        host = (urlsplit(url).hostname or "").rstrip(".")
        return _globbed(host, domain) or host.endswith(f".{domain}")

    def is_said_in(self, folded_text: str) -> bool:
        phrase = ".{0,100}?".join(map(re.escape, self.shape.casefold().strip("* ").split("*")))
        before, after = (
            "" if end == "*" else edge for end, edge in ((self.shape[:1], r"(?<!\w)"), (self.shape[-1:], r"(?!\w)"))
        )
        return self.tool == "Text" and bool(re.search(before + phrase + after, folded_text))
