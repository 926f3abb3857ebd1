"""The files of a checkout that a set-up depends on, found from the times at which they were last read."""

import contextlib
import hashlib
import os
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path

from tenderhall_agents.workspaces.file_rules.manifests import is_manifest
from tenderhall_agents.workspaces.submodule_sources import links_in

_EVERYTHING = "/"
_PROSE = ("README", "LICEN", "CHANGE", "AUTHORS", "COPYING", "NOTICE", ".")


@contextlib.contextmanager
def watching(root: Path, files: Mapping[str, str]) -> Iterator[list[str]]:
    """Yields a list. On exit it has each file that was read, and each folder searched for them, ending in `/`."""
    read: list[str] = []
    folders = {str(parent) for folder in set(map(posixpath.dirname, files)) for parent in Path(folder, "_").parents}
    before = {name: _rewound(f"{root}/{name}") for name in (*files, *folders)}
    yield read
    if not _records_reads(root.parent):
        read.append(_EVERYTHING)
        return
    touched = [name for name, moment in before.items() if _last_read(f"{root}/{name}") != moment]
    plain_files = files.keys() - links_in(files).keys()
    read += [name for name in touched if name in plain_files and not is_manifest(name)]
    sources = [name for name in read if not posixpath.basename(name).upper().startswith(_PROSE)]
    holding_sources = {str(parent) for name in sources for parent in Path(name).parents}
    read += [f"{name}/" for name in touched if name in holding_sources]


def digest(files: Mapping[str, str], name: str) -> str:
    """Returns a digest that changes when the file does, or when the folder gains or loses an entry."""
    if not name.endswith("/"):
        return files.get(name, "")
    if name == _EVERYTHING:
        return hashlib.sha256(repr(files).encode()).hexdigest()
    prefix = name.removeprefix("./")
    entries = {path.removeprefix(prefix).partition("/")[0] for path in files if path.startswith(prefix)}
    return hashlib.sha256(repr(sorted(entries)).encode()).hexdigest()


def _rewound(path: str) -> int | None:
    """Rewinds and returns the access time. Most systems note a read only if the last was before the last change."""
    with contextlib.suppress(OSError):
        if (status := os.lstat(path)).st_atime_ns > status.st_mtime_ns:
            os.utime(path, ns=(0, status.st_mtime_ns), follow_symlinks=False)
    return _last_read(path)


def _last_read(path: str) -> int | None:
    with contextlib.suppress(OSError):
        return os.lstat(path).st_atime_ns
    return None


def _records_reads(folder: Path) -> bool:
    """Returns whether the disk records reads. One that is mounted with `noatime` does not."""
    probe = folder / "probe"
    probe.unlink(missing_ok=True)
    probe.write_bytes(b"probe")
    os.utime(probe, (0, probe.stat().st_mtime))
    probe.read_bytes()
    was_noted = probe.stat().st_atime > 0
    probe.unlink()
    return was_noted
