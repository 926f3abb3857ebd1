"""The email transport, against Dovecot and aiosmtpd."""

import asyncio
import dataclasses
import os
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from tenderhall.chat.config import MailServer, email_of
from tenderhall.chat.journal import Journal, Reply
from tenderhall.chat.transports.email.transport import Email
from tenderhall_base.errors import HallError
from tests.support.council import settings_for
from tests.support.dovecot import with_apt
from tests.support.mail import ANN, BOB, SECRET, SIGNED, STRANGER, Dns, Post, signed, written
from tests.support.waiting import unique

pytestmark = with_apt


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    with Post(tmp_path_factory.mktemp("post")) as servers:
        yield servers


@pytest.fixture(scope="module")
def dns():
    with Dns() as server:
        yield server


class Box:
    def __init__(self, post, folder):
        self.address, self._post, self._folder = f"{unique()}@hall.test", post, folder
        self.restart()

    def restart(self, servers=None, **settings):
        config = email_of(
            settings_for(self._folder, TRANSPORT="email", **self._post.settings(self.address, **settings))
        )
        self.journal = Journal(self._folder / "journal.json")
        self.transport = Email(dataclasses.replace(config, **servers or {}), self.journal)

    def heard(self, *mails):
        self._post.put(self.address, *mails)
        asyncio.run(self.transport.listen())
        return [each.text for each in self.journal.state.unanswered]

    def send(self, text, thread=None):
        asyncio.run(self.transport.send(Reply(place=self.transport.places[0], thread=thread, text=text)))
        return self._post.sent[-1]


@pytest.fixture
def box(post, dns, tmp_path):
    box = Box(post, tmp_path)
    box.heard()
    return box


def ago(**span):
    return format_datetime(datetime.now(UTC) - timedelta(**span))


def test_a_from_line_proves_nothing_and_the_log_says_what_is_missing(box, caplog):
    def mail(**headers):
        return written(box.address, "!pause", **headers)

    passed = "hall.test; dkim=pass header.d=example.org; dmarc=pass"
    cases = [
        (mail(Authentication_Results=passed), "no DKIM signature of example.org"),
        (signed(mail(), "example.net"), "no DKIM signature of example.org"),
        (signed(mail(), "ample.org"), "no DKIM signature of example.org"),
        (signed(mail(), "users.example.org"), "no DKIM signature of example.org"),
        (signed(mail(From=f'"{ANN}" <{STRANGER}>'), "example.net"), "not in EMAIL_ALLOWED_USERS"),
        (signed(mail(From=f"{ANN}, {STRANGER}")), "not one plain address"),
        (signed(written(box.address, "Hi", From=BOB)).replace(b"Hi\r\n", b"!pause\r\n"), "does not match"),
        (signed(mail(From=BOB)).replace(BOB.encode(), ANN.encode()), "does not match"),
        (signed(mail(), selector="gone"), "no key in DNS"),
        (signed(mail(), length=True) + b"more\r\n", "only a part of the body"),
        (signed(mail(), signature_algorithm=b"rsa-sha1"), "SHA-1"),
        (signed(mail(), names=("from", "date")), "does not cover To and Subject"),
        (b"Subject: !pause\r\n" + signed(mail()), "more than one Subject"),
        (b"Subject : !pause\r\n" + signed(mail()), "malformed"),
        (signed(written(STRANGER, "!pause")), "its To line lacks"),
        (signed(mail(Cc=STRANGER)), "also went to someone"),
        (signed(mail(Date=ago(days=30))), "dated before"),
        (signed(mail(Date=ago(days=-1))), "in the future"),
        (signed(mail(Date=None)), "no valid Date"),
        (written(box.address.replace("@", "+@"), "!pause"), "its To line lacks"),
    ]
    assert box.heard(*(each for each, _ in cases), signed(written(box.address, "!status"))) == ["!status"]
    causes = [each.getMessage() for each in caplog.records if "is not heard" in each.getMessage()]
    assert [(cause, said) for (_, cause), said in zip(cases, causes, strict=True) if cause not in said] == []
    assert box.journal.state.unsent == []


