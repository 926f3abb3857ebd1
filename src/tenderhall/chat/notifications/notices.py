"""The text of a notification. It may go to a public topic, so it never holds what an approval would do."""

from dataclasses import dataclass

from tenderhall.chat.reply_text import heading_of, mark_of
from tenderhall_base.money import dollars
from tenderhall_base.text import clip
from tenderhall_base.wire.operations.status import Digest, Need
from tenderhall_base.wire.verdicts import Listed


@dataclass(frozen=True)
class Notice:
    title: str
    text: str
    link: str
    key: str  # It stays the same when the notice is sent again.
    need: Need | None = None


def of_need(need: Need, pages: str) -> Notice:
    title, command = heading_of(need).replace("**", "", 2), "" if need.url else f"\n`{need.command}`"
    key = mark_of(" ".join(need.keys))
    return Notice(title, clip(need.detail, 600) + command, need.url or pages + need.page, key, need)


def of_many(needs: list[Need], pages: str) -> Notice:
    text = f"{Listed.of(need.id for need in needs)}\n`tenderhall needs`"
    return Notice(f"{len(needs)} more wait for you", text, f"{pages}/", mark_of(needs[0].key))


def of_digest(digest: Digest, day: str, pages: str) -> Notice:
    lists = {"Proven": digest.proven, "Landed": digest.landed, "Failed": digest.failed}
    lines = [f"{name}: {Listed.of(tenders)}" for name, tenders in lists.items() if tenders]
    lines.append(f"Waiting for you: {digest.needs or 'nothing'}")
    title = f"Tenderhall: {len(digest.proven)} proven, {len(digest.landed)} landed, {dollars(digest.spent_usd)} spent"
    return Notice(title, "\n".join(lines), f"{pages}/", mark_of(f"digest/{day}"))


def as_a_test(pages: str) -> Notice:
    return Notice("Tenderhall can reach you", "What needs you will arrive here.", f"{pages}/", mark_of("test"))
