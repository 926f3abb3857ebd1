"""The steps that a run on a repository takes before an agent is paid: its base, its set-up and the baseline."""

import contextlib
from dataclasses import dataclass, replace

from tenderhall_agents.projects.setup import Setup, SetupFailed
from tenderhall_agents.proof import baseline
from tenderhall_agents.proof.check_outcome import Outcome
from tenderhall_agents.proof.judge import Judge, terms_of
from tenderhall_agents.run import guests_work, starting_point
from tenderhall_agents.run.site import Site, as_found, examined
from tenderhall_agents.run.starting_point import Start
from tenderhall_agents.session import Session
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.base_commit import starting_commit
from tenderhall_agents.workspaces.branch_and_commit_names import is_an_agents
from tenderhall_agents.workspaces.repository_workspace import GitWorkspace
from tenderhall_agents.workspaces.tree import Tree
from tenderhall_base.errors import Invalid
from tenderhall_base.text import clip
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.projects import Baseline, Project
from tenderhall_base.wire.tenders import Tender


@dataclass(frozen=True)
class Prepared:
    tender: Tender  # It has the base and the check that were found for it.
    setup: Setup
    judge: Judge
    baseline: Outcome | None
    start: Start

    def workspace(self, site: Site, base: str = "") -> GitWorkspace:
        setup, is_secret = self.setup, site.recorder.holds_a_secret
        return GitWorkspace(site.folder / "work", setup.clone, self.tender, base or setup.base, setup.folder, is_secret)

    def news(self, lease: Lease) -> Baseline | None:
        """Returns what federation does not know yet about the project and the baseline, or None."""
        project, base = self.setup.project, self.baseline
        fails = base is not None and not base.passes
        project = project.model_copy(update={"found_hosts": self.setup.found_hosts()})
        is_known = not lease.project or project == lease.project.model_copy(update={"is_examined": True})
        if is_known and self.tender == lease.tender and not fails:
            return None
        return Baseline(
            runner=lease.run.runner,
            attempt=lease.run.attempt,
            found=as_found(self.setup, self.tender.base),
            check=self.tender.check,
            commit=self.setup.base,
            failure=f"{base.failure()}\n{clip(base.output, 2_000)}" if base and fails else "",
        )


def prepare(site: Site, lease: Lease, clone: BareClone, session: Session) -> Prepared:
    tender = lease.tender.model_copy(update={"base": lease.tender.base or clone.repository.checked_out()})
    start = starting_point.find(clone, tender, lease.earlier, session, is_for_a_forge=lease.is_for_a_forge)
    if lease.run.proves and tender.last_attempt:
        start = guests_work.placed(clone, tender, tender.last_attempt, start.base)
    elif theirs := guests_work.started_on(start, lease, session):
        ours = starting_commit(clone, tender, lease.earlier, is_for_a_forge=lease.is_for_a_forge)
        start = replace(guests_work.placed(clone, tender, theirs, ours), conflicts=[])
    setup = setup_for(site, lease, clone, start.base)
    project = setup.project
    if not tender.has_own_check and (lease.project or not tender.check):
        tender.check = project.check
    is_guessed = "check" in project.guessed and not (tender.has_own_check or project.is_added)
    checks, outcome = None, None
    try:
        if tender.check:
            checks = site.checks(tender.check, setup)
            checks.recalls = lease.run.kind != "recheck" or bool(lease.run.proves)
            outcome = baseline.of(checks, setup.base, may_skip_setup="setup" in project.guessed)
    except Invalid as error:
        if not is_guessed:
            raise
        outcome = Outcome(code=1, output=str(error), has_no_setup=True)
    if is_guessed and outcome and outcome.is_broken:
        site.recorder.add("note", f"The guessed check does not work here, so there is none: {tender.check}")
        tender.check, checks, outcome = "", None, None
    return Prepared(tender, setup, Judge(terms_of(tender, is_guessed=is_guessed), checks), outcome, start)


def setup_for(site: Site, lease: Lease, clone: BareClone, base: str) -> Setup:
    """Returns the set-up. A project that nobody has added is examined each time, since it may have changed."""
    tender = lease.tender
    project = lease.project or Project(name=tender.project, repo=tender.repo)
    guesses = bool(tender.project) and not (project.is_added and project.is_examined)
    found = examined(project, clone, base, guesses=guesses)[0]
    return site.setup(found.model_copy(update={"is_examined": True}), clone, base, _own_commit(clone, project, tender))


def _own_commit(clone: BareClone, project: Project, tender: Tender) -> str:
    """Returns the tip of the project's base, or of the user's current branch if the tender starts there."""
    here = clone.repository.checked_out()
    branch = here if tender.base == here else project.base or here
    with contextlib.suppress(Invalid):  # The branch may be gone.
        return "" if is_an_agents(branch) else clone.repository.commit(branch)
    return ""


def setup_as_proven(site: Site, lease: Lease, clone: BareClone, base: str) -> Setup:
    """Returns the set-up that the work was proven with, for a review or a merge."""
    setup, work = setup_for(site, lease, clone, base), lease.tender.work
    if work and work.proof and work.proof.without_setup and "setup" in setup.project.guessed:
        setup.command = ""
    return setup


def make_ready(site: Site, setup: Setup, tree: Tree, commit: str, head: str = "") -> set[str]:
    """Prepares an agent's workspace. Returns the paths that came with the set-up."""
    try:
        return setup.prepare(tree, commit, site.spawner, head)
    except SetupFailed:
        if "setup" not in setup.project.guessed and commit == setup.base:
            raise
    site.recorder.add("note", "The set-up failed, so the agent starts without it.")
    command, setup.command = setup.command, ""
    try:
        return setup.prepare(tree, commit, site.spawner, head)
    finally:
        setup.command = command
