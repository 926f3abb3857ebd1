"""Chat's configuration."""

from dataclasses import dataclass, field
from datetime import time
from importlib.util import find_spec
from pathlib import Path

from tenderhall.config.location import Location
from tenderhall.config.settings import Settings
from tenderhall_base.errors import Invalid

_FOR_THE_DESKTOP = ("PATH", "HOME", "LANG", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY", "WAYLAND_DISPLAY")


@dataclass(frozen=True)
class DiscordConfig:
    token: str = field(repr=False)
    users: list[int]
    channels: list[int]
    api: str


@dataclass(frozen=True)
class Config:
    home: Path
    hall: Location
    local: bool
    discord: DiscordConfig | None
    webhook_url: str = field(repr=False)
    notify_urls: list[str] = field(repr=False)
    pages: str  # Links in notifications start with this.
    digest_at: time | None
    desktop: dict[str, str]


def is_wanted(settings: Settings) -> bool:
    return settings.transport != "off" or bool(settings.webhook_url or settings.notify_urls)


def discord_of(settings: Settings) -> DiscordConfig | None:
    """Returns Discord's config, or None if it is off. Raises if Discord is asked for and cannot work."""
    if settings.transport not in ("discord", "both"):
        return None
    if not settings.discord_bot_token:
        raise Invalid(f"TRANSPORT={settings.transport} needs DISCORD_BOT_TOKEN")
    if find_spec("discord") is None:
        raise Invalid(f"TRANSPORT={settings.transport} needs the extra `discord`: pip install 'discord.py>=2.6'")
    return DiscordConfig(
        settings.discord_bot_token, settings.discord_allowed_users, settings.discord_channels, settings.discord_api
    )


def of(settings: Settings, hall: Location) -> Config:
    return Config(
        home=settings.home.path,
        hall=hall,
        local=settings.transport in ("local", "both"),
        discord=discord_of(settings),
        webhook_url=settings.webhook_url,
        notify_urls=settings.notify_urls,
        pages=(settings.notify_link_url or hall.federation_url).rstrip("/"),
        digest_at=settings.notify_digest_at,
        desktop={name: settings.environment[name] for name in _FOR_THE_DESKTOP if name in settings.environment},
    )
