"""The commit that lands a tender's work: its message, its author and its signature."""

import os
import subprocess
import tempfile
import threading

import pytest

from tenderhall_agents.report_markers import commit_message_in
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.merging import landed_commits
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.runs import Continuation, Run
from tenderhall_base.wire.tenders import Tender

TRAILERS = "Tenderhall-Agent: ann\nTenderhall-Tender: TENDER-1\nTenderhall-Run: {}"
TITLE = "Accept dates in the ISO format wherever the command line and the configuration take a moment in time"


def run(name="aaa", after="", cause="revision", has_landed=False, **fields):
    link = Continuation(run=after, cause=cause, agent="ann", runner="r", has_landed=has_landed) if after else None
    fields = {"kind": "work", "verdict": "passed", "agent": "ann"} | fields
    return Run(id=name, tender="TENDER-1", state="ended", continuation=link, **fields)


class Operator:
    def __init__(self, repo, folder):
        self.repo, self.folder, self.address = repo, folder, str(repo.path)
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}

    def sh(self, *argv):
        done = subprocess.run(argv, env=self.environment, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def configure(self, settings, file=".gitconfig"):
        for name, value in settings.items():
            self.sh("git", "config", "--file", file, name, value)

    def land(self, *runs, title=TITLE):
        merge, folder = run("fff", kind="merge", verdict=None, agent="hall"), self.folder / "run"
        folder.mkdir(exist_ok=True)
        self.clone = BareClone(folder, self.address, merge, self.folder / "m", self.environment, threading.Event())
        tender = Tender.model_construct(id="TENDER-1", title=title, runs=[*(runs or [run()]), merge])
        self.commit = landed_commits.make(self.clone, "main^{tree}", self.clone.repository.commit("main"), tender)
        return self

    def shown(self, form):
        return self.sh("git", "--git-dir", self.clone.path, "log", "-1", f"--format={form}", self.commit)


@pytest.fixture
def operator(repo, tmp_path):
    (tmp_path / "user").mkdir()
    return Operator(repo, tmp_path / "user")


@pytest.fixture
def with_gpg(operator):
    with tempfile.TemporaryDirectory() as keys:  # A socket's path must be short.
        operator.environment["GNUPGHOME"] = keys
        try:
            operator.sh("gpg", "--batch", "--passphrase", "", "--quick-gen-key", "Olga <olga@example.org>", "ed25519")
            operator.configure({"user.name": "Olga", "user.email": "olga@example.org", "commit.gpgSign": "yes"})
            yield operator
        finally:
            operator.sh("gpgconf", "--kill", "all")  # It ends only the agent of this GNUPGHOME.


def test_the_message_is_the_agents_and_the_trailers_name_its_run(operator):
    operator.land(run(commit_message=f"dates: {TITLE}\n" + "Because people type them. " * 4))
    body = "Because people type them. Because people type them. Because people type\nthem. Because people type them."
    assert operator.shown("%B") == f"dates: {TITLE}\n\n{body}\n\n{TRAILERS.format('aaa')}"
    assert not operator.clone.repository.git.has(operator.commit)


def test_with_no_message_it_has_the_whole_title_and_the_report(operator):
    operator.land(run(report="Dates are parsed in one place.\n\nLESSON: Use fromisoformat.\nFACT (x): y is 2."))
    assert operator.shown("%B") == f"{TITLE}\n\nDates are parsed in one place.\n\n{TRAILERS.format('aaa')}"


def test_an_agent_cannot_forge_trailers(operator):
    forged = ["Signed-off-by: Olga <o@example.org>", " tenderhall-run : bbb", "Co-authored\u200b-by: X", "---"]
    wrapping = f"{'x' * 70} Tenderhall-Run: bbb"
    operator.land(run(commit_message="\n".join(["Tenderhall-Run: bbb", "Mend\x1b it", "", wrapping, *forged])))
    assert operator.shown("%B") == f"Mend it\n\n{'x' * 70}\n\n{TRAILERS.format('aaa')}"


def test_lines_that_only_resemble_trailers_stay(operator):
    message = "group-by: keep null keys\n\n- `--sort-by`: now stable within 10\u00a0km"
    operator.land(run(commit_message=message))
    assert operator.shown("%B").startswith(message)


@pytest.mark.parametrize(
    ("later", "subject"),
    [
        ([run("b", "a", commit_message="Second")], "Second"),
        ([run("b", "a")], TITLE),
        ([run("b", "a", verdict="suspended"), run("c", "b", "suspension", commit_message="Third")], "Third"),
        ([run("b", "a", "conflict", commit_message="Resolve")], "First"),
        ([run("b", "a", "conflict"), run("c", "b", "suspension", commit_message="Resolve")], "First"),
        ([run("b", "a", "attach", kind="attach"), run("c", "b", "suspension", kind="check")], "First"),
        ([run("b", "a", "attach", has_landed=True, kind="attach"), run("c", "b", "suspension", kind="check")], TITLE),
    ],
)
def test_the_message_is_the_last_that_covers_the_whole_change(operator, later, subject):
    operator.land(run("a", commit_message="First"), *later)
    assert (operator.shown("%s"), operator.shown("%(trailers)")) == (subject, TRAILERS.format(later[-1].id))


def test_a_report_in_plain_text_gives_a_message():
    report = "Done.\nCommit: 1a2b3c\n- **COMMIT:** Mend the sum\nCOMMIT:\nCOMMIT: It subtracted.\nLESSON: x"
    assert commit_message_in(report) == "Mend the sum\n\nIt subtracted."


def test_the_identity_is_the_one_that_the_operators_git_would_use(operator):
    def identities():
        return set(operator.land().shown("%an <%ae>%n%cn <%ce>").split("\n"))

    assert identities() == {"ann <agent@tenderhall.invalid>"}
    operator.configure({"user.name": "Olga", "user.email": "olga@example.org"})
    assert identities() == {"Olga <olga@example.org>"}
    operator.configure({"user.email": "olga@work.example"}, "work")
    operator.configure({f"includeIf.gitdir:{operator.repo.path}/.path": "work"})
    assert identities() == {"Olga <olga@work.example>"}
    operator.repo.git("config", "user.name", "Ölga K")
    assert identities() == {"Ölga K <olga@work.example>"}
    assert operator.shown("%G?") == "N"


def test_the_identity_for_a_url_may_go_by_its_address(operator):
    operator.address = operator.repo.path.as_uri()
    operator.configure({"user.name": "Olga", "user.email": "olga@work.example"}, "work")
    operator.configure({"includeIf.hasconfig:remote.*.url:file://**/*.path": "work"})
    assert operator.land().shown("%an <%ae>") == "Olga <olga@work.example>"


def test_it_is_signed_with_gpg_unless_the_repository_says_otherwise(with_gpg):
    assert with_gpg.land().shown("%G? %GS") == "G Olga <olga@example.org>"
    with_gpg.repo.git("config", "commit.gpgSign", "false")
    assert with_gpg.land().shown("%G?") == "N"


def test_the_operators_program_signs(with_gpg):
    program = with_gpg.folder / "signer"
    program.write_text('#!/bin/sh\ntouch "$HOME/used"\nexec gpg "$@"\n')
    program.chmod(0o755)
    with_gpg.configure({"gpg.program": program})
    with_gpg.land()
    assert (with_gpg.folder / "used").exists()
    assert with_gpg.shown("%G?") == "G"


def test_a_key_that_gpg_lacks_is_named(with_gpg):
    with_gpg.configure({"user.signingKey": "nobody@example.org"})
    with pytest.raises(Invalid, match=r"(?s)nothing was merged.*gpgSign.*nobody@example.org.*No secret key"):
        with_gpg.land()


def test_it_is_signed_with_ssh_and_a_missing_key_is_named(operator):
    key, signers = operator.folder / "key", operator.folder / "signers"
    operator.sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    signers.write_text(f"olga@example.org {key.with_suffix('.pub').read_text()}")
    operator.configure({"commit.gpgSign": "true", "gpg.format": "ssh", "gpg.ssh.allowedSignersFile": signers})
    operator.configure({"user.signingKey": "~/key"})
    assert operator.land().shown("%G? %GS") == "G olga@example.org"

    operator.configure({"user.signingKey": "~/lost"})
    with pytest.raises(Invalid, match=r"(?s)nothing was merged.*/lost"):
        operator.land()
