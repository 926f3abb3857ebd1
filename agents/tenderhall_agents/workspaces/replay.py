"""The replay of a change on another commit. Only the change itself comes along, whatever the two histories share."""

from typing import NamedTuple

from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.git import FETCH, GitFailed
from tenderhall_agents.workspaces.tree import Tree
from tenderhall_base.files_and_disk import remove_tree


class Replayed(NamedTuple):
    tree: str
    conflicts: list[str]  # The tree has git's markers in these files.


def replay(clone: BareClone, base: str, commit: str, onto: str) -> Replayed:
    """Returns the tree of `onto` with the change from `base` to `commit`."""
    if base == onto:
        return Replayed(clone.git("rev-parse", f"{commit}^{{tree}}"), [])
    change = clone.commit(f"{commit}^{{tree}}", base, "the earlier work")
    folder = clone.path.with_name("merging")
    try:
        Tree(clone, folder).reset(onto)
        git, conflicts = clone.git_in(folder), []
        try:
            git("-c", "rerere.enabled=false", "cherry-pick", "--no-commit", change)
        except GitFailed:
            if not (conflicts := git.paths("diff", "--name-only", "--diff-filter=U")):
                raise
            git("add", "--update")
        tree = git("write-tree")
        git("update-ref", "HEAD", git("commit-tree", "-p", onto, "-m", "Replayed", tree))
        clone.git(*FETCH, folder, "HEAD")
        return Replayed(tree, conflicts)
    finally:
        remove_tree(folder)