def test_the_secret_address_proves_unsigned_mail_of_the_allowed_and_is_kept_nowhere(box, caplog, tmp_path):
    box.restart(EMAIL_SECRET=SECRET)
    proving = box.address.replace("@", f"+{SECRET}@")
    wrong = [written(proving, "!pause", From=STRANGER), written(proving.replace(SECRET, SECRET[:-1]), "!pause")]
    assert box.heard(*wrong, written(proving.upper(), f"!ask: {proving} {proving.upper()}"))[0].startswith("!ask")
    assert len(box.journal.state.unanswered) == 1 and box.send("Done")[1]["Reply-To"] == proving
    assert SECRET not in (tmp_path / "journal.json").read_text().lower() + "".join(
        each.getMessage() for each in caplog.records if each.name.startswith("tenderhall")
    )


def test_what_programs_send_starts_nothing_even_if_it_is_signed(box):
    marks = [
        {"Auto_Submitted": "auto-replied (vacation)"},
        {"Precedence": "Bulk"},
        {"List_Id": "<dev.example.org>"},
        {"Return_Path": "<>"},
        {"X_Autoreply": "yes"},
        {"X_Auto_Response_Suppress": "All"},
        {"Subject": "Automatic reply: !pause"},
    ]
    receipt = bytes(written(box.address, "!pause", html="!pause")).replace(
        b"multipart/alternative", b"multipart/report"
    )
    mails = [*(written(box.address, "!pause", **each) for each in marks), receipt]
    assert box.heard(*map(signed, [*mails, written(box.address, "!status", Auto_Submitted="no")])) == ["!status"]
    assert box.journal.state.unsent == []


def test_a_reply_or_a_forward_is_no_question_and_its_subject_is_no_command(box):
    replies = [
        written(box.address, "I am away.", Subject="Re: !pause"),
        written(box.address, "", Subject="!pause", In_Reply_To="<1@hall.test>"),
        written(box.address, "> !pause", Subject="AW: !pause"),
        written(box.address, "", Subject="Fwd: !pause"),
    ]
    assert box.heard(*map(signed, replies)) == ["I am away.", "", "", ""]
    assert not any(each.subject or each.is_addressed for each in box.journal.state.unanswered)


def test_mail_acts_once_over_repeats_restarts_and_new_numbers_and_stays_unread(post, dns, tmp_path):
    box = Box(post, tmp_path)
    with post.imap.session(box.address) as client:
        client.create_folder("Hall")
        client.append("Hall", signed(written(box.address, "!earlier", Date=ago(minutes=1))))
        box.restart(EMAIL_FOLDER="Hall")
        assert box.heard() == []
        once = signed(written(box.address, "!once", Message_ID="<a@b>"), names=SIGNED[:-1])
        for mail in (once, once, once.replace(b"<a@b>", b"<c@d>")):
            client.append("Hall", mail)
        assert box.heard() == ["!once"]

        client.rename_folder("Hall", "Old")
        client.create_folder("Hall")
        client.append("Hall", signed(written(box.address, "!new")))
        client.select_folder("Old", readonly=True)
        client.copy(client.search(), "Hall")
        box.restart(EMAIL_FOLDER="Hall")

        assert box.heard() == ["!once", "!new"]
        client.select_folder("Hall", readonly=True)
        assert len(client.search("UNSEEN")) == 5


def test_two_mails_with_the_same_words_are_two(box):
    assert (
        box.heard(*(signed(written(box.address, "!status", Date=ago(seconds=0))) for _ in range(2))) == ["!status"] * 2
    )


def test_a_failure_of_dns_postpones_a_mail_and_holds_up_no_other(box, dns, monkeypatch):
    box.restart(EMAIL_SECRET=SECRET)
    monkeypatch.setattr(dns, "is_failing", True)
    with pytest.raises(HallError, match="DNS does not answer"):
        box.heard(signed(written(box.address, "!first")), written(box.address.replace("@", f"+{SECRET}@"), "!second"))
    dns.is_failing = False
    box.restart()
    assert box.heard() == box.heard() == ["!second", "!first"]


def test_a_mail_that_the_server_cannot_hand_over_holds_up_no_other(box, post):
    post.put(box.address, signed(written(box.address, "!first")))
    (stored,) = (post.imap.folder / "mail" / box.address.partition("@")[0]).glob("[cn][ue][rw]/*")
    with stored.open() as held:  # Dovecot may rename the file.
        os.fchmod(held.fileno(), 0)
        with pytest.raises(HallError, match="mail 1 waits"):
            box.heard(signed(written(box.address, "!second")))
        os.fchmod(held.fileno(), 0o600)
    assert box.heard() == ["!second", "!first"]


