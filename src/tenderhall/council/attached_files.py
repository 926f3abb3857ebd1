"""The files that a session is given to examine."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from tenderhall_agents.workspaces.file_rules.ignored_files import LITTER
from tenderhall_agents.workspaces.local_repository import Repository
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import read_text
from tenderhall_base.text import clean, clip
from tenderhall_base.wire.council import MAX_FILES_CHARS, File

# Every frame reads all of it, so this keeps a trip within the default budget.
FOLDER_CHARS = 120_000

_LARGEST_BYTES, _LISTING_CHARS, _MOST_READ, _MOST_SHOWN = 1_000_000, 4_000, 5_000, 500
_SECRET_OR_NOISE = re.compile(
    r"""(^|/)(
        [^/]*\.env(?![._-]example)([._-][^/]*)? | \.envrc | \.netrc | \.npmrc | \.pypirc | \.pgpass | \.htpasswd
      | id_(rsa|dsa|ecdsa|ed25519)[^/]* | (\.git-)?credentials[^/]* | \.(ssh|kube|aws|gnupg|docker)/.* | kubeconfig
      | [^/]*(secrets?|passwords?|api[_-]?keys?|service[_-]account)([._-][^/]*)?\.(json|ya?ml|toml|txt|ini)
      | [^/]*\.(tfvars|tfstate(\.backup)?|pem|key|ppk|p12|lock|min\.js|svg|map) | [^/]*-lock\.(json|yaml)
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
_PRIVATE_KEY = re.compile(r"\s*(-----BEGIN[ A-Z]*PRIVATE KEY|PuTTY-User-Key-File)")


def gather(
    topic: str, paths: Sequence[Path], repo: Path | None, environment: Mapping[str, str], tell: Callable[[str], None]
) -> list[File]:
    """Reads each named file whole. From a folder or repository, it takes the files most relevant to the topic."""
    paths = [path.expanduser() for path in paths]
    texts = {str(path): read_text(path) for path in paths if not path.is_dir()}
    if (size := sum(map(len, texts.values()))) > MAX_FILES_CHARS:
        raise Invalid(f"these files hold {size:,} characters, and a session takes at most {MAX_FILES_CHARS:,}")
    found = {str(path): path for folder in paths if folder.is_dir() for path in _below(folder)}
    if repo:
        repository = Repository(repo.expanduser().resolve(), environment)
        found |= {name: repository.git.cwd / name for name in repository.git.paths("ls-files")}
    if found:
        chosen = _most_relevant(topic, found, min(FOLDER_CHARS, MAX_FILES_CHARS - size - _LISTING_CHARS))
        if not chosen:
            raise Invalid(f"none of the {len(found)} files is text that can be given; name one with --file")
        tell(f"Reading {len(chosen)} of {len(found)} files: those that are text, and bear most on the topic.")
        texts |= {"(a list of all files)": clip("\n".join(found), _LISTING_CHARS), **chosen}
    elif repo or len(texts) < len(set(paths)):
        raise Invalid(f"there is no file to read in {repo or next(path for path in paths if path.is_dir())}")
    return [File(path=clean(name), text=clean(text)) for name, text in texts.items()]


def _below(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name for name in folders if name == ".github" or not (name.startswith(".") or name in LITTER)
        )
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _most_relevant(topic: str, found: Mapping[str, Path], room: int) -> dict[str, str]:
    words = {word[:6] for word in re.findall(r"[^\W_]{4,}", topic.casefold())}

    def in_name(name: str) -> int:
        return sum(word in name.casefold() for word in words)

    texts = {}
    for name in sorted(found, key=in_name, reverse=True)[:_MOST_READ]:
        path = found[name]
        if not path.is_file() or path.is_symlink() or _SECRET_OR_NOISE.search(name):
            continue
        if path.stat().st_size <= _LARGEST_BYTES:
            with contextlib.suppress(Invalid):  # the file is not text
                if not _PRIVATE_KEY.match(text := read_text(path)):
                    texts[name] = text
    lowered = {name: text.casefold() for name, text in texts.items()}
    rarity = {word: 1 / (1 + sum(word in text for text in lowered.values())) for word in words}

    def bearing(name: str) -> tuple[float, int]:
        is_readme = name.casefold().startswith("readme")
        score = in_name(name) + is_readme + sum(rarity[word] for word in words if word in lowered[name])
        return score, -name.count("/")

    chosen: dict[str, str] = {}
    for place, name in enumerate(sorted(texts, key=bearing, reverse=True)):
        text = texts[name]
        if place < 3 and len(text) > room > _LISTING_CHARS:  # one of the best files is shortened, not passed over
            text = clip(text, room * 2 // 3)
        if 0 < len(text) <= room and len(chosen) < _MOST_SHOWN:
            chosen[name], room = text, room - len(text)
    return chosen
