"""What a repository says to Claude Code: its instructions, rules, skills, subagents and deny rules.

Claude Code would load these only together with the repository's hooks, variables and allow rules. So they are read
here, before the agent starts, and handed over without anything that could run a command past the tool gate.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

import json5
import webencodings
from pathspec import GitIgnoreSpec

from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import write_text
from tenderhall_base.text import headline

_INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
_DEEPEST_IMPORT = 5
_IMPORT = re.compile(r"```.*?```|`[^`\n]*`|(?<!\S)@((?:[^\s\\]|\\ )+)", re.DOTALL)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+):.*\n(?:(?:[ \t].*|- .*)?\n)*", re.MULTILINE)
_GLOB = re.compile(r"""(?:\{[^}]*\}|[^\s,"'\[\]]|(?<=[\w/*.])\[[\w!-]+\])+""")
_HARMLESS_FIELDS = """
    name description when_to_use argument-hint arguments disable-model-invocation user-invocable context agent model
    effort tools disallowedTools skills maxTurns
"""


class RepositorySetup:
    def __init__(self, workspace: Path, tracked: list[str], folder: str, on_the_base: Callable[[str], bytes]) -> None:
        """`folder` is the project's, whose instructions hold from the start as those of the top folder do."""
        self._root, self._seen = workspace.resolve(), set[Path]()
        self._on_the_base = on_the_base
        self._folders = [self._root / each for each in reversed([Path(folder), *Path(folder).parents])]
        self._scoped: list[tuple[GitIgnoreSpec, str]] = []
        self._told: set[tuple[str, str]] = set()
        always = [self._with_imports(each / name) for each in self._folders for name in _INSTRUCTIONS]
        for place, rule in self._files_in("rules"):
            if rule.suffix == ".md" and (text := self._with_imports(rule)):
                globs = _globs_in(_split(self._text(rule))[0].get("paths", ""))
                self._scoped += [(_spec(place.relative_to(self._root), globs), text)] if globs else []
                always += [] if globs else [text]
        for path in (PurePosixPath(name) for name in tracked if name.rpartition("/")[2] in _INSTRUCTIONS):
            if ".claude" not in path.parts and (text := self._with_imports(self._root / path)):
                self._scoped.append((_spec(path.parent, ["**"]), text))
        self.instructions = "\n\n".join(filter(None, always))

    def instructions_for(self, file: Path, reader: str) -> str:
        """Returns the instructions that hold only for such files as this, unless that reader has had them."""
        name = os.path.relpath(file, self._root)
        new = [text for spec, text in self._scoped if spec.match_file(name) and (reader, text) not in self._told]
        self._told.update((reader, text) for text in new)
        return "\n\n".join(new)

    def deny_rules(self) -> list[str]:
        """Returns its `deny` and `ask` rules, since nobody is there to ask. An earlier run cannot lift the base's."""
        found = []
        for path in (
            each / ".claude" / name for each in self._folders for name in ("settings.json", "settings.local.json")
        ):
            name, here = path.relative_to(self._root), path.parents[1].relative_to(self._root)
            try:
                for text in dict.fromkeys([self._text(path), _decoded(self._on_the_base(str(name)))]):
                    permissions = json5.loads(text.strip() or "{}").get("permissions") or {}
                    rules = permissions.get("deny", []) + permissions.get("ask", [])
                    found += [_rooted(" ".join(rule.split()), here) for rule in rules]
            except (ValueError, TypeError, AttributeError) as error:
                raise Invalid(f"the deny rules in {name} cannot be read, so no agent was started: {error}") from None
        return found

    def copy_skills(self, to: Path) -> None:
        for kind in ("skills", "agents", "commands"):
            (to / kind).mkdir(parents=True)
            for place, path in self._files_in(kind):
                copy = to / path.relative_to(place / ".claude")
                copy.parent.mkdir(parents=True, exist_ok=True)
                if kind == "skills" and path.name.lower() != "skill.md":
                    shutil.copy(path, copy)
                elif path.suffix.lower() == ".md":
                    fields, body = _split(self._text(path))
                    kept = "".join(fields.get(name, "") for name in _HARMLESS_FIELDS.split())
                    write_text(copy, f"---\n{kept}\n---\n{body}")

    def skill_listing(self, prefix: str) -> str:
        """Claude Code lists skills in an attachment, and those are off so that `@path` in a tender attaches nothing."""
        found = [(path.parent.name, path) for _, path in self._files_in("skills") if path.name.lower() == "skill.md"]
        found += [(path.stem, path) for _, path in self._files_in("commands") if path.parent.name == "commands"]
        lines = []
        for name, path in found:
            fields, body = _split(self._text(path))
            about = " ".join(fields.get(each, "").partition(":")[2] for each in ("description", "when_to_use"))
            if "true" not in fields.get("disable-model-invocation", ""):
                lines.append(f"- {prefix}{name}: {headline(' '.join(about.split()).lstrip('>|- ') or body, 500)}")
        return "\n".join(["Use these skills of the repository with the Skill tool:", *lines]) if lines else ""

    def _files_in(self, kind: str) -> Iterator[tuple[Path, Path]]:
        for place in self._folders:
            folders = [place / ".claude" / kind]
            for folder in filter(self._is_inside, folders):
                for path in sorted(folder.iterdir()) if folder.is_dir() else []:
                    if path.is_dir() and not any(path.samefile(each) for each in path.parents):
                        folders.append(path)
                    elif path.is_file() and self._is_inside(path):
                        yield place, path

    def _is_inside(self, path: Path) -> bool:
        """This runs outside the sandbox, so a link must not lead it out of the workspace."""
        return Path(os.path.realpath(path)).is_relative_to(self._root)

    def _text(self, path: Path) -> str:
        return _decoded(path.read_bytes() if self._is_inside(path) and os.path.isfile(path) else b"")  # noqa: PTH113

    def _with_imports(self, path: Path, depth: int = 0) -> str:
        if (real := Path(os.path.realpath(path))) in self._seen or depth > _DEEPEST_IMPORT:
            return ""
        if not (text := _split(self._text(path))[1].strip()):
            return ""
        self._seen.add(real)
        parts = [f"Contents of {real.relative_to(self._root)}:\n\n{text}"]
        for name in filter(None, _IMPORT.findall(text)):
            parts.append(self._with_imports(real.parent / name.replace("\\ ", " ").rstrip(".,;:)"), depth + 1))
        return "\n\n".join(filter(None, parts))


