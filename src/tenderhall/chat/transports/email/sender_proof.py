"""The proof that a mail is from the address in its From line, and was meant for the hall.

It is a DKIM signature of the sender's domain, or the secret in the address that it was sent to. An
Authentication-Results header is never believed, since anyone can write one.
"""

import hmac
import logging

import dkim
import dns.exception
import dns.resolver

from tenderhall.chat.config import EmailConfig
from tenderhall.chat.transports.email.headers import Headers, NotHeardError
from tenderhall_base.errors import Unavailable

_MUST_BE_SIGNED = ("from", "to", "date", "subject")
_MOST_SIGNATURES = 5


class NoAnswerError(Unavailable):
    """DNS has not said whether there is a key, so the mail may yet be proven."""


def prove(raw: bytes, headers: Headers, config: EmailConfig) -> bool:
    """Raises unless the mail is proven. Returns whether the proof also covers its Message-ID."""
    recipients = headers.addresses("to")
    if config.secret and any(hmac.compare_digest(ascii(each), ascii(config.secret_address)) for each in recipients):
        return True
    # Whoever gets a signed mail can send it on, and change all that the signature leaves out.
    if config.address not in recipients:
        raise NotHeardError(f"its To line lacks {config.address}")
    if not {*recipients, *headers.addresses("cc")} <= {config.address, *config.users}:
        raise NotHeardError("it also went to someone who is not in EMAIL_ALLOWED_USERS")
    return "message-id" in _signed_headers(raw, headers)


def _signed_headers(raw: bytes, headers: Headers) -> set[str]:
    logging.getLogger("dkimpy").disabled = True  # It logs what strangers have written.
    mail, domain = dkim.DKIM(raw), headers.sender.rpartition("@")[2]
    count = sum(name.lower() == b"dkim-signature" for name, _ in mail.headers)
    faults, silence = [], None
    for n in range(min(count, _MOST_SIGNATURES)):
        try:
            tags, names, _ = mail.verify_headerprep(n)
            signed = {name.decode().strip() for name in names}
            if not f".{domain}".endswith(f".{tags[b'd'].decode().lower()}"):
                continue
            if b"l" in tags or tags[b"a"] == b"rsa-sha1":
                faults.append("covers only a part of the body, or uses SHA-1")
            elif unsigned := [name.title() for name in _MUST_BE_SIGNED if headers.has(name) and name not in signed]:
                faults.append(f"does not cover {' and '.join(unsigned)}")
            elif mail.verify(n, dnsfunc=_key_at):
                return signed
            else:
                faults.append("does not match the mail, or has no key in DNS")
        except (dkim.DKIMException, UnicodeError):
            faults.append("does not match the mail, or is malformed")
        except NoAnswerError as error:
            silence = error
    if silence:
        raise silence
    if faults:
        raise NotHeardError(f"its DKIM signature {faults[0]}")
    raise NotHeardError(f"it has no DKIM signature of {domain}; EMAIL_SECRET can prove such mail")


def _key_at(name: bytes, timeout: float) -> bytes | None:
    """The library's own look-up cannot tell a missing key from a failure of DNS."""
    try:
        answer = dns.resolver.resolve(name.decode(), "TXT", lifetime=timeout)
    except (dns.resolver.NoNameservers, dns.resolver.NoResolverConfiguration, dns.exception.Timeout):
        raise NoAnswerError("DNS does not answer for its DKIM key; it is tried again") from None
    except dns.exception.DNSException:
        return None
    return b"".join(answer[0].strings)
