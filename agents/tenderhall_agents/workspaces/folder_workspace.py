"""The workspace of a tender with no repository: an empty folder, whose files are kept by hash."""

import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from tenderhall_agents.workspaces.collected_work import Screen, Work
from tenderhall_agents.workspaces.file_rules.ignored_files import LITTER
from tenderhall_base.files_and_disk import remove_tree, write_bytes
from tenderhall_base.text import clean
from tenderhall_base.wire.runs import MAX_FILE_BYTES, MAX_FILES, Findings, ProducedFile
from tenderhall_base.wire.verdicts import Listed

_MAX_TOTAL_BYTES = 64 * 2**20
_FILES_SHOWN = 20
_litter = shutil.ignore_patterns(*LITTER, ".git")


def as_text(files: list[ProducedFile], fetch: Callable[[str], bytes]) -> str:
    """Returns stored files as a prompt shows them."""
    shown = [file for file in files if file.kept][:_FILES_SHOWN]
    return "\n".join(f"{file.path}:\n{clean(fetch(file.sha256).decode(errors='replace'))}" for file in shown)


class FolderWorkspace:
    def __init__(self, path: Path, outbox: Path) -> None:
        """Files to be stored are copied into `outbox`, under their hashes."""
        self.path = path
        self._outbox = outbox
        path.mkdir(exist_ok=True)

    def restore(self, files: list[ProducedFile], fetch: Callable[[str], bytes]) -> None:
        for file in files:
            target = (self.path / file.path).resolve()
            if file.kept and target.is_relative_to(self.path.resolve()):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(fetch(file.sha256))
                if file.is_executable:
                    target.chmod(target.stat().st_mode | stat.S_IXUSR)

    def collect(self, screen: Screen) -> Work:
        leaves = list(self._leaves())
        # Only regular files are stored, since a link could point at anything on this host.
        paths = [path for path in leaves if path.is_file() and not path.is_symlink()]
        omitted = Listed.of(str(path.relative_to(self.path)) for path in leaves if path.is_symlink() or path.is_dir())
        names = {path: clean(str(path.relative_to(self.path))) for path in paths}
        files, room = [], _MAX_TOTAL_BYTES
        for path in paths[:MAX_FILES]:
            size, is_executable = path.stat().st_size, bool(path.stat().st_mode & stat.S_IXUSR)
            with path.open("rb") as content:
                sha256 = hashlib.file_digest(content, "sha256").hexdigest()
            if kept := size <= min(MAX_FILE_BYTES, room):
                room -= size
                write_bytes(self._outbox / sha256, [path.read_bytes()])
            files.append(
                ProducedFile(path=names[path], sha256=sha256, size=size, kept=kept, is_executable=is_executable)
            )
        stored = {file.path: (self._outbox / file.sha256).read_bytes() for file in files if file.kept}
        if files and not screen({path: content.decode(errors="replace") for path, content in stored.items()}):
            remove_tree(self._outbox)
            files, omitted = [], Listed()
        lost = Listed.of(set(names.values()) - {file.path for file in files if file.kept})
        return Work(Findings(files=files, unstored=str(lost), omitted=str(omitted)), changed=bool(paths))

    def _leaves(self) -> Iterator[Path]:
        """Yields files, links and empty folders, but no litter."""
        for folder, subfolders, names in os.walk(self.path):
            skipped = _litter(folder, subfolders + names)
            subfolders[:] = sorted(set(subfolders) - skipped)
            links = [name for name in subfolders if Path(folder, name).is_symlink()]
            here = sorted({*names, *links} - skipped)
            yield from (Path(folder, name) for name in here)
            if not (here or subfolders or Path(folder) == self.path):
                yield Path(folder)

    def copy_to(self, destination: Path, source: Path | None = None) -> None:
        def left_out(folder: str, names: list[str]) -> set[str]:
            special = {name for name in names if Path(folder, name).is_fifo() or Path(folder, name).is_socket()}
            return _litter(folder, names) | special

        shutil.copytree(source or self.path, destination, symlinks=True, ignore=left_out)
