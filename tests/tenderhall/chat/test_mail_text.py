"""What counts as a mail's own text. The samples are made up, in the layouts of common mail programs."""

import email.policy

import pytest

from tenderhall.chat.transports.email import body, quotes
from tenderhall.chat.transports.email.headers import Headers, NotHeardError
from tests.support.mail import written

OLD = "!pause\nnyx: old words"
MARKED = "> !pause\n> nyx: old words"
FULL_LINE = "> My work is done, and all of its tests pass. To accept it, you write"
OLD_HTML = "<div>!pause</div><div>nyx: old words</div>"
PLAIN_QUOTES = [
    f"On Sat, Jan 2, 2027 at 9:15 AM Tenderhall <hall@example.org>\nwrote:\n\n{MARKED}",
    f"On Sat, Jan 2, 2027 at 9:15\u202fAM Tenderhall <\nhall@example.org> wrote:\n{MARKED}",
    f"Am 02.01.27 um 09:15 schrieb Tenderhall:\n{MARKED}",
    f"> Le 2 janv. 2027 à 09:15, Tenderhall <hall@example.org> a écrit :\n>\n{MARKED}",
    f"2027年1月2日(土) 9:15 Tenderhall <hall@example.org>:\n\n{MARKED}",
    f"Tenderhall wrote:\n{MARKED}",
    f"On Sat, Jan 2, 2027 at 9:15 AM Tenderhall <\nhall2026@example.org> wrote:\n{MARKED}",
    f"On Saturday, January 2, 2027, 9:15 AM, Tenderhall <hall@example.org> wrote:\n\n{OLD}",
    f"Begin forwarded message:\n\n> From: Eve <eve@example.net>\n{MARKED}",
    f"Anfang der weitergeleiteten Nachricht:\n\nVon: Eve <eve@example.net>\nBetreff: Hallo\nAn: Ann\n\n{OLD}",
    f"-----Original Message-----\nFrom: Tenderhall\nSent: Saturday\n\n{OLD}",
    f"-----Ursprüngliche Nachricht-----\nVon: Tenderhall\nGesendet: Samstag\n\n{OLD}",
    f"________________________________\nDe : Tenderhall <hall@example.org>\nEnvoyé : samedi\nÀ : Ann\n\n{OLD}",
    f"*From:* Tenderhall <hall@example.org>\n*Sent:* Saturday\n*To:* Ann\n\n{OLD}",
    f"发件人\uff1a Tenderhall\n发送时间\uff1a 2027年1月2日\n收件人\uff1a Ann\n\n{OLD}",
    f"Saatja: Hall <hall@example.org>\nSaadetud: 2. jaanuar 2027 09:15\nAdressaat: Ann\nTeema: Tere\n\n{OLD}",
    f"---------- Forwarded message ---------\nFrom: Eve <eve@example.net>\nDate: Sat, 2 Jan 2027\n\n\n{OLD}",
    f"-------- Doorgestuurd bericht --------\nOnderwerp: \tHoi\nDatum: \t2 Jan 2027\nVan: \teve@example.net\n\n{OLD}",
    f"-- \n{OLD}",
    f"Sent from my iPhone\n\n> On 2 Jan 2027, at 09:15, Tenderhall wrote:\n{MARKED}",
]
HTML_QUOTES = [
    '<div class="gmail_quote"><div class="gmail_attr">On Sat, Jan 2, 2027 at 9:15 AM Hall &lt;<a href="mailto:h@x.org">'
    f'h@x.org</a>&gt; wrote:<br></div><blockquote class="gmail_quote">{OLD_HTML}</blockquote></div>',
    '<div class="gmail_quote"><div class="gmail_attr">---------- Mensaje reenviado ---------<br>De: <b>Eve</b> &lt;'
    f"eve@example.net&gt;<br>Fecha: 2 ene 2027<br></div><br><br>{OLD_HTML}</div>",
    f'<div class="gmail_signature"><div>{OLD_HTML}</div></div>',
    f'<hr><div id="divRplyFwdMsg"><b>Kutoka:</b> Hall</div>{OLD_HTML}',
    '<div style="border-top:solid"><p class=MsoNormal><b>From:</b> Hall<br><b>Sent:</b> Saturday<br><b>To:</b> Ann<o:p>'
    f"</o:p></p></div><![if !vml]><![endif]><p class=MsoNormal>&nbsp;</p>{OLD_HTML}",
    f'<div><br><blockquote type="cite"><div>On 2 Jan, Hall wrote:</div>'
    f"<blockquote>x</blockquote>{OLD_HTML}</blockquote></div>",
    f'<div class="moz-cite-prefix">Am 02.01.27 um 09:15 schrieb Hall:<br></div>'
    f"<blockquote><pre>{OLD}</pre></blockquote>",
    f'<div class="moz-forward-container"><table><tr><th>Betreff:</th><td>x</td></tr></table>{OLD_HTML}</div>',
    f'<div name="quote"><div><b>Gesendet:</b> Samstag<br><b>Von:</b> Hall</div>{OLD_HTML}</div>',
    f'<div style="display: none">{OLD_HTML}</div><style>{OLD}</style><!-- {OLD} -->',
]


def own(content, content_type="text/plain; charset=utf-8", encoding="utf-8"):
    raw = f"Content-Type: {content_type}\r\n\r\n".encode() + content.replace("\n", "\r\n").encode(encoding)
    return quotes.own_text(body.text_of(email.message_from_bytes(raw, policy=email.policy.default)))[0]


