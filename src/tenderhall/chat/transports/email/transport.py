"""Email: proven mail from the allowed addresses, and replies to those addresses alone."""

import asyncio
import email.policy
import hashlib
import logging
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import format_datetime

from tenderhall.chat.config import EmailConfig
from tenderhall.chat.journal import BY_MAIL, Journal, MailCursor, Message, Reply, Thread
from tenderhall.chat.message_split import without_bold
from tenderhall.chat.transports.email import body, headers, quotes, sender_proof
from tenderhall.chat.transports.email.connections import Mailbox, MailRefusedError, Outbox
from tenderhall.chat.transports.email.headers import Headers, NotHeardError
from tenderhall.chat.transports.email.sender_proof import NoAnswerError
from tenderhall.chat.transports.protocol import Transport
from tenderhall.chat.transports.refusal import Refusal
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.text import REDACTED, clean, headline, visible

_LARGEST_MAIL = 10_000_000
_LONGEST_TEXT = 500_000
_MOST_POSTPONED = 20
_AFTER_A_REFUSAL = 300
_AN_HOUR = timedelta(hours=1)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Proven:
    message: Message
    content_key: str  # This stands for all that every proof covers.
    is_id_proven: bool


class Email(Transport):
    name = "email"

    def __init__(self, config: EmailConfig, journal: Journal) -> None:
        self._addresses = {_place_of(address): address for address in config.users}
        self.places, self.seconds_between_looks = list(self._addresses), config.poll_seconds
        self._config, self._journal = config, journal
        self._mailbox, self._outbox = Mailbox(config), Outbox(config)
        self._refusals = {place: Refusal() for place in self.places}

    async def listen(self) -> None:
        cursor, fault = await self._cursor(), ""
        for uid in [*cursor.postponed, *await asyncio.to_thread(self._mailbox.after, cursor.last)]:
            postponed = [each for each in cursor.postponed if each != uid]
            try:
                if proven := await asyncio.to_thread(self._read, uid, cursor.since):
                    self._hear(proven)
            except Unavailable as error:
                # If the mailbox opens again, the fault lies with this mail, which must not hold up the next.
                if await self._cursor() is not cursor:
                    return
                fault = f"mail {uid} waits: {error}"
                postponed.append(uid)
            if postponed[_MOST_POSTPONED:]:
                log.warning("mail %d is not heard, since too many wait", postponed.pop(0))
            cursor.last, cursor.postponed = max(cursor.last, uid), postponed
            self._journal.save()
        if fault:
            raise Unavailable(fault)

    async def send(self, reply: Reply) -> None:
        refusal = self._refusals[reply.place]
        refusal.require_none()
        try:
            await self._send(reply, without_bold(reply.text))
        except MailRefusedError as error:
            try:
                await self._send(reply, f"A reply is lost, since {error}. `!needs` and `!show ID` may have its text.")
            except MailRefusedError as again:  # So the fault does not lie with the text, and the reply is kept.
                raise refusal.note(f"{again}; it is tried again", _AFTER_A_REFUSAL) from None

    async def _send(self, reply: Reply, text: str) -> None:
        recipient = self._addresses[reply.place]
        await asyncio.to_thread(self._outbox.send, recipient, _compose(self._config, recipient, reply, text))

    async def _cursor(self) -> MailCursor:
        """Opens the mailbox. In one that is new to chat, the mail that is there already is passed over."""
        config, state, now = self._config, self._journal.state, datetime.now(UTC)
        name = _digest(config.imap.host, config.login, config.folder)
        validity = await asyncio.to_thread(self._mailbox.open)
        if state.mail is None or state.mail.mailbox != name:
            last = await asyncio.to_thread(self._mailbox.newest)
            state.mail = MailCursor(mailbox=name, since=now.replace(microsecond=0), validity=validity, last=last)
        elif state.mail.validity != validity:
            # Recent mail is read again, and the journal knows what has run. Older mail would not run anyway.
            last = await asyncio.to_thread(self._mailbox.newest)
            first = await asyncio.to_thread(self._mailbox.first_since, (now - timedelta(days=1)).date())
            last = last if first is None else first - 1
            state.mail = MailCursor(mailbox=name, since=state.mail.since, validity=validity, last=last)
        self._journal.save()
        return state.mail

    def _read(self, uid: int, since: datetime) -> _Proven | None:
        """Returns the mail if it is to be heard, and otherwise logs why not. Its sender gets no answer."""
        sender = "an unknown sender"
        try:
            raw = self._mailbox.read(uid, headers.LONGEST)
            if raw is None:
                return None
            head = Headers(raw)
            sender = head.sender
            self._admit(head, since)
            if len(raw) >= headers.LONGEST:
                raw = self._mailbox.read(uid, _LARGEST_MAIL + 1) or b""
            if len(raw) > _LARGEST_MAIL:
                raise NotHeardError(f"it is larger than {_LARGEST_MAIL // 1_000_000} MB")
            return self._proven(raw)
        except NotHeardError as error:
            cause = str(error)
        except NoAnswerError:
            if datetime.now(UTC) - head.date < _AN_HOUR:
                raise
            cause = "DNS does not answer for its DKIM key"
        except HallError:
            raise
        except Exception as error:  # The parsers fail in many ways, and no mail may hold up the next.
            cause = f"it cannot be read ({type(error).__name__})"
        log.warning("mail %d, from %s, is not heard, since %s", uid, visible(headline(sender, 100)), cause)
        return None

    def _admit(self, head: Headers, since: datetime) -> None:
        if head.sender not in self._config.users:
            raise NotHeardError("that address is not in EMAIL_ALLOWED_USERS")
        head.require_a_person()
        if head.date < since:
            raise NotHeardError("it is dated before chat first read this mailbox")
        if head.date > datetime.now(UTC) + _AN_HOUR:
            raise NotHeardError("it is dated in the future")

    def _proven(self, raw: bytes) -> _Proven:
        head = Headers(raw)
        is_id_proven = sender_proof.prove(raw, head, self._config)
        mail = email.message_from_bytes(raw, policy=email.policy.default)
        text, has_quote = quotes.own_text(body.text_of(mail)[:_LONGEST_TEXT])
        subject, ids = self._cleaned(head.subject), head.ids("message-id")[:1]
        is_new = not (head.is_reply or head.is_forward)
        words = re.sub(rb"\s", b"", head.body).decode("latin-1")  # A signature lets white space change.
        content_key = _digest(head.sender, str(head.date.timestamp()), head.subject, words)
        message = Message(
            key=f"email/{_digest(head.sender, ids[0])}" if ids else f"email/{content_key}",
            place=_place_of(head.sender),
            thread=Thread(ids=[*head.earlier_ids, *ids], subject=headline(subject, 200)),
            text=self._cleaned(text),
            subject=subject if is_new else "",
            sent=min(head.date + timedelta(seconds=1), datetime.now(UTC)),  # A mail's date drops the fraction.
            is_addressed=is_new,  # Otherwise an automatic reply with no mark would start an endless exchange.
            has_files=body.has_files(mail),
            is_trimmed=has_quote and not head.is_reply,
        )
        return _Proven(message, content_key, is_id_proven)

    def _hear(self, proven: _Proven) -> None:
        if self._journal.is_first(proven.content_key) or proven.is_id_proven:
            self._journal.hear(proven.message)

    def _cleaned(self, text: str) -> str:
        """An address works in any case, so its secret is hidden in any."""
        if secret := self._config.secret:
            text = re.sub(secret, REDACTED, text, flags=re.IGNORECASE)
        return clean(text, [self._config.password])


