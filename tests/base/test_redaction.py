"""Blanking hides real secrets, and leaves ordinary text as it is."""

import base64
import json
import random
import textwrap

import pytest

from tenderhall_agents.process.transcript import Capture, Recorder
from tenderhall_base.redaction import scrub, secrets_in, without_keys

BODY = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(296)).decode(), 64)
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
ENCRYPTED = ["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A1B", ""]

ORDINARY = f"""
token = next_token_v2
token=next_token_v2
NEXT_TOKEN=next_token_v2
password = new_password_v2
password = hashedPassword2
login(password=user.password2, token=token2, secret=value)
token = tokens[i+1]
token = lexer->next_token2;
token: OAuth2Token
secret_key = settings.SECRET_KEY_V2
api_key = os.environ["API_KEY"]
if token==expected_token: pass
Unexpected token: 'else if'
PAD_TOKEN = "padding"
SORT_KEY=timestamp
password = input("Password: ") + salt("x")
errors = {{password: "Password is required"}}  # pragma: allowlist secret
The token is base64-encoded, and the password is sha256-hashed.
Add basic end-to-end-tests-v2 for the key TENDER1
postgres://user:password@localhost/db  # pragma: allowlist secret
postgres://app:${{DB_PASSWORD}}@db and f"redis://:{{pw}}@db"
http://localhost:8080?email=ann@example.org and docker://alpine:3@sha256:0a
x=1;pwd=os.getcwd();print(pwd) or a();password=input.value;b()
postgres://app:${{POSTGRES_PASSWORD:-postgres}}@db/shop and mysql://$dbUser:$dbPassword@db
api_key: "ANTHROPIC_API_KEY"  # pragma: allowlist secret
PWD=/Users/me/x SECRET_KEY=os.environ["KEY"]
A key starts with {BEGIN}
    def loadPrivateKeyFromFile(path):
        return PKCS8EncodedKeySpec(x)
{BEGIN} is not parsed since 9f527a2c1d0e4b7a8f319f527a2c1d0e4b7a8f31
"""


@pytest.mark.defaults
def test_ordinary_text_stays():
    assert scrub(ORDINARY).splitlines() == ORDINARY.splitlines()


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("token = {}", "9f8e7d6c5b4a39281706"),  # pragma: allowlist secret
        ("token={}", "550e8400-e29b-41d4-a716-446655440000"),
        ('"token": "{}"', "xK9mQ2vL7pR4"),
        ("token: {}", "hunter2222"),
        ("GITEA_TOKEN={}", "lowercaseonly"),
        ('STRIPE_KEY="{}"', "lowercaseonly"),
        ("password={}", "hunter2"),
        ("password = {}", "SuperSecret123"),
        ("password: {}", "correct-horse-42"),
        ("password: {}", "my_s3cret_pw!"),
        ("The password is {}", "Blue_Sky42"),
        ("password: {}", "Tiger.Lily99"),
        ("Server=db;Password={};Pooling=true", "swordfish"),
        ("DB_PASSWORD={}", "my_secret_pw"),
        ("password = '{}'", "swordfish"),
    ],
)
def test_a_labelled_secret_is_blanked(text, secret):
    assert scrub(text.format(secret)) == text.format("[redacted]")


@pytest.mark.defaults
def test_a_password_in_a_database_url_is_blanked_in_any_text():
    for url in ("postgres://app:{}@localhost/shop", "redis://:{}@db:6379", "jdbc:mysql://db/shop?user=a&password={}"):
        for password in ("postgres", "pw1", "p@ss%2Fw0rd", "123456", "$uperS3cret", "12345#abcdef"):
            assert without_keys(url.format(password)) == url.format("[redacted]")
    assert without_keys("'postgres://app:it's@db'") == "'postgres://app:[redacted]@db'"
    # pragma: allowlist nextline secret
    examples = "parse('https://foo:bar@example.org') and get('http://localhost/login?user=a&password=wrong')"
    assert without_keys(examples) == examples


@pytest.mark.defaults
def test_a_variable_that_holds_a_plain_word_is_blanked_only_after_its_name():
    # pragma: allowlist nextline secret
    variables = {"POSTGRES_PASSWORD": "postgres", "SORT_KEY": "created_at", "SSH_KEY": "/home/ann/.ssh/id_ed25519"}
    variables |= {"PARTITION_KEY": "customer_account_id", "COSMOS_PRIMARY_KEY": "xK9mQ2vL7pR4"}
    recorder = Recorder(variables | {"DB_PASSWORD": "Tr0ub4dor", "MY_SECRET": "correct-horse-battery"})
    ordinary = "Fix db/postgres.py, sort by created_at and customer_account_id, and read /home/ann/.ssh/id_ed25519"
    assert recorder.safe(ordinary) == ordinary
    assert recorder.safe("POSTGRES_PASSWORD=postgres -pTr0ub4dor correct-horse-battery xK9mQ2vL7pR4") == (
        "POSTGRES_PASSWORD=[redacted] -p[redacted] [redacted] [redacted]"
    )
    assert "postgres" not in secrets_in(variables)


@pytest.mark.defaults
@pytest.mark.parametrize("prefix", ["", "E           ", "-", "12:00:01 db | "])
def test_a_private_key_that_is_printed_over_many_lines_is_blanked(prefix):
    for headers in ([], ENCRYPTED):
        lines = [prefix + line for line in ("before", BEGIN, *headers, *BODY, END, "after")]
        recorder = Recorder({})
        capture = Capture(recorder, "check")
        for line in lines:
            capture(line)
        transcript = "\n".join(entry.text for entry in recorder.unsent())
        whole = "\n".join(lines)
        for shown in (transcript, capture.text, recorder.safe(whole), recorder.safe(json.dumps(whole))):
            assert [line for line in BODY if line[-12:] in shown] == []
            assert "before" in shown and "after" in shown


def test_what_follows_a_key_that_was_cut_short_stays():
    after = "2 tests failed\n" * 6 + "commit 3f2a9c1d5e7b8a0c4d6e"
    assert without_keys("\n".join([BEGIN, *BODY[:2], after])) == f"[redacted]\n{after}"
