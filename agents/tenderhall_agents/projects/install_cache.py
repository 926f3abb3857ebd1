"""The cache of what set-ups have installed.

A workspace gets a copy, never a link, so that nothing done in one reaches the next. Copying takes a while, so a spare
copy is made ahead and only moved in.
"""

import contextlib
import logging
import os
import secrets
import stat
import subprocess
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from tenderhall_agents.workspaces.fingerprints import seal, walk
from tenderhall_base.files_and_disk import remove_tree, write_text

_RECORD = "install.json"
_LARGEST_TEXT = 2**20

log = logging.getLogger(__name__)


class Install(BaseModel):
    needs: dict[str, str]  # What the set-up read beyond its manifests, each with a digest.
    paths: list[str]
    home: str = ""  # The copy of the project's home with which it was made, if any.
    origin: str = ""  # The workspace in which it was made.
    naming_origin: list[str] = []
    size: int = 0
    seals: dict[str, str] = {}  # The original and the spare each have a seal.


@dataclass(frozen=True)
class Installs:
    root: Path
    limit_bytes: float

    def lock(self, key: str) -> Path:
        """Returns the lock file that must be held while that key's installs are restored or kept."""
        return self.root / f"{key}.lock"

    def restore(self, key: str, digest: Callable[[str], str], workspace: Path) -> Install | None:
        """Puts a cached install in the workspace, and returns it. Returns None if no install fits."""
        for entry, install in _entries(self.root, f"{key}-*"):
            if any(digest(path) != wanted for path, wanted in install.needs.items()):
                continue
            if not (_is_sealed(entry, install, "spare") or _make_spare(entry, install)):
                log.warning("the install in %s was altered, and is made again", entry)
                remove_tree(entry)
                continue
            _move_in(entry / "spare", install, workspace)
            self._prepare_next(key, entry)
            return install
        return None

    def keep(self, key: str, install: Install, workspace: Path) -> None:
        for entry, earlier in _entries(self.root, f"{key}-*"):
            if earlier.needs == install.needs:
                remove_tree(entry)
        install.origin = str(workspace)
        for path, status in (each for name in install.paths for each in walk(workspace / name)):
            install.size += 2 * status.st_blocks * 512
            if _names(path, status, os.fsencode(workspace)):
                install.naming_origin.append(os.path.relpath(path, workspace))
        if install.size > self.limit_bytes:
            return
        entry = self.root / f"{key}-{secrets.token_hex(4)}"
        try:
            (entry / "files").mkdir(parents=True)
            for name in install.paths:
                _copy(workspace / name, entry / "files" / name)
            install.seals["files"] = seal(entry / "files")
            write_text(entry / _RECORD, install.model_dump_json())
        except (OSError, subprocess.CalledProcessError) as error:
            log.warning("cannot keep an install: %s", error)
            remove_tree(entry)
            return
        self._prepare_next(key, entry)
        self.trim(but=entry)

    def trim(self, but: Path | None = None) -> None:
        """Removes installs until the cache fits its limit, the least recently used first."""
        entries = list(_entries(self.root, "*-*"))
        excess = sum(install.size for _, install in entries) - self.limit_bytes
        for entry, install in reversed(entries):
            if excess > 0 and entry != but:
                key = entry.name.partition("-")[0]
                is_held = but is not None and but.name.startswith(key)
                with contextlib.suppress(Timeout), contextlib.nullcontext() if is_held else FileLock(self.lock(key), 0):
                    remove_tree(entry)
                    excess -= install.size

    def forget(self, run_id: str) -> None:
        """Removes the installs that served only this run, and their locks."""
        for lock in self.root.glob(self.lock(for_one_run("*", run_id)).name):
            with FileLock(lock):  # A spare may be in the making.
                for entry in self.root.glob(f"{lock.stem}-*"):
                    remove_tree(entry)
            lock.unlink(missing_ok=True)

    def clear_unfinished(self) -> None:
        for entry in self.root.glob("*-*"):
            if not (entry / _RECORD).exists():
                remove_tree(entry)

    def _prepare_next(self, key: str, entry: Path) -> None:
        def prepare() -> None:
            with FileLock(self.lock(key)), contextlib.suppress(OSError, subprocess.CalledProcessError):
                for _, install in _entries(self.root, entry.name):
                    if not (entry / "spare").exists():
                        _make_spare(entry, install)

        threading.Thread(target=prepare, daemon=True).start()


def for_one_run(key: str, run_id: str) -> str:
    return f"{key}_{run_id}"


def _entries(root: Path, pattern: str) -> Iterator[tuple[Path, Install]]:
    """Yields the cached installs, the most recently used first."""
    found = []
    for record in root.glob(f"{pattern}/{_RECORD}"):
        with contextlib.suppress(OSError, ValidationError):
            found.append((record.stat().st_mtime, record.parent, Install.model_validate_json(record.read_bytes())))
    yield from ((entry, install) for _, entry, install in sorted(found, key=lambda each: -each[0]))


def _make_spare(entry: Path, install: Install) -> bool:
    remove_tree(entry / "spare")
    if not _is_sealed(entry, install, "files"):
        return False
    _copy(entry / "files", entry / "spare")
    install.seals["spare"] = seal(entry / "spare")
    write_text(entry / _RECORD, install.model_dump_json())
    return True


def _move_in(spare: Path, install: Install, workspace: Path) -> None:
    """Scripts and editable installs name the workspace in which they were made, and must now name this one."""
    old, new = os.fsencode(install.origin), os.fsencode(workspace)
    for path in (spare / name for name in install.naming_origin):
        if path.is_symlink():
            target = os.fsencode(path.readlink()).replace(old, new)
            path.unlink()
            path.symlink_to(os.fsdecode(target))
        else:
            before = path.stat()
            path.chmod(before.st_mode | stat.S_IWUSR)
            path.write_bytes(path.read_bytes().replace(old, new))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # Build tools must not see a change.
    for name in install.paths:
        target_path = workspace / name
        if not os.path.lexists(target_path) and target_path.resolve().is_relative_to(workspace.resolve()):
            target_path.parent.mkdir(parents=True, exist_ok=True)
            (spare / name).rename(target_path)
    remove_tree(spare)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-a", source, target], check=True, capture_output=True)


def _names(path: str, status: os.stat_result, origin: bytes) -> bool:
    if stat.S_ISLNK(status.st_mode):
        return origin in os.fsencode(Path(path).readlink())
    if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_TEXT:
        return False
    content = Path(path).read_bytes()
    return origin in content and b"\0" not in content


def _is_sealed(entry: Path, install: Install, name: str) -> bool:
    return (entry / name).is_dir() and seal(entry / name) == install.seals.get(name)