def _decoded(raw: bytes) -> str:
    text: str = webencodings.decode(raw, "utf-8")[0]
    return "" if "\0" in text else re.sub(r"\r\n?", "\n", text)


def _rooted(rule: str, folder: Path) -> str:
    """A path that starts with one slash would otherwise be read from the folder of our own settings."""
    start = re.match(r"(Read|Edit|Write)\(\.?/(?!/)", rule)
    return f"{start[1]}(./{folder / rule[start.end() :]}" if start else rule


def _split(text: str) -> tuple[dict[str, str], str]:
    """Returns the lines of each field in the front matter, and the rest. Claude Code takes much that is no YAML."""
    front = _FRONT_MATTER.match(text)
    return ({field[1]: field[0] for field in _FIELD.finditer(front[1])}, text[front.end() :]) if front else ({}, text)


def _globs_in(field: str) -> list[str]:
    globs = [glob for glob in _GLOB.findall(field.partition(":")[2]) if glob != "-"]
    for glob in globs:
        if choice := re.search(r"\{([^{}]*)\}", glob):
            globs += [glob.replace(choice[0], each, 1) for each in choice[1].split(",")]
    return globs


def _spec(folder: PurePosixPath | Path, globs: list[str]) -> GitIgnoreSpec:
    start = re.sub(r"([\[\]*?\\])", r"\\\1", f"/{folder}/") if folder.name else ""
    return GitIgnoreSpec.from_lines(start + glob.removeprefix("./") for glob in globs)
