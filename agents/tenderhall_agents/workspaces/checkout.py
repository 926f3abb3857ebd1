"""The workspace of a tender with a repository. All that reaches the user's repository is one new branch."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tenderhall_agents.protection import protected_by
from tenderhall_agents.workspaces import diffs, snapshot, splitting
from tenderhall_agents.workspaces.store import Store
from tenderhall_agents.workspaces.tree import MergeConflict, Tree, is_behind_a_link, merge
from tenderhall_agents.workspaces.work import Screen, Work
from tenderhall_base.errors import Invalid
from tenderhall_base.text import clean, headline
from tenderhall_base.wire.runs import Findings, Run
from tenderhall_base.wire.tenders import Tender

_UNDOING = "Put protected files back as they were"


def starting_commit(store: Store, tender: Tender, earlier: list[Tender]) -> str:
    """The tip of the tender's base, with the work of the tenders that it comes after."""
    start = store.repository.commit(tender.base or "HEAD")
    store.repository.require_whole(start)
    store.repository.require_writable(start, store.branch)
    for before in earlier:
        if before.repo == tender.repo and before.work and before.work.commit:
            try:
                start = merge(store, start, store.repository.commit(before.work.commit), f"Merge {before.id}")
            except MergeConflict as files:
                raise Invalid(
                    f"the work of {before.id}, which this comes after, conflicts in {files};"
                    f" land it first with `tenderhall tender merge {before.id}`"
                ) from None
    return start


class GitWorkspace:
    def __init__(
        self, path: Path, store: Store, tender: Tender, base: str, folder: str, is_secret: Callable[[str], bool]
    ) -> None:
        """The check runs in `folder`. The files are not there until `tree` has been reset."""
        self.path, self.store, self.tree = path, store, Tree(store, path)
        self.base = self.start = base
        self._installed: dict[str, int] = {}
        self._tender, self._folder, self._is_secret = tender, folder, is_secret

    def take_in(self, run: Run) -> bool:
        """Unless it conflicts with what is there. It is not committed, so that all of it is judged anew."""
        try:
            self.start = merge(self.store, self.start, run.commit, f"Merge {run.tender}")
        except MergeConflict:
            return False
        return True

    def note_installed(self, paths: set[str]) -> None:
        """These came with the set-up, and are not the agent's work."""
        self._installed = {path: snapshot.stamp(self.path / path) for path in paths}

    def collect(self, screen: Screen) -> Work:
        """What the agent has left so far. `publish` stores it."""
        found = snapshot.take(self.tree, self.base, self._installed)
        subject = f"{self._tender.id}: {headline(self._tender.title, 60)}"
        work = self._examine(self.store.commit(found.tree, self.base, subject), screen)
        work.findings.unstored = work.findings.unstored or clean(", ".join(found.unstored))
        return replace(work, left_out=found.left_out)

    def adopt(self, revision: str, screen: Screen) -> Work:
        """Work that is in the repository already. The base may have moved on since."""
        theirs = self.store.repository.commit(revision)
        if self.store.git("log", "-1", "--no-show-signature", "--format=%s", theirs) == _UNDOING:
            theirs = self.store.repository.commit(f"{theirs}^")  # What is protected may have changed.
        try:
            return self._examine(merge(self.store, self.base, theirs, f"Merge {revision}"), screen)
        except MergeConflict as files:
            raise Invalid(f"{revision} conflicts with the tender's base in {files}") from None

    def publish(self, work: Work, branch: str = "") -> Findings:
        found = work.findings
        if not found.commit:
            return found
        self.store.export_lfs(found.base, found.commit)
        self.store.export(found.commit, branch or self.store.branch)
        return found.model_copy(update={"branch": branch or self.store.branch})

    def set_aside(self, names: list[str], place: Path) -> bool:
        """Moves what was left out of the work to `place`, unless a tool can make it again."""
        sources = [self.path / name for name in names if not is_behind_a_link(self.path, name)]
        for source in sorted(sources):
            if source.exists() and not snapshot.is_a_tools(source):
                target = place / source.relative_to(self.path)
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)
        return place.exists()

    def detach(self) -> None:
        """Gives the agent's `.git` what it borrows from the store, so that the folder outlasts the run."""
        objects = self.path / ".git" / "objects"
        if not is_behind_a_link(self.path, ".git/objects/info/alternates") and (objects / "info").is_dir():
            (self.store.path / "objects").rename(objects / "borrowed")
            (objects / "info" / "alternates").unlink(missing_ok=True)
            (objects / "info" / "alternates").write_text("borrowed\n", encoding="utf-8")

    def _examine(self, commit: str, screen: Screen) -> Work:
        store, base = self.store, self.base
        diff = diffs.read(store, base, commit, self._is_secret)
        if not diff.paths:
            return Work(Findings(base=base), changed=False)
        if not screen(diff.new_text):
            stopped = Findings(base=base, diff_summary=store.summary(base, commit), unstored="its change")
            return Work(stopped, changed=True)
        undone = protected_by(self._tender.protect, diff.paths)
        if undone:
            # A commit on top, so that the branch ends with what was checked and the agent's version is not lost.
            commit = store.commit_with(commit, {path: store.files(base).get(path) for path in undone}, _UNDOING)
            diff = diffs.read(store, base, commit, self._is_secret)
        split = splitting.split(store, base, commit, diff, self._tender, self._folder)
        findings = Findings(base=base, commit=commit, diff_summary=store.summary(base, commit))
        return Work(findings, bool(diff.paths), split, undone=undone, large=diff.large)
