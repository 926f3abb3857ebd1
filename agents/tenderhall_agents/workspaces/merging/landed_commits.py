"""The one commit that lands a tender's work. It has the agent's message, and the operator's identity and signature."""

import contextlib
import os
import re
import subprocess
import textwrap
import unicodedata

from tenderhall_agents.report_markers import WITHHELD, without_markers
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.branch_and_commit_names import identity_of, trailers_for
from tenderhall_agents.workspaces.git import Git, GitFailed, as_variables
from tenderhall_base.errors import Invalid
from tenderhall_base.mentions import inert_line
from tenderhall_base.repository_addresses import is_url
from tenderhall_base.text import clip
from tenderhall_base.wire.runs import Run, back_from
from tenderhall_base.wire.tenders import Tender

_IDENTITY = ["EMAIL", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"]
# GPG_TTY is left out, since a passphrase would be asked for at a terminal that is in other use by now.
_SIGNING = ["GNUPGHOME", "XDG_RUNTIME_DIR", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "SSH_ASKPASS", "TMPDIR"]
# These lines would speak for the hall or for a person, or end the message for a tool that reads trailers.
_FORGERY = re.compile(
    r"\W*(Tenderhall-[\w-]+|(Signed-off|\w[\w-]*ed)-by|Change-Id)\W*:|\W*\w[\w-]*-by\W*:.*@|---|\W+>8\W+$",
    re.IGNORECASE,
)
_WIDTH = 72
_MOST_OF_A_REPORT = 2_000


def make(clone: BareClone, tree: str, parent: str, tender: Tender) -> str:
    """Makes the commit in the clone, and returns its id. Raises Invalid if it has to be signed and cannot be."""
    work = tender.work
    assert work is not None
    text = message_for(tender)
    # A pull request closes the issue itself. Without one, this does, once the user pushes.
    if tender.issue and tender.issue.state == "open" and not tender.live_pull_request:
        text += f"\n\nCloses #{tender.issue.number}"
    message = f"{text}\n\nTenderhall-Agent: {work.agent}\n{trailers_for(work)}"
    git = _as_the_operator(clone, work.agent)
    if not _signs(git):
        return git("commit-tree", "-p", parent, tree, stdin=message.encode())
    try:
        return git("commit-tree", "-S", "-p", parent, tree, stdin=message.encode())
    except GitFailed as error:
        cause = clip(f"{error.said}\n{_complaint_of_gpg(git)}".strip(), 1_500)
        raise Invalid(f"nothing was merged, since commit.gpgSign is set and git could not sign: {cause}") from error


def message_for(tender: Tender) -> str:
    """Returns the subject and the body. Where they come from a forge or go to one, they fire nothing there."""
    assert tender.work is not None
    text = _message(tender, tender.work)
    return inert_line(text) if tender.issue or tender.pull_request else text


def _message(tender: Tender, work: Run) -> str:
    author = _author(tender, work)
    if author and (lines := _lines(author.commit_message)):
        subject, body = lines[0], lines[1:]
    else:
        subject, report = " ".join(" ".join(_lines(tender.title)).split()) or tender.id, author.report if author else ""
        if len(report := without_markers(report)) > _MOST_OF_A_REPORT:
            report = report[:_MOST_OF_A_REPORT].rpartition("\n\n")[0]
        body = [] if report.startswith(WITHHELD) else _lines(report)
    # Wrapping can put a forgery at the start of a line.
    wrapped = _lines("\n".join(map(_wrapped, body)))
    return re.sub(r"\n{3,}", "\n\n", "\n".join([subject.strip(), "", *wrapped])).rstrip()


def _author(tender: Tender, work: Run) -> Run | None:
    """Returns the last run that was about the whole change, which one that only resolves a conflict is not."""
    finished = None
    for run in back_from(work, tender.runs):
        link, cause = run.continuation, run.continuation and run.continuation.cause
        if not (finished or run.is_by_hand or run.kind == "attach"):
            finished = run
        if cause == "conflict":
            finished = None
        elif finished and cause != "suspension":  # An interruption does not change what a run is about.
            return finished
        if link and link.has_landed:
            break
    return None


def _lines(text: str) -> list[str]:
    printable = ("".join(filter(_is_text, line)) for line in text.splitlines())
    kept = "\n".join(line.rstrip() for line in printable if not _FORGERY.match(line))
    return kept.strip("\n").splitlines()


def _is_text(character: str) -> bool:
    return character.isprintable() or character == "\t" or unicodedata.category(character) == "Zs"


def _wrapped(line: str) -> str:
    if len(line) <= _WIDTH + 8 or line[0].isspace():  # The agent has wrapped it, or it is code.
        return line
    hanging = "  " if line.startswith(("- ", "* ")) else ""
    return textwrap.fill(line, _WIDTH, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False)


def _as_the_operator(clone: BareClone, agent: str) -> Git:
    """Returns a git that writes to the clone but runs in the user's repository, so that all of its config applies."""
    repository, environment = clone.repository, clone.environment
    settings = {"i18n.commitEncoding": "UTF-8"}
    if is_url(repository.name):  # An `includeIf` may go by the address.
        settings["remote.origin.url"] = repository.name
    variables = {name: environment[name] for name in (*_IDENTITY, *_SIGNING) if name in environment}
    variables |= {"GIT_OBJECT_DIRECTORY": str(clone.path / "objects")} | as_variables(settings)
    known = Git(repository.git.cwd, environment, **variables).settings()
    # Git would guess the rest from the host's name, or refuse.
    for name, value in identity_of(agent).items():
        _, role, key = name.lower().split("_")
        if not (known.get(f"{role}.{key}") or known.get(f"user.{key}") or variables.get(name)):
            variables[name] = variables.get(key.upper()) or value
    return Git(repository.git.cwd, environment, **variables)


def _signs(git: Git) -> bool:
    # The last row is ours, with which no other command signs.
    *own, _ = git("config", "--type=bool", "--get-all", "commit.gpgSign").split()
    return own[-1:] == ["true"]


def _complaint_of_gpg(git: Git) -> str:
    """An older git does not pass on what gpg has said, so gpg is asked once more, with no prompt."""
    settings = git.settings()
    if settings.get("gpg.format", "openpgp") != "openpgp":
        return ""
    program = settings.get("gpg.openpgp.program") or settings.get("gpg.program", "gpg")
    key = settings.get("user.signingkey") or git("var", "GIT_COMMITTER_IDENT").rsplit(" ", 2)[0]
    argv = [program, "--batch", "--pinentry-mode=error", "-bsau", key]
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        tried = subprocess.run(argv, cwd=git.cwd, env=git.environment, input=b"", capture_output=True, timeout=20)
        return os.fsdecode(tried.stderr) if tried.returncode else ""
    return ""
