"""The move of the user's branch. If it is checked out, its files change wholly or not at all.

Git writes files one by one. So a note on disk says which it is about to write, and outlasts a runner that is killed.
"""

import hashlib
import json
import logging
import os
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from tenderhall_agents.process.cancellation import holding
from tenderhall_agents.workspaces.agent_changes import stamp
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.git import Git, GitFailed, as_input, as_variables
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import write_text
from tenderhall_base.processes import end_marked

_MARK = "TENDERHALL_LANDING"
_LONGEST_MOVE = 600
# With these, git refuses and changes nothing if it would overwrite a file that is not committed.
_CAREFUL = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")

log = logging.getLogger(__name__)


class _Note(BaseModel):
    checkout: str
    branch: str
    tip: str
    commit: str
    untouched: dict[str, int]  # Git may write these paths, which the user has not changed. Each has its stamp.
    started: float


def tip_of(clone: BareClone, branch: str) -> str:
    try:
        return clone.repository.commit(f"refs/heads/{branch}")
    except Invalid:
        raise Invalid(f"{branch} is not a branch of {clone.repository.name}; name one with --into") from None


def uncommitted(clone: BareClone, branch: str) -> set[str]:
    """Returns the paths that the user has changed or added in the checkout of the branch, if there is one."""
    checkout = clone.repository.checkout_of(branch)
    if checkout is None:
        return set()
    rows = clone.git_in(checkout).paths("status", "--porcelain", "--no-renames", "-uall", "--ignored=matching")
    return {row[3:] for row in rows}


def move(clone: BareClone, branch: str, tip: str, commit: str, notes: Path, stop: threading.Event) -> bool:
    """Moves the branch to `commit`. Returns False if someone else has moved it from `tip`, even at the last moment."""

    def is_at_tip() -> bool:
        clone.repository.refresh()
        return tip_of(clone, branch) == tip

    checkout = clone.repository.checkout_of(branch)
    if checkout:
        clone.export(commit)
    if not is_at_tip():
        return False
    try:
        if checkout:
            _move_with_its_files(_plan(clone, checkout, branch, tip, commit), notes, clone.environment, stop)
        else:
            clone.export(commit, branch)
    except Invalid:
        if is_at_tip():
            raise
        return tip_of(clone, branch) == commit  # Only the reply to a push was lost.
    return True


def _plan(clone: BareClone, checkout: Path, branch: str, tip: str, commit: str) -> _Note:
    fields = clone.git.paths("diff-tree", "-r", "--no-renames", "--name-status", tip, commit)
    own = uncommitted(clone, branch)
    changes = {path: (kind, stamp(checkout / path)) for kind, path in zip(fields[::2], fields[1::2], strict=True)}
    untouched = {path: was for path, (kind, was) in changes.items() if path not in own and (kind == "A") == (not was)}
    return _Note(
        checkout=str(checkout), branch=branch, tip=tip, commit=commit, untouched=untouched, started=time.time()
    )


def _move_with_its_files(note: _Note, notes: Path, environment: Mapping[str, str], stop: threading.Event) -> None:
    path = notes / f"{hashlib.sha256(os.fsencode(note.checkout)).hexdigest()[:24]}.json"
    notes.mkdir(mode=0o700, exist_ok=True)
    with holding(path.with_suffix(".lock"), stop):
        write_text(path, json.dumps(note.model_dump()))  # Pydantic's own JSON cannot hold a name that is not UTF-8.
        # The user's own options, such as --squash, could leave the branch where it is.
        variables = as_variables({f"branch.{note.branch}.mergeOptions": ""}) | {_MARK: str(path)}
        git = Git(Path(note.checkout), environment, GIT_LFS_SKIP_SMUDGE="0", **variables)
        try:
            git("merge", "-q", *_CAREFUL, note.commit)
        except GitFailed as error:
            if not error.said:  # Git was killed.
                _remove_our_locks(git, note)
            _put_back(git, note)
            path.unlink()
            told = f"nothing was merged, since the checkout of {note.branch} could not be updated. {error}"
            raise Invalid(told) from error
        path.unlink()


def undo_interrupted(notes: Path, environment: Mapping[str, str], stop: threading.Event) -> None:
    """Puts back each checkout that a killed runner has left half changed."""
    for path in notes.glob("*.json"):
        with holding(path.with_suffix(".lock"), stop):
            if not path.exists():  # The move was still under way.
                continue
            end_marked(_MARK, str(path), grace=2)
            try:
                note = _Note.model_validate(json.loads(path.read_bytes()))
                if Path(note.checkout).is_dir():
                    git = Git(Path(note.checkout), environment, GIT_LFS_SKIP_SMUDGE="0")
                    _remove_our_locks(git, note)
                    _put_back(git, note)
            except (GitFailed, OSError, ValueError) as error:
                log.error("cannot undo the interrupted merge in %s, and will try again: %s", path, error)
            else:
                path.unlink()


def _remove_our_locks(git: Git, note: _Note) -> None:
    for name in ("index", "HEAD", "ORIG_HEAD", f"refs/heads/{note.branch}"):
        lock = git.cwd / git("rev-parse", "--git-path", f"{name}.lock")
        # A file's time comes from a coarser clock than ours.
        if lock.exists() and -0.02 <= lock.stat().st_mtime - note.started < _LONGEST_MOVE:
            lock.unlink()


def _put_back(git: Git, note: _Note) -> None:
    """Undoes a half-done move. A file that the user has edited since stays as it is."""
    if git("rev-parse", "HEAD") != note.tip:
        return
    root, old, new = git.cwd, git.files(note.tip), git.files(note.commit)
    written = [
        path for path, was in note.untouched.items() if stamp(root / path) != was and _is_gits(git, path, new.get(path))
    ]
    if not written:
        return
    absent = f"0 {'0' * len(note.tip)}"
    rows = sorted(f"{old.get(path, absent)}\t{path}" for path in note.untouched)
    git("update-index", "-z", "--index-info", stdin=as_input(rows))
    for path in (root / name for name in written if name not in old):
        path.unlink()
        while (path := path.parent) != root and not any(path.iterdir()):
            path.rmdir()
    git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=as_input([p for p in written if p in old]))


def _is_gits(git: Git, name: str, entry: str | None) -> bool:
    """Returns whether git has removed the file, or has written all or the start of its new content."""
    path = git.cwd / name
    if not (path.is_symlink() or path.is_file()):
        return not path.is_dir() or entry is None
    if entry is None:
        return False
    blob = entry.split()[2]
    if path.is_symlink():
        return path.readlink() == Path(git("cat-file", "blob", blob))
    content = path.read_bytes()
    return git("hash-object", "--", name) == blob or git.raw("cat-file", "blob", blob).startswith(content)
