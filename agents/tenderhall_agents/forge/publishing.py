"""The push of a tender's work, and the opening or updating of its pull request. Any step may be repeated."""

from dataclasses import dataclass

from tenderhall_agents.forge import pull_request_text
from tenderhall_agents.forge.errors import Refusal
from tenderhall_agents.forge.protocol import Forge, Pull
from tenderhall_agents.forge.remote import Remote
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.base_commit import landed_as
from tenderhall_agents.workspaces.merging import landed_commits, resolutions
from tenderhall_agents.workspaces.merging.pull_request_branch import with_unpushed
from tenderhall_agents.workspaces.merging.replay import replay
from tenderhall_base.wire.forge import PullRequest
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import Status, Tender
from tenderhall_base.wire.verdicts import Listed


class Clash(Exception):
    """The work conflicts with what others have pushed to its branch meanwhile."""


@dataclass
class Publisher:
    forge: Forge
    remote: Remote
    clone: BareClone
    tender: Tender
    wanted: PullRequest
    work: Run

    def publish(self, pull: Pull | None) -> Pull:
        """`pull` is the open pull request, if there is one yet. Raises Refusal or Clash if the work cannot go out."""
        is_draft, base = self.tender.status == Status.REVIEW, pull.base if pull else self.wanted.base
        if not (tip := self.remote.fetch(base)):
            raise Refusal(f"{self.forge.login.url} has no branch {base}; push it first")
        template = "" if pull else pull_request_text.template_in(self.clone, tip)
        commit, has_changed = self._push(tip)
        differs = self._tree_of(commit) != self._tree_of(self.work.commit)
        if pull is None:
            title = pull_request_text.title_of(self.tender)
            body = pull_request_text.body_of(self.tender, template, differs=differs)
            return self.forge.open_pull(self.wanted.branch, base, title, body, is_draft=is_draft)
        if self.work.id not in (self.wanted.work, self.wanted.first):
            _say_once(self.forge, pull, pull_request_text.comment_on_revision(self.tender, has_changed=has_changed))
        if (body := pull_request_text.with_new_proof(pull.body, self.tender, differs=differs)) != pull.body:
            self.forge.edit(pull, body=body)
        # A person's own choice stands until the tender's state changes.
        if is_draft != pull.is_draft and (is_draft != self.wanted.is_draft or not self.wanted.work):
            self.forge.mark(pull, is_draft=is_draft)
        return self.forge.pull(pull.number)

    def _tree_of(self, commit: str) -> str:
        return self.clone.git("rev-parse", f"{commit}^{{tree}}")

    def _push(self, tip: str) -> tuple[str, bool]:
        """Returns the commit with which the branch has the work, and whether the work has made that commit."""
        clone, branch = self.clone, self.wanted.branch
        head = self.remote.fetch(branch)
        if head and (commit := landed_as(clone, self.work, head)):
            return commit, True
        tree, parent = self._on_its_branch(head) if head else self._on_the_base(tip)
        if tree == self._tree_of(parent):
            if head:
                return head, False
            raise Refusal(f"{self.wanted.base} has this work already")
        self.remote.push(clone, commit := landed_commits.make(clone, tree, parent, self.tender), branch, head)
        return commit, True

    def _on_the_base(self, tip: str) -> tuple[str, str]:
        """Only the work's own change goes out, never a commit that the user has not pushed."""
        parent = self.work.base if self.clone.contains(tip, self.work.base) else tip
        tree, conflicts = replay(self.clone, self.work.base, self.work.commit, parent)
        if conflicts:
            raise Refusal(
                f"The work starts from commits that the forge lacks, and without them it conflicts in"
                f" {Listed.of(conflicts)}. Push {self.wanted.base} first."
            )
        return tree, parent

    def _on_its_branch(self, head: str) -> tuple[str, str]:
        tree, conflicts = with_unpushed(self.clone, self.tender, self.work, head)
        if conflicts:
            raise Clash(f"Others have pushed to the pull request meanwhile, which conflicts in {Listed.of(conflicts)}.")
        first = next(run for run in self.tender.runs if run.id == self.wanted.first)
        # A row of equals signs may underline a heading.
        if marked := [path for path, sign in resolutions.new_markers(self.clone, self.work, first) if sign != "="]:
            raise Clash(f"Conflict markers are left in {Listed.of(marked)}.")
        return tree, head


def withdraw(forge: Forge, pull: Pull, reason: str) -> None:
    """Closes the pull request. Its branch stays, since a person may have pushed to it."""
    _say_once(forge, pull, f"{pull_request_text.mark_of('withdrawn')}\n{reason}")
    forge.edit(pull, state="closed")


def _say_once(forge: Forge, pull: Pull, text: str) -> None:
    """The first line of the text tells it from all others."""
    mark = text.partition("\n")[0]
    if not any(each.text.startswith(mark) for each in forge.comments(pull.number)):
        forge.say(pull.number, text)