def test_malformed_and_huge_mail_holds_up_no_other(box, caplog):
    head = bytes(written(box.address, ""))
    nested = "".join(f"Content-Type: multipart/mixed; boundary={n}\r\n\r\n--{n}\r\n" for n in range(2_000))
    mails = [
        b"\xff\xfe no headers",
        b"From: <\r\n\r\n",
        b"From: " + b"(" * 3_000 + b"\r\n\r\n",
        b"X-Long: " + b"a" * 200_000 + b"\r\n" + head,
        head + (b"a" * 998 + b"\r\n") * 10_100,
        signed(head.partition(b"Content-Type")[0] + nested.encode()),
        b"DKIM-Signature: ;;=\r\n" + signed(written(box.address, "!status\n\n" + "long\n" * 30_000)),
    ]
    assert [each[:7] for each in box.heard(*mails)] == ["!status"] and "larger than 10 MB" in caplog.text


def test_a_reply_stays_in_its_thread_and_goes_to_the_sender_whatever_reply_to_says(box):
    long_id = f"<{'x' * 90}@example.org>"
    thread = {"References": "<root@example.org> <ours@hall.test>", "Message_ID": long_id, "Subject": "Re: Grüße"}
    box.heard(signed(written(box.address, "!status", Reply_To=STRANGER, **thread)))

    recipients, mail = box.send("**Agents**: née\n.\nFrom here", box.journal.state.unanswered[0].thread)

    raw = dict(mail.raw_items())
    assert (recipients, mail["To"], mail["Subject"]) == ([ANN], ANN, "Re: Grüße")
    assert (raw["In-Reply-To"], raw["References"]) == (long_id, f"<root@example.org> <ours@hall.test> {long_id}")
    assert mail["Auto-Submitted"] == "auto-replied"
    assert mail.get_content().splitlines() == ["Agents: née", ".", "From here"]
    _, mail = box.send("=?utf-8?q?a=0D=0ABcc:_eve@example.net?= \x1b")
    assert "Bcc" not in mail and mail["Auto-Submitted"] == "auto-generated"


def test_a_fault_of_smtp_keeps_the_reply_and_a_refused_text_is_told_of(box, post):
    post.faults.append("451 Try later")
    with pytest.raises(HallError, match="Try later"):
        box.send("Kept")
    post.faults.append("554 Looks like spam")
    assert "Looks like spam" in box.send("Buy now")[1].get_content()
    post.faults += ["554 Account closed"] * 2
    with pytest.raises(HallError, match="Account closed"):
        box.send("Kept")


def test_it_connects_again_after_the_server_was_down(box, post):
    post.imap.__exit__()
    try:
        with pytest.raises(HallError, match="cannot use the IMAP server"):
            asyncio.run(box.transport.listen())
    finally:
        post.imap.__enter__()
    assert box.heard(signed(written(box.address, "!status"))) == ["!status"]


def starttls(post, host="127.0.0.1"):
    return {
        "imap": MailServer(host, post.imap.port, "starttls"),
        "smtp": MailServer(host, post.starttls_port, "starttls"),
    }


def test_starttls_works_and_so_does_plain_text_on_loopback(box, post):
    plain = {"EMAIL_IMAP": f"127.0.0.1:{post.imap.port}", "EMAIL_SMTP": f"127.0.0.1:{post.plain_port}"}
    for text, settings in {"!one": {"servers": starttls(post)}, "!two": plain}.items():
        box.restart(**settings)
        assert box.heard(signed(written(box.address, text)))[-1] == box.send(text)[1]["Subject"] == text


def test_no_password_goes_to_a_server_that_is_not_trusted(box, post):
    logins = post.logins
    for settings in (
        {"EMAIL_CA_FILE": ""},
        {"EMAIL_CA_FILE": "", "servers": starttls(post)},
        {"servers": starttls(post, "localhost")},
    ):
        box.restart(**settings)
        for act in (box.heard, lambda: box.send("Hi")):
            with pytest.raises(HallError, match="is not trusted"):
                act()
    box.restart({"smtp": MailServer("127.0.0.1", post.plain_port, "starttls")})
    with pytest.raises(HallError, match="STARTTLS"):
        box.send("Hi")
    assert post.logins == logins


def test_a_wrong_password_is_named_and_not_tried_again_at_once(box, post):
    box.restart(EMAIL_PASSWORD="the-wrong-one-1")  # pragma: allowlist secret
    logins = []
    for act in (box.heard, lambda: box.send("Hi"), lambda: box.send("Hi")):
        with pytest.raises(HallError, match=r"refuses the login.*EMAIL_PASSWORD"):
            act()
        logins.append(post.logins)
    assert logins[0] < logins[1] == logins[2]
