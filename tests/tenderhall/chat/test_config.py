"""The settings of chat's transports, as people write them."""

import pytest

from tenderhall.chat import config
from tenderhall_base.errors import Invalid
from tests.support.council import settings_for

USUAL = {
    "TRANSPORT": "telegram,email",
    "TELEGRAM_BOT_TOKEN": "1:a",
    "EMAIL_ADDRESS": "hall@example.org",
    "EMAIL_PASSWORD": "a",
    "EMAIL_IMAP": "imap.example.org",
    "EMAIL_SMTP": "smtp.example.org",
    "EMAIL_ALLOWED_USERS": "ann@example.org",
}


def test_transport_is_a_list_and_both_keeps_its_meaning(tmp_path):
    for text, names in {"OFF": [], "Both": ["local", "discord"], '["email", "local"] ': ["email", "local"]}.items():
        assert settings_for(tmp_path, TRANSPORT=text).transports == names


@pytest.mark.parametrize(
    ("text", "port", "security"),
    [
        ("smtp.example.org", 465, "tls"),
        ("smtp.example.org:587", 587, "starttls"),
        ("smtp://smtp.example.org:25", 25, "starttls"),
        ("SMTPS://smtp.example.org:2465/", 2465, "tls"),
        ("[::1]:25", 25, "none"),
    ],
)
def test_only_loopback_goes_without_tls(tmp_path, text, port, security):
    server = config.email_of(settings_for(tmp_path, **USUAL | {"EMAIL_SMTP": text})).smtp
    assert (server.port, server.security) == (port, security)


def test_addresses_may_have_names_and_any_case(tmp_path):
    listed = '"Lee, Ann" <Ann@Example.org>; o\'neil@example.org'
    found = config.email_of(settings_for(tmp_path, **USUAL | {"EMAIL_ALLOWED_USERS": listed}))
    assert found.users == ["ann@example.org", "o'neil@example.org"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TELEGRAM_BOT_TOKEN", "hunter2"),
        ("TELEGRAM_ALLOWED_USERS", "@hunter2"),
        ("TELEGRAM_GROUPS", "123"),
        ("TELEGRAM_API", "hunter2"),
        ("EMAIL_ADDRESS", "ann@example.org"),
        ("EMAIL_ALLOWED_USERS", ""),
        ("EMAIL_ALLOWED_USERS", "*@example.org"),
        ("EMAIL_IMAP", "imaps://ann:hunter2@example.org"),  # pragma: allowlist secret
        ("EMAIL_SMTP", "example.org:hunter2"),
        ("EMAIL_PASSWORD", "hunter2é"),
        ("EMAIL_SECRET", "hunter2"),
        ("EMAIL_CA_FILE", "/nowhere.pem"),
    ],
)
def test_a_wrong_value_is_named_but_only_if_its_transport_is_on(tmp_path, name, value):
    config.check(settings_for(tmp_path, **USUAL | {name: value, "TRANSPORT": "local"}))
    with pytest.raises(Invalid, match=name) as caught:
        config.check(settings_for(tmp_path, **USUAL | {name: value}))
    assert "hunter2" not in str(caught.value)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "find_spec", lambda name: None if name == "dkim" else name)
    with pytest.raises(Invalid, match="needs the extra `email`: pip install 'dkimpy"):
        config.check(settings_for(tmp_path, **USUAL))
