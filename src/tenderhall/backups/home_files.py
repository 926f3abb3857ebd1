"""The home's own files in a backup. Its secrets, settings, logs and live workspaces stay out."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from tenderhall.backups.archive import CHUNK_BYTES, Reader, Writer
from tenderhall.config.home import Home
from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.files_and_disk import write_bytes
from tenderhall_base.text import HALL_SECRET, REDACTED

FOLDER = "home"
_SETTINGS = ("agents", "constitution", "council")
_READ_BY_CONTAINERS = ("constitution", "council")  # a container may run as another user
_AGENTS_WORK = "kept"
_FOLDERS = (*_SETTINGS, _AGENTS_WORK)
_SHORTEST_TOKEN = 8


def folders(home: Home) -> list[Path]:
    return [home.path / name for name in _FOLDERS]


def _walk(root: Path, *, follow: bool, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yields everything below `root` that is not a folder."""
    for path in sorted(root.iterdir()) if root.is_dir() else []:
        if not path.is_dir() or (path.is_symlink() and not follow):
            yield path
        elif path.resolve() not in (inside := (*above, root.resolve())):
            yield from _walk(path, follow=follow, above=inside)


def save(home: Home, token: str, archive: Writer, warn: Callable[[str], None]) -> list[str]:
    """Adds the home's files, and returns the executable ones. Agents' symlinks stay out: they could lead anywhere."""
    own = home.secrets()
    known = [each for each in (token, own and own.mongo_key) if each and len(each) >= _SHORTEST_TOKEN]
    secret = re.compile("|".join([HALL_SECRET.pattern, *map(re.escape, known)]).encode())
    executable = []
    for folder in _FOLDERS:
        for path in _walk(home.path / folder, follow=folder in _SETTINGS):
            name = f"{FOLDER}/{path.relative_to(home.path).as_posix()}"
            if not path.is_file() or (folder == _AGENTS_WORK and path.is_symlink()):
                warn(f"{path} is left out, since it is no plain file")
            elif name.encode(errors="replace").decode() != name:
                warn(f"{path} is left out, since its name is not UTF-8")
            else:
                if os.access(path, os.X_OK):
                    executable.append(name)
                archive.add(name, _without(secret, path, warn))
    return executable


def _without(secret: re.Pattern[bytes], path: Path, warn: Callable[[str], None]) -> Iterator[bytes]:
    found = 0
    try:
        with path.open("rb") as stream:
            while chunk := stream.read(CHUNK_BYTES) + stream.readline(CHUNK_BYTES):
                chunk, count = secret.subn(REDACTED.encode(), chunk)
                found += count
                yield chunk
    except OSError as error:
        raise HallError(f"cannot read {path}: {error.strerror}") from error
    if found:
        warn(f"{path} holds a token or password of a hall's; the backup has {REDACTED} in its place")


def members(archive: Reader) -> dict[Path, str]:
    """Returns the names of the backup's home files, keyed by their paths within the home."""
    found = {}
    for name in archive.manifest.sha256:
        top, *steps = PurePosixPath(name).parts
        if top == FOLDER:
            if len(steps) < 2 or steps[0] not in _FOLDERS or ".." in steps:
                raise Invalid(f"the backup has the file {name}, which does not belong in a home")
            found[Path(*steps)] = name
    return found


def restore(home: Home, archive: Reader) -> Path | None:
    """Replaces the home's files with the backup's. Returns the folder to which others were moved, if any were."""
    wanted = members(archive)
    aside = home.path / "before-restore" / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    for folder in _FOLDERS if wanted else ():
        for path in list(_walk(home.path / folder, follow=False)):
            name = wanted.get(relative := path.relative_to(home.path))
            if not (name and _has_digest(path, archive.manifest.sha256[name])):
                (aside / relative).parent.mkdir(parents=True, exist_ok=True)
                if name and path.is_file() and not path.is_symlink():  # the hall is never without its charter
                    shutil.copy2(path, aside / relative)
                else:
                    shutil.move(path, aside / relative)
        for path in sorted((home.path / folder).rglob("*"), reverse=True):  # the top ones may be mounted in containers
            if path.is_dir() and not any(path.iterdir()):
                path.rmdir()
    for relative, name in wanted.items():
        mode = 0o755 if name in archive.manifest.executable else 0o644
        if relative.parts[0] not in _READ_BY_CONTAINERS:
            mode &= 0o700
        write_bytes(home.path / relative, archive.chunks(name), mode)
    return aside if aside.exists() else None


def _has_digest(path: Path, sha256: str) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == sha256
