"""What a resolution of a conflict has done to the two sides. It is compared word by word, since it may join lines."""

import re
from collections import Counter
from dataclasses import dataclass

from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.merging.replay import replay
from tenderhall_base.text import clean, clip, headline
from tenderhall_base.wire.runs import Findings

_WORD = re.compile(rb"\w+|[^\w\s]")
_MARKER = re.compile(rb"^(?:<{7,} |>{7,} |\|{7,} |={7}\r?$)", re.MULTILINE)
_HUNK = re.compile(rb"^<{7,} .*?\n(.*?)^\|{7,} .*?\n(.*?)^={7,}\r?\n(.*?)^>{7,} .*?$", re.MULTILINE | re.DOTALL)
_LINES_TOLD = 20


@dataclass(frozen=True)
class Resolution:
    marked: list[str]  # These files still have conflict markers.
    lost: str
    only_resolves: bool


def examine(clone: BareClone, accepted: Findings, made: Findings) -> Resolution:
    """Compares the work that was `made` with git's own merge of the `accepted` work into the same base."""
    merged, conflicts = replay(clone, accepted.base, accepted.commit, made.base)
    touched = clone.git.paths("diff-tree", "-r", "--name-only", "--no-renames", merged, made.commit)
    own = _changed_words(clone, accepted.base, accepted.commit)
    # Where the branch has renamed something, the work has to follow.
    outdated = -_changed_words(clone, accepted.base, made.base)
    lost, stays_inside = list[str](), set(touched) <= set(conflicts)
    for path in dict.fromkeys([*conflicts, *touched]):
        before, after = clone.content(merged, path), clone.content(made.commit, path)
        is_marked = path in conflicts and _HUNK.search(before)
        if path in conflicts and not is_marked:
            lost.append(f"{path}: git could not mark this conflict, so one side's change may be gone")
        elif b"\0" in before + after or not (before or after):
            if clone.files(merged).get(path) != clone.files(accepted.base).get(path):
                lost.append(f"{path}: it undoes or replaces what one side had made of this file")
        else:
            old, new = (_words(clone.content(commit, path)) for commit in (accepted.base, made.base))
            added = {word for word in +own if word not in outdated} | set(new - old)
            lost += [f"{path}: {line}" for line in _lost_lines(before, after, added, {*-own, *(old - new)})]
            stays_inside &= _keeps_what_is_outside(before, after)
    more = [f"and {len(lost) - _LINES_TOLD} more"] if lost[_LINES_TOLD:] else []
    told = clip(clean("\n".join([*lost[:_LINES_TOLD], *more])), 5_000)
    marked = [path for path, _ in new_markers(clone, made, accepted)]
    return Resolution(sorted(set(marked)), told, stays_inside and not lost)


def new_markers(clone: BareClone, made: Findings, accepted: Findings) -> list[tuple[str, str]]:
    """Returns the files and the signs of the markers that `made` adds. Those of the accepted work are meant."""
    return list(_markers_added(clone, made) - _markers_added(clone, accepted))


def _markers_added(clone: BareClone, work: Findings) -> Counter[tuple[str, str]]:
    found = Counter[tuple[str, str]]()
    if work.commit and clone.git.has(work.commit):
        asked = ("-r", "--name-only", "--no-renames", "-G^[<>|=]{7}", work.base, work.commit)
        for path in clone.git.paths("diff-tree", *asked):
            old, new = (_MARKER.findall(clone.content(commit, path)) for commit in (work.base, work.commit))
            found.update((path, chr(marker[0])) for marker in (Counter(new) - Counter(old)).elements())
    return found


def _words(text: bytes) -> Counter[bytes]:
    return Counter(_WORD.findall(text))


def _changed_words(clone: BareClone, base: str, commit: str) -> Counter[bytes]:
    """Returns how many times each word was added. It is negative for one that was removed."""
    found, is_in_a_hunk = Counter[bytes](), False
    with clone.git.spooled("diff-tree", "-r", "-M", "-p", "-U0", base, commit) as patch:
        for line in patch:
            is_in_a_hunk = line.startswith(b"@@") or (is_in_a_hunk and not line.startswith(b"diff "))
            if is_in_a_hunk and line.startswith(b"+"):
                found.update(_words(line[1:]))
            elif is_in_a_hunk and line.startswith(b"-"):
                found.subtract(_words(line[1:]))
    return found


def _lost_lines(merged: bytes, resolved: bytes, added: set[bytes], removed: set[bytes]) -> list[str]:
    """Returns the lines whose new words are gone, and those that a side has removed and that are back."""
    rest = _HUNK.sub(b"", merged)
    least, most, sides = _words(rest), _words(rest), [rest]
    for branch, base, work in _HUNK.findall(merged):
        sides += [branch, work]
        old, ours, theirs = _words(base), _words(branch), _words(work)
        for word in {*old, *ours, *theirs}:
            # Both sides may have made the same change, or each its own.
            both, changes = ours[word] + theirs[word] - old[word], (ours[word] - old[word], theirs[word] - old[word])
            once = old[word] + max(changes, key=abs) if changes[0] * changes[1] > 0 else both
            least[word] += max(min(both, once), 0)
            most[word] += max(both, once, 0)
        added |= {*(ours - old), *(theirs - old)}
        removed |= {*(old - ours), *(old - theirs)}
    have, lines, earlier = _words(resolved), resolved.splitlines(), b"\n".join(sides).splitlines()
    gone, back = added & set(least - have), removed & set(have - most)
    dropped = [b"- " + line.strip() for line in (Counter(earlier) - Counter(lines)) if gone & set(_words(line))]
    kept = Counter(rest.splitlines())
    revived = [b"+ " + line.strip() for line in (Counter(lines) - kept) if back & set(_words(line))]
    return [headline(line.decode(errors="replace"), 200) for line in (*dropped, *revived)]


def _keeps_what_is_outside(merged: bytes, resolved: bytes) -> bool:
    """Returns whether only the marked places differ, and hold no word that the file did not have."""
    pieces = _HUNK.split(merged)
    if not set(re.findall(rb"\w+", resolved)) <= set(_words(merged)):
        return False
    first, *others = (piece.strip() for piece in pieces[::4])
    if not others or not (resolved.strip().startswith(first) and resolved.strip().endswith(others[-1])):
        return False
    at = len(first)
    for piece in others:
        if (at := resolved.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True
