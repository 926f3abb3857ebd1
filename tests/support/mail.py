"""Mail on loopback: aiosmtpd, which delivers to Dovecot, and a DNS server that has the senders' DKIM keys."""

import base64
import email.policy
import ipaddress
import socketserver
import ssl
import threading
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import format_datetime

import dkim
import dns.message
import dns.rcode
import dns.resolver
import dns.rrset
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.ports import free_port
from tests.support.waiting import eventually, unique

ANN, BOB, STRANGER = "ann@example.org", "bob@example.org", "eve@example.net"
SECRET = "k7mq2xw9vt4hz8rb"  # pragma: allowlist secret
SIGNED = ("from", "to", "cc", "subject", "date", "message-id")

_KEY = rsa.generate_private_key(65537, 1024)  # A longer one would not fit one DNS string.
_PEM = _KEY.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())


def written(to, text, *, html="", **headers):
    """Returns a mail from Ann. A header's name has `_` for `-`, and None leaves the header out."""
    mail = EmailMessage(email.policy.SMTP.clone(max_line_length=998))
    usual = {"From": f"Ann <{ANN}>", "To": to, "Subject": "Hello", "Message_ID": f"<{unique()}@example.org>"}
    for name, value in (usual | {"Date": format_datetime(datetime.now(UTC))} | headers).items():
        if value is not None:
            mail[name.replace("_", "-")] = value
    mail.set_content(text)
    if html:
        mail.add_alternative(html, subtype="html")
    return mail


def signed(mail, domain="example.org", names=SIGNED, selector="key", **options):
    raw = bytes(mail)
    return dkim.sign(raw, selector.encode(), domain.encode(), _PEM, include_headers=list(names), **options) + raw


class Dns(socketserver.UDPServer):
    """Every domain has the key `key`. While the server is open, it is the only one that this process asks."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Lookup)
        self.is_failing = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        resolver = dns.resolver.default_resolver = dns.resolver.Resolver(configure=False)
        resolver.port, resolver.nameservers = self.server_address[1], ["127.0.0.1"]
        return self

    def __exit__(self, *_):
        dns.resolver.default_resolver = None
        self.shutdown()
        self.server_close()


class _Lookup(socketserver.BaseRequestHandler):
    def handle(self):
        query = dns.message.from_wire(self.request[0])
        answer, name = dns.message.make_response(query), query.question[0].name
        if self.server.is_failing:
            answer.set_rcode(dns.rcode.SERVFAIL)
        elif name.to_text().startswith("key._domainkey."):
            key = base64.b64encode(_KEY.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
            answer.answer.append(dns.rrset.from_text(name, 60, "IN", "TXT", f'"v=DKIM1; p=" "{key.decode()}"'))
        else:
            answer.set_rcode(dns.rcode.NXDOMAIN)
        self.request[1].sendto(answer.to_wire(), self.client_address)


def _certificate(path):
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "mail")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.write_bytes(certificate.public_bytes(Encoding.PEM) + private)
    return path


class Post(ExitStack):
    """It keeps each mail that the hall sends, after answering with each of `faults` first."""

    def __init__(self, folder):
        super().__init__()
        self.certificate = _certificate(folder / "certificate.pem")
        self.imap = self.enter_context(Dovecot(folder, self.certificate))
        self.sent, self.faults, self.logins = [], [], 0
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self.certificate)
        self.plain_port = self._serve()
        self.tls_port = self._serve(ssl_context=tls, auth_require_tls=False)
        self.starttls_port = self._serve(tls_context=tls, require_starttls=True, auth_required=True)

    def _serve(self, **options):
        server = Controller(
            self,
            "127.0.0.1",
            free_port(),
            server_hostname="mail",
            authenticator=self._log_in,
            ready_timeout=30,
            **options,
        )
        server.start()
        self.callback(server.stop)
        return server.port

    def _log_in(self, _server, _session, _envelope, _mechanism, login):
        self.logins += 1
        return AuthResult(success=login.password == PASSWORD.encode(), handled=False)

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        if envelope.rcpt_tos[0].endswith("@hall.test"):
            self.put(envelope.rcpt_tos[0].replace(f"+{SECRET}", ""), envelope.content)
        elif self.faults:
            return self.faults.pop(0)
        else:
            self.sent.append(
                (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
            )
        return "250 OK"

    def put(self, address, *mails):
        with self.imap.session(address) as client:
            for mail in mails:
                client.append("INBOX", bytes(mail))

    def settings(self, address, **changes):
        return {
            "EMAIL_ADDRESS": address,
            "EMAIL_PASSWORD": PASSWORD,
            "EMAIL_IMAP": f"imaps://127.0.0.1:{self.imap.tls_port}",
            "EMAIL_SMTP": f"smtps://127.0.0.1:{self.tls_port}",
            "EMAIL_CA_FILE": str(self.certificate),
            "EMAIL_ALLOWED_USERS": f"{ANN}, {BOB}",
            "EMAIL_POLL_SECONDS": "0.3",
        } | changes

    def said(self, text):
        return [mail for _, mail in list(self.sent) if text in mail.get_content()]

    def await_said(self, text):
        return eventually(lambda: self.said(text))[-1]
