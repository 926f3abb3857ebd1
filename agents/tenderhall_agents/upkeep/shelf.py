"""The shelf, `refs/tenderhall/`, which keeps work that is no longer worth a place in the list of branches.

Git finds `tenderhall/NAME` under `refs/` as well as under `refs/heads/`, so the work keeps its name.
"""

import re
from typing import NamedTuple

from tenderhall_agents.workspaces.branch_and_commit_names import AGENTS_ADDRESS
from tenderhall_agents.workspaces.local_repository import Repository
from tenderhall_base.wire.upkeep import Branches

_REF = re.compile(r"refs/(heads/)?(?P<name>tenderhall[/-](?P<tender>TENDER-\d+)-(?P<run>[0-9a-f]{6})(-\d+)?)")
_PLACES = ("refs/heads/tenderhall/", "refs/heads/tenderhall-*", "refs/tenderhall/", "refs/tenderhall-*")


class _Ref(NamedTuple):
    full: str
    name: str
    run: str
    commit: str
    committer: str


class Shelf:
    def __init__(self, repository: Repository) -> None:
        self._repository, self._refs = repository, dict[str, list[_Ref]]()
        listed = repository.git("for-each-ref", "--format=%(refname) %(objectname) %(committeremail)", *_PLACES)
        for full, commit, committer in (row.split(" ", 2) for row in listed.split("\n") if row):
            if named := _REF.fullmatch(full):
                ref = _Ref(full, named["name"], named["run"], commit, committer)
                self._refs.setdefault(named["tender"], []).append(ref)

    def tidy(self, branches: Branches) -> bool:
        """Moves a tender's refs to where they belong. Returns False if one has to wait, since the user is on it."""
        runs, is_done = {run[:6] for run in branches.runs}, True
        refs = [ref for ref in self._refs.get(branches.tender, []) if ref.run in runs]
        for ref in refs:
            place = f"refs/heads/{ref.name}" if ref.name == branches.wanted else f"refs/{ref.name}"
            # A run that was cancelled or judged again has left a commit that is on no record.
            is_ours = ref.commit in branches.commits or ref.committer == f"<{AGENTS_ADDRESS}>"
            is_taken = any(other.full == place and other.commit != ref.commit for other in refs)
            if ref.full == place or is_taken or not is_ours:
                continue
            if self._repository.is_in_use(ref.name):
                is_done = False
            else:
                self._repository.move_ref(ref.full, place, ref.commit)
        return is_done
