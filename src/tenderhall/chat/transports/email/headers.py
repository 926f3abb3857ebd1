"""A mail's headers: who it claims to be from, what it answers, and whether a program has sent it."""

import email.policy
import re
from datetime import UTC, datetime
from email.errors import InvalidHeaderDefect
from email.message import EmailMessage
from email.parser import BytesHeaderParser
from email.utils import parsedate_to_datetime

from tenderhall_base.text import clean

LONGEST = 100_000

_END = re.compile(rb"\r?\n\r?\n|\Z")
# Parsers differ on anything else, such as a lone CR, so one could verify a mail while another reads a forged one.
_LINE = re.compile(rb"(?:[!-9;-~]+:|[ \t])[^\r]*")
_SINGLE = ("from", "to", "cc", "subject", "date", "message-id", "content-type", "content-transfer-encoding")
_ID = re.compile(r"<(?![^>]*=\?)[!-;=?-~]{1,250}>")
# Mail programs put these before a subject, in several languages.
_REPLY = re.compile(
    r"(?:\[[^\]]*\]\s*)?(?:re|aw|sv|vs|antw|odp|res|rif|r|ynt|回复|答复|回覆)(?:\[\d+\])?\s*[:\uff1a]", re.I
)
_FORWARD = re.compile(r"(?:\[[^\]]*\]\s*)?(?:fwd?|wg|tr|rv|enc|vb|pd|i|doorst|转发|轉寄|転送)\s*[:\uff1a]", re.I)
_AUTOMATIC = {
    "auto-submitted": r"(?!no\b)",
    "precedence": r"bulk|junk|list|auto.reply",
    "return-path": r"<\s*>",
    "content-type": r"multipart/report",
    "x-auto-response-suppress": r"all\b",
    "subject": r"(?:auto(?:matic)?[ -]?(?:reply|response)|auto:|out of (?:the )?office\b|read:|undeliverable:)",
} | dict.fromkeys(
    ("list-id", "list-post", "list-unsubscribe", "x-autoreply", "x-autorespond", "x-failed-recipients"), ""
)


class NotHeardError(Exception):
    """Its text ends the sentence "The mail is not heard, since ..."."""


class Headers:
    def __init__(self, raw: bytes) -> None:
        end = _END.search(raw)
        assert end
        block = raw[: end.start()]
        if len(block) >= LONGEST or not all(map(_LINE.fullmatch, re.split(rb"\r?\n", block))):
            raise NotHeardError("its headers are malformed")
        self._parsed: EmailMessage = BytesHeaderParser(policy=email.policy.default).parsebytes(block)
        self._raw = [(name.lower(), " ".join(value.split())) for name, value in self._parsed.raw_items()]
        for name in _SINGLE:
            if self._all(name)[1:]:
                raise NotHeardError(f"it has more than one {name.title()} header")
            if sum(map(len, self._all(name))) > 5_000:  # The parser takes minutes over a long one.
                raise NotHeardError(f"its {name.title()} header is too long")
        self.body = raw[end.end() :]

    def _all(self, name: str) -> list[str]:
        return [value for each, value in self._raw if each == name]

    def has(self, name: str) -> bool:
        return bool(self._all(name))

    def addresses(self, name: str) -> list[str]:
        return [each.addr_spec.lower() for each in self._parsed[name].addresses] if self.has(name) else []

    def ids(self, name: str) -> list[str]:
        return _ID.findall(" ".join(self._all(name)))

    @property
    def sender(self) -> str:
        found = self.addresses("from")
        # A parser guesses at a faulty line, and the sender's server may have guessed otherwise.
        if len(found) != 1 or any(isinstance(each, InvalidHeaderDefect) for each in self._parsed["from"].defects):
            raise NotHeardError("its From line is not one plain address")
        return found[0]

    @property
    def subject(self) -> str:
        return clean(" ".join(str(self._parsed.get("subject", "")).split()))

    @property
    def date(self) -> datetime:
        try:
            written = parsedate_to_datetime("".join(self._all("date")))
        except ValueError:
            raise NotHeardError("it has no valid Date") from None
        return written if written.tzinfo else written.replace(tzinfo=UTC)

    @property
    def earlier_ids(self) -> list[str]:
        """Returns the ids of its thread's first mail and of the latest few."""
        found = list(dict.fromkeys(self.ids("references") + self.ids("in-reply-to")))
        return found[:1] + found[1:][-8:]

    @property
    def is_forward(self) -> bool:
        return bool(_FORWARD.match(self.subject))

    @property
    def is_reply(self) -> bool:
        return not self.is_forward and bool(
            self.has("in-reply-to") or self.has("references") or _REPLY.match(self.subject)
        )

    def require_a_person(self) -> None:
        """Raises for an automatic reply (RFC 3834), a bounce, a receipt, a list's mail or one of the hall's own."""
        for name, pattern in _AUTOMATIC.items():
            values = [self.subject] if name == "subject" else self._all(name)
            if any(re.match(pattern, value, re.IGNORECASE) for value in values):
                raise NotHeardError(f"its {name.title()} header shows that a program has sent it")