def _compose(config: EmailConfig, recipient: str, reply: Reply, text: str) -> bytes:
    thread, mail = reply.thread, EmailMessage()
    subject = thread.subject if thread and thread.subject else headline(text, 120)
    if thread and not subject.lower().startswith("re:"):
        subject = f"Re: {subject}"
    mail["From"], mail["To"] = f"Tenderhall <{config.address}>", recipient
    # Python would decode an encoded word in the subject, and that could hold a new line.
    mail["Subject"] = visible(" ".join(subject.split())).replace("=?", "= ?")
    mail["Date"] = format_datetime(datetime.now(UTC))
    mail["Message-ID"] = f"<{reply.key}@{config.address.partition('@')[2]}>"  # A repeat after a crash has the same.
    mail["Auto-Submitted"] = "auto-replied" if thread else "auto-generated"
    mail["X-Auto-Response-Suppress"] = "All"
    if config.secret:
        mail["Reply-To"] = config.secret_address
    if thread and thread.ids:
        mail["In-Reply-To"], mail["References"] = thread.ids[-1], " ".join(thread.ids)
    mail.set_content(text, cte="quoted-printable")
    # With shorter lines, Python would encode a long id, and the thread would break.
    return mail.as_bytes(policy=email.policy.SMTP.clone(max_line_length=998))


def _place_of(address: str) -> str:
    """A place names a council channel, which others may see, so it does not hold the address."""
    return BY_MAIL + _digest(address)[:12]


def _digest(*texts: str) -> str:
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:32]
