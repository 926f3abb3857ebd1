"""Chat's configuration."""

import re
from dataclasses import dataclass, field
from datetime import time
from importlib.util import find_spec
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from tenderhall.config.location import Location
from tenderhall.config.setting_types import expanded
from tenderhall.config.settings import Settings
from tenderhall_base.addresses import is_loopback, web_address
from tenderhall_base.config_files import CURLY_QUOTES
from tenderhall_base.errors import Invalid

_FOR_THE_DESKTOP = ("PATH", "HOME", "LANG", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY", "WAYLAND_DISPLAY")
# Each extra's module, and what pip installs for it.
_EXTRAS = {
    "discord": {"discord": "'discord.py>=2.6'"},
    "telegram": {"telegram": "'python-telegram-bot>=22.8'"},
    "email": {"dkim": "'dkimpy>=1.1'", "imapclient": "'imapclient>=4'"},
}
_MAIL_ADDRESS = re.compile(r"[\w.+'=-]+@[a-z\d-]+(\.[a-z\d-]+)*", re.ASCII)
_PORTS = {"imaps": 993, "imap": 143, "smtps": 465, "smtp": 587}


@dataclass(frozen=True)
class DiscordConfig:
    token: str = field(repr=False)
    users: list[int]
    channels: list[int]
    api: str


@dataclass(frozen=True)
class TelegramConfig:
    token: str = field(repr=False)
    users: list[int]
    groups: list[int]
    api: str


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    security: Literal["tls", "starttls", "none"]


@dataclass(frozen=True)
class EmailConfig:
    address: str
    login: str
    password: str = field(repr=False)
    imap: MailServer
    smtp: MailServer
    folder: str
    ca_file: Path | None
    users: list[str]
    secret: str = field(repr=False)
    poll_seconds: float

    @property
    def secret_address(self) -> str:
        """Returns the address that proves a mail's sender, or an empty string if there is none."""
        return self.address.replace("@", f"+{self.secret}@") if self.secret else ""


@dataclass(frozen=True)
class Config:
    home: Path
    hall: Location
    local: bool
    discord: DiscordConfig | None
    telegram: TelegramConfig | None
    email: EmailConfig | None
    webhook_url: str = field(repr=False)
    notify_urls: list[str] = field(repr=False)
    pages: str  # Links in notifications start with this.
    digest_at: time | None
    desktop: dict[str, str]

    @property
    def secrets(self) -> list[str]:
        tokens = [each.token for each in (self.hall, self.discord, self.telegram) if each]
        of_email = [self.email.password, self.email.secret] if self.email else []
        return [*tokens, *of_email, self.webhook_url, *self.notify_urls]


def is_wanted(settings: Settings) -> bool:
    return bool(settings.transports or settings.webhook_url or settings.notify_urls)


def check(settings: Settings) -> None:
    """Raises if a transport is asked for and cannot work with these settings."""
    for config_of in (discord_of, telegram_of, email_of):
        config_of(settings)


def _is_on(settings: Settings, transport: str, *required: str) -> bool:
    if transport not in settings.transports:
        return False
    if missing := [name for name in required if not getattr(settings, name.lower())]:
        raise Invalid(f"TRANSPORT={transport} needs {', '.join(missing)}")
    if absent := [package for module, package in _EXTRAS[transport].items() if find_spec(module) is None]:
        raise Invalid(f"TRANSPORT={transport} needs the extra `{transport}`: pip install {' '.join(absent)}")
    return True


def discord_of(settings: Settings) -> DiscordConfig | None:
    if not _is_on(settings, "discord", "DISCORD_BOT_TOKEN"):
        return None
    return DiscordConfig(
        settings.discord_bot_token, settings.discord_allowed_users, settings.discord_channels, settings.discord_api
    )


def telegram_of(settings: Settings) -> TelegramConfig | None:
    if not _is_on(settings, "telegram", "TELEGRAM_BOT_TOKEN"):
        return None
    if not re.fullmatch(r"\d+:[\w-]+", settings.telegram_bot_token, re.ASCII):
        raise Invalid("TELEGRAM_BOT_TOKEN: expected digits, a colon and more characters, as @BotFather gives it")
    try:
        api = web_address(settings.telegram_api).rstrip("/").removesuffix("/bot")
    except ValueError as error:
        raise Invalid(f"TELEGRAM_API: {error}") from None
    users, groups = (
        [word.strip(CURLY_QUOTES) for word in words]
        for words in (settings.telegram_allowed_users, settings.telegram_groups)
    )
    if not all(re.fullmatch("[0-9]{1,19}", each) for each in users):
        raise Invalid(
            "TELEGRAM_ALLOWED_USERS: expected numeric ids, not names; leave it empty, and the bot tells you yours"
        )
    if not all(re.fullmatch("-[0-9]{1,19}", each) for each in groups):
        raise Invalid("TELEGRAM_GROUPS: expected ids with a minus sign, such as -1001234567890")
    return TelegramConfig(settings.telegram_bot_token, _numbers(users), _numbers(groups), api)


def _numbers(words: list[str]) -> list[int]:
    return list(dict.fromkeys(map(int, words)))


def email_of(settings: Settings) -> EmailConfig | None:
    if not _is_on(
        settings, "email", "EMAIL_ADDRESS", "EMAIL_PASSWORD", "EMAIL_IMAP", "EMAIL_SMTP", "EMAIL_ALLOWED_USERS"
    ):
        return None
    address, *others = _mail_addresses("EMAIL_ADDRESS", settings.email_address)
    users = _mail_addresses("EMAIL_ALLOWED_USERS", settings.email_allowed_users)
    if others or address in users:
        raise Invalid("EMAIL_ADDRESS must be one address of the hall's own, and none of EMAIL_ALLOWED_USERS")
    if not re.fullmatch("[ -~]*", settings.email_user + settings.email_password):
        raise Invalid("EMAIL_USER and EMAIL_PASSWORD may hold only ASCII characters")
    if settings.email_secret and not re.fullmatch("[A-Za-z0-9]{16,40}", settings.email_secret):
        raise Invalid("EMAIL_SECRET: expected 16 to 40 random letters and digits, as from `openssl rand -hex 12`")
    ca_file = expanded(settings.email_ca_file).absolute() if settings.email_ca_file else None
    if ca_file and not ca_file.is_file():
        raise Invalid(f"EMAIL_CA_FILE: there is no file {ca_file}")
    return EmailConfig(
        address=address,
        login=settings.email_user or address,
        password=settings.email_password,
        imap=_mail_server("imap", settings.email_imap),
        smtp=_mail_server("smtp", settings.email_smtp),
        folder=settings.email_folder,
        ca_file=ca_file,
        users=users,
        secret=settings.email_secret.lower(),
        poll_seconds=settings.email_poll_seconds,
    )


def _mail_addresses(name: str, text: str) -> list[str]:
    """Reads a list of addresses, each of which may have a name before it and angle brackets around it."""
    words = re.findall(rf"""[^\s,;<>\[\]"{CURLY_QUOTES}]*@[^\s,;<>\[\]"{CURLY_QUOTES}]*""", text.lower())
    found = [word.strip("'").removeprefix("mailto:") for word in words]
    if not found or not all(map(_MAIL_ADDRESS.fullmatch, found)):
        raise Invalid(f"{name}: expected whole addresses, such as you@example.org")
    return list(dict.fromkeys(found))


def _mail_server(protocol: str, text: str) -> MailServer:
    """Reads HOST or HOST:PORT. A scheme says whether TLS comes first, and otherwise the port does."""
    wrong = Invalid(f"EMAIL_{protocol.upper()}: expected a server such as {protocol}.example.org, or HOST:PORT")
    try:
        url = urlsplit(text if "://" in text else f"//{text}")
        port = url.port
    except ValueError:
        raise wrong from None
    scheme = url.scheme or (f"{protocol}s" if port in (None, _PORTS[f"{protocol}s"]) else protocol)
    if scheme not in (protocol, f"{protocol}s") or not url.hostname or url.path.strip("/") or re.search(r"[@\s]", text):
        raise wrong
    if scheme != protocol:
        return MailServer(url.hostname, port or _PORTS[scheme], "tls")
    return MailServer(url.hostname, port or _PORTS[scheme], "none" if is_loopback(url.hostname) else "starttls")


def of(settings: Settings, hall: Location) -> Config:
    return Config(
        home=settings.home.path,
        hall=hall,
        local="local" in settings.transports,
        discord=discord_of(settings),
        telegram=telegram_of(settings),
        email=email_of(settings),
        webhook_url=settings.webhook_url,
        notify_urls=settings.notify_urls,
        pages=(settings.notify_link_url or hall.federation_url).rstrip("/"),
        digest_at=settings.notify_digest_at,
        desktop={name: settings.environment[name] for name in _FOR_THE_DESKTOP if name in settings.environment},
    )
