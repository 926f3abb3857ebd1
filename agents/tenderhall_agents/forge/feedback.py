"""What a pull request asks of its agent: comments from people with write access, and checks that have failed."""

from collections.abc import Callable, Collection
from datetime import datetime, timedelta

from tenderhall_agents.forge.issue_text import as_shown, quoted
from tenderhall_agents.forge.protocol import Check, Comment, Forge
from tenderhall_agents.forge.pull_request_text import MARK
from tenderhall_base.redaction import without_long_secrets
from tenderhall_base.text import clean, clip
from tenderhall_base.wire.forge_orders import Feedback

_OF_A_COMMENT, _OF_A_HUNK, _OF_A_LOG = 8_000, 600, 6_000
_MOST_COMMENTS, _MOST_LOGS = 50, 4
# A failure waits for the other checks, so that one revision gets them all. One of them may never end, though.
_WAIT_FOR_THE_REST = timedelta(minutes=30)


def from_comments(
    forge: Forge, number: int, heard: Collection[str], may_write: Callable[[str], bool]
) -> list[Feedback]:
    """The hall comments under the operator's name, so its own comments are told by their mark."""
    said = [*forge.review_comments(number), *forge.comments(number)]
    new = [each for each in said if each.key not in heard and as_shown(each.text) and not each.text.startswith(MARK)]
    asked = [each for each in new if not each.is_a_bots and may_write(each.author)]
    return [Feedback(key=each.key, text=_told(each)) for each in asked[:_MOST_COMMENTS]]


def _told(comment: Comment) -> str:
    where = f" at {comment.place}" if comment.place else ""
    text = (
        f"{comment.author} wrote on the pull request{where}:\n\n{quoted(clip(as_shown(comment.text), _OF_A_COMMENT))}"
    )
    return f"{text}\n\nThe diff there ends with:\n\n{_indented(comment.hunk[-_OF_A_HUNK:])}" if comment.hunk else text


def from_checks(forge: Forge, commit: str, checks: list[Check], heard: Collection[str]) -> list[Feedback]:
    """A commit's failure is told once, however often its checks are run again."""
    failed, key = [each for each in checks if each.has_failed], f"checks/{commit}"
    if not failed or key in heard:
        return []
    waited = [forge.api.last_answer - datetime.fromisoformat(each.ended) for each in failed if each.ended]
    if any(each.is_running for each in checks) and max(waited, default=timedelta()) < _WAIT_FOR_THE_REST:
        return []
    parts = [f"CI has failed on the pull request, at {commit[:12]}. If the cause is not in this work, say so."]
    for n, check in enumerate(failed):
        log = forge.log_of(check) if n < _MOST_LOGS else ""
        output = f"{clip(check.output, _OF_A_LOG // 3)}\n{log[-_OF_A_LOG:]}".strip()
        parts.append(f"The check {check.name} has failed" + (f":\n\n{_indented(output)}" if output else "."))
    return [Feedback(key=key, text=clip(without_long_secrets(clean("\n\n".join(parts))), 40_000))]


def _indented(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())
