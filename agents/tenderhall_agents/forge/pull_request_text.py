"""What a pull request says: the agent's account in the repository's template, and the hall's proof."""

import re

from tenderhall_agents.forge.issue_text import as_shown, quoted
from tenderhall_agents.report_markers import without_markers
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.merging.landed_commits import message_for
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import decoded
from tenderhall_base.mentions import inert_markdown, without_closing_words
from tenderhall_base.money import exact_dollars
from tenderhall_base.text import clip, headline
from tenderhall_base.wire.tenders import Status, Tender
from tenderhall_base.wire.verdicts import Verdict

MARK = "<!-- tenderhall"
_BEGIN, _END = f"{MARK} proof -->", f"{MARK} end -->"
_FOLDERS = (".github/", ".gitea/", ".forgejo/", "", "docs/")
_NAMES = ("pull_request_template.md", "pull_request_template.txt", "pull_request_template")
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n.*?\n---[ \t]*\n", re.DOTALL)
_HEADING = re.compile(r"^(?:#{1,6} .+|\*\*[^*\n]+\*\*:?|\w.{0,80}:) *$", re.MULTILINE)
_EMPTY_BULLET = re.compile(r"^ *[-*+] *(?:\n|\Z)", re.MULTILINE)
_ON_THE_CHANGE = re.compile(r"descri|summary|what|overview|about|purpose|motivation|^\W*(proposed )?changes", re.I)
_ON_TESTS = re.compile(r"\btest|verif|\bQA\b", re.IGNORECASE)
_NOT_A_PLACE = re.compile(r"\b(type|kind)s?\b|checklist", re.IGNORECASE)
_FOR_THE_ISSUE = re.compile(r"^[-* ]*(?:fix(?:es)?|closes?|resolves?):? *#[^\n]{0,40}$", re.IGNORECASE | re.MULTILINE)
_OF_A_REPORT, _OF_A_TEMPLATE = 10_000, 20_000


def template_in(clone: BareClone, commit: str) -> str:
    paths = {path.casefold(): path for path in clone.files(commit)}
    for path in (paths[name] for name in (folder + name for folder in _FOLDERS for name in _NAMES) if name in paths):
        try:
            return decoded(clone.content(commit, path), path)
        except Invalid as error:
            raise Invalid(f"the template for pull requests cannot be read: {error}") from None
    return ""


def title_of(tender: Tender) -> str:
    return headline(message_for(tender), 200)


def body_of(tender: Tender, template: str, *, differs: bool) -> str:
    closing = f"Closes #{tender.issue.number}" if tender.issue and tender.issue.state == "open" else ""
    return f"{closing}\n\n{filled(template, _report_of(tender), proof_of(tender, differs=differs))}".strip()


def filled(template: str, report: str, proof: str) -> str:
    """The template keeps its headings and its boxes. No box is ticked, since only a person can vouch for it."""
    text = clip(as_shown(_FRONT_MATTER.sub("", template)), _OF_A_TEMPLATE)
    text = without_closing_words(_FOR_THE_ISSUE.sub("", _EMPTY_BULLET.sub("", text)))
    headings = [each for each in _HEADING.finditer(text) if not _NOT_A_PLACE.search(each[0])]
    on_tests = next((each for each in headings if _ON_TESTS.search(each[0])), None)
    on_change = next((each for each in headings if each is not on_tests and _ON_THE_CHANGE.search(each[0])), None)
    additions = [
        (on_tests.end() if on_tests else len(text), 2, proof),
        (on_change.end() if on_change else 0, 1, report),
    ]
    for place, _, addition in sorted(additions, reverse=True):
        text = "\n\n".join(filter(None, [text[:place].rstrip(), addition, text[place:].strip()]))
    return text.strip()


def with_new_proof(body: str, tender: Tender, *, differs: bool) -> str:
    """Replaces only the hall's own part, since people may have edited the rest."""
    before, begin, rest = body.partition(_BEGIN)
    _, end, after = rest.partition(_END)
    return before + proof_of(tender, differs=differs) + after if begin and end else body


def mark_of(what: str) -> str:
    return f"{MARK} {what} -->"


def comment_on_revision(tender: Tender, *, has_changed: bool) -> str:
    assert tender.work
    deed = "has revised the work" if has_changed else "has changed nothing"
    return f"{mark_of(tender.work.id)}\n{inert_markdown(tender.work.agent)} {deed}.\n\n{_report_of(tender)}"


def _report_of(tender: Tender) -> str:
    """As a quote, a code block that the agent has left open ends where its text does."""
    assert tender.work
    return quoted(inert_markdown(clip(without_markers(tender.work.report), _OF_A_REPORT)))


def proof_of(tender: Tender, *, differs: bool) -> str:
    work = tender.work
    assert work
    verdict = "Verdict:" if work.verdict == Verdict.PASSED else "Accepted in a review."
    if tender.status == Status.REVIEW:
        verdict = "It needs a review."
    facts = [f"**{verdict}** {' '.join((work.proof.summary if work.proof else 'No check was run.').split())}"]
    if differs:
        facts.append("The check ran on another commit, whose files are not all as they are on this branch.")
    runs = sum(run.is_attempt and bool(run.started) for run in tender.runs)
    cost = f"{exact_dollars(tender.cost_usd)} in {runs} run{'' if runs == 1 else 's'}"
    facts.append(f"The agent {work.agent} did this as {tender.id} in Tenderhall, for {cost}.")
    return "\n\n".join([_BEGIN, *map(inert_markdown, facts), _END])
