"""The connections to the IMAP and SMTP servers. They block, so they are used in threads."""

import contextlib
import imaplib
import re
import smtplib
import ssl
from collections.abc import Iterator
from datetime import date
from typing import Any

import certifi
from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from tenderhall.chat.config import EmailConfig, MailServer
from tenderhall.chat.transports.refusal import AFTER_A_BAD_LOGIN, Refusal
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.text import clean, headline

_PATIENCE = 30


class MailRefusedError(HallError):
    """The SMTP server will never take this mail, although it may take another."""


class _Connection:
    def __init__(self, config: EmailConfig, protocol: str, server: MailServer) -> None:
        self._config, self._server, self._refusal = config, server, Refusal()
        self._name = f"the {protocol} server {server.host}:{server.port}"

    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        context.load_verify_locations(certifi.where())  # Python on a Mac may know no certificates of its own.
        if self._config.ca_file:
            context.load_verify_locations(self._config.ca_file)
        return context

    def _detail(self, error: Exception) -> str:
        text = re.sub(r"\bb'(.*?)'", r"\1", str(error))  # The libraries quote a server's words as bytes.
        return headline(clean(text, [self._config.password, self._config.secret]), 200) or type(error).__name__

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        self._refusal.require_none()
        try:
            yield
        except (LoginError, smtplib.SMTPAuthenticationError) as error:
            advice = "check EMAIL_USER and EMAIL_PASSWORD, which may have to be an app password"
            cause = f"{self._name} refuses the login ({self._detail(error)}); {advice}"
            raise self._refusal.note(cause, AFTER_A_BAD_LOGIN) from None
        except ssl.SSLCertVerificationError as error:
            advice = "EMAIL_CA_FILE names a certificate of your own"
            raise Unavailable(f"{self._name} is not trusted ({error.verify_message}); {advice}") from None
        except (OSError, imaplib.IMAP4.error) as error:
            raise Unavailable(f"cannot use {self._name} ({self._detail(error)}); it is tried again") from None


class Mailbox(_Connection):
    """The hall's folder. It is opened read-only, so no mail is marked, moved or deleted."""

    def __init__(self, config: EmailConfig) -> None:
        super().__init__(config, "IMAP", config.imap)
        self._client: IMAPClient | None = None

    def open(self) -> int:
        """Returns the folder's UIDVALIDITY."""
        if self._client:
            # Servers hang up on old connections, which is no fault.
            with contextlib.suppress(Unavailable):
                return self._examine()
        return self._examine()

    def newest(self) -> int:
        with self._connected() as client:
            return int(max(client.search("UID *"), default=0))

    def after(self, uid: int) -> list[int]:
        with self._connected() as client:
            # In IMAP, this range always holds the newest mail.
            return sorted(each for each in client.search(f"UID {uid + 1}:*") if each > uid)

    def first_since(self, day: date) -> int | None:
        with self._connected() as client:
            found: list[int] = client.search(["SINCE", day])
        return min(found, default=None)

    def read(self, uid: int, most: int) -> bytes | None:
        """Returns up to that many of the mail's first bytes, or None if it is gone."""
        with self._connected() as client:
            found: dict[bytes, Any] = client.fetch([uid], [f"BODY.PEEK[]<0.{most}>"]).get(uid, {})
        return next((value for name, value in found.items() if name.startswith(b"BODY[")), None)

    def _examine(self) -> int:
        with self._connected() as client:
            return int(client.select_folder(self._config.folder, readonly=True)[b"UIDVALIDITY"])

    @contextlib.contextmanager
    def _connected(self) -> Iterator[IMAPClient]:
        with self._explained():
            try:
                yield self._client or self._log_in()
            except Exception:
                client, self._client = self._client, None
                if client:
                    with contextlib.suppress(OSError):
                        client.shutdown()
                raise

    def _log_in(self) -> IMAPClient:
        host, port, security = self._server.host, self._server.port, self._server.security
        self._client = IMAPClient(host, port, ssl=security == "tls", ssl_context=self._tls(), timeout=_PATIENCE)
        if security == "starttls":
            self._client.starttls(self._tls())
        self._client.login(self._config.login, self._config.password)
        return self._client


class Outbox(_Connection):
    def __init__(self, config: EmailConfig) -> None:
        super().__init__(config, "SMTP", config.smtp)

    def send(self, recipient: str, mail: bytes) -> None:
        with self._explained(), contextlib.closing(self._connect()) as smtp:
            if self._server.security == "starttls":
                smtp.starttls(context=self._tls())
            smtp.ehlo()
            if smtp.has_extn("auth"):  # A relay on this machine may ask for no login.
                smtp.login(self._config.login, self._config.password)
            try:
                smtp.sendmail(self._config.address, [recipient], mail)
            except (smtplib.SMTPSenderRefused, smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError) as error:
                code = (
                    error.recipients[recipient][0]
                    if isinstance(error, smtplib.SMTPRecipientsRefused)
                    else error.smtp_code
                )
                if code < 500:
                    raise
                raise MailRefusedError(f"{self._name} refuses a reply: {self._detail(error)}") from None
            with contextlib.suppress(OSError):  # The mail is sent, and must not be sent again.
                smtp.quit()

    def _connect(self) -> smtplib.SMTP:
        host, port = self._server.host, self._server.port
        name = self._config.address.partition("@")[2]  # Otherwise smtplib looks this machine's name up, and tells it.
        if self._server.security == "tls":
            return smtplib.SMTP_SSL(host, port, name, timeout=_PATIENCE, context=self._tls())
        return smtplib.SMTP(host, port, name, timeout=_PATIENCE)