@pytest.mark.parametrize("quote", PLAIN_QUOTES)
def test_a_plain_quote_is_left_out(quote):
    assert own(f"!revise 7: Call it Args.\n\n{quote}") == "!revise 7: Call it Args."
    assert own(quote) == ""


@pytest.mark.parametrize("quote", HTML_QUOTES)
def test_a_quote_in_html_is_left_out(quote):
    assert own(f"<div>!revise 7: Use a &lt; b.</div><br>{quote}", "text/html") == "!revise 7: Use a < b."
    assert own(quote, "text/html") == ""


def test_an_answer_may_stand_below_the_quote_or_right_above_it():
    assert own(f"{PLAIN_QUOTES[2]}\n\n!approve 7") == own(f"!approve 7\n{PLAIN_QUOTES[0]}") == "!approve 7"
    assert (
        own(HTML_QUOTES[0].replace("</blockquote>", "</blockquote><div>!approve 7</div>"), "text/html") == "!approve 7"
    )
    assert own(f"nyx: Mend what broke at 10:30:\n{MARKED}") == "nyx: Mend what broke at 10:30:"
    assert own(f"nyx: Run ```\nmake\n```\n\n{PLAIN_QUOTES[0]}") == "nyx: Run ```\nmake\n```"


def test_the_unmarked_rest_of_a_wrapped_quote_is_no_command():
    assert own(f"Tenderhall wrote:\n{FULL_LINE}\n!approve 7\n> or else\n\n!reject 7") == "!reject 7"
    assert own(f"Sent from my iPhone\n\n{FULL_LINE}\n!approve 7 {FULL_LINE[12:]}\nnyx: old words") == ""
    assert own(f"!revise 7: See below.\n\n{FULL_LINE}\nOne fails.").endswith("One fails.")


def test_an_answer_is_kept_right_below_a_quote_and_between_quotes():
    assert own(f"<blockquote>{FULL_LINE[2:]}</blockquote>!reject 7", "text/html") == "!reject 7"
    assert own(f"{MARKED}\n!reject 7") == own(f"{FULL_LINE}\n\n\u200e!reject 7") == "!reject 7"
    assert own(f"Sent from my iPhone\n\n{MARKED}\n\n!reject 7") == "!reject 7"
    assert "Keep the tests" in own(f"{MARKED}\n\n!revise 7: No.\n\nKeep the tests, unlike here:\n{MARKED}")


@pytest.mark.parametrize(
    "task",
    [
        "nyx: Do these\n- one\n- two\n\nThanks, and also three.",
        "nyx: Mend this\n\ndef f():\n    return 1",
        "nyx: Mend this\n```\n>>> f()\n--\nFrom: a@b.org\nTo: c@d.org\nDate: 2027\n```\nand that",
        "nyx: Apply\n\n--- a/x\n+++ b/x\n\nNotes\n--------\nGoal: speed\nLimit: 10:30",
        "nyx: Load\nuser: a@b.org\nat: 10:30\nport: 1\nhost: x",
        "nyx: Mend this\n\n--- Original behaviour ---\nIt was quick.",
        "nyx: Look\n\nSent from the client, it is lost.\n\nFind out why.",
    ],
)
def test_the_writers_own_text_stays_whole(task):
    assert own(task) == task


def test_html_keeps_lines_indentation_and_links():
    html = '<p>nyx: See\n <a href="https://example.org/1">this</a></p><div>if a:<br>&nbsp; b</div><ul><li>c</li></ul>'
    assert own(html, "text/html") == "nyx: See this <https://example.org/1>\n\nif a:\n  b\n- c"


def test_the_cells_of_a_table_stay_apart():
    assert own("nyx: Use<table><tr><td>1</td><td>20</td></tr></table>", "text/html") == "nyx: Use\n1\t20"


def test_flowed_text_is_joined():
    assert own("nyx: one \ntwo\n> old \n> !pause\n-- \nAnn", "text/plain; format=flowed") == "nyx: one two"
    assert own("nyx: ei \nn\n From me", "text/plain; format=Flowed; delsp=yes") == "nyx: ein\nFrom me"


@pytest.mark.parametrize(
    ("text", "label", "encoding"),
    [
        ("née €", "iso-8859-1", "cp1252"),
        ("日本語", "ISO-2022-JP", "iso2022_jp"),
        ("한국어", "ks_c_5601-1987", "cp949"),
        ("née", "us-ascii", "utf-8"),
        ("née", "x-unknown", "utf-8-sig"),
    ],
)
def test_any_charset_is_read(text, label, encoding):
    assert own(f"nyx: {text}", f'text/plain; charset="{label}"', encoding) == f"nyx: {text}"


def test_an_attached_mail_is_a_file_and_a_logo_or_a_signature_is_none():
    mail = written("hall@example.org", "", html="<img src='cid:logo'>")
    mail.get_body().add_related(b"png", "image", "png", cid="<logo>")
    mail.add_attachment(b"signature", "application", "pkcs7-signature", filename="smime.p7s")
    assert not body.has_files(mail)
    mail.add_attachment(written("ann@example.org", "!pause"), disposition="inline")
    assert body.has_files(mail) and "!pause" not in body.text_of(mail)


def test_headers_that_two_parsers_would_read_differently_are_refused():
    with pytest.raises(NotHeardError, match="malformed"):
        Headers(b"X-Note: a\rFrom: ann@example.org\r\r!pause\r\n" + bytes(written("eve@example.net", "Hi")))
