"""Chat's configuration."""

from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from tenderhall.config.location import Location
from tenderhall.config.settings import Settings
from tenderhall_base.errors import Invalid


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


def is_wanted(settings: Settings) -> bool:
    return settings.transport != "off" or bool(settings.webhook_url)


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
        settings.home.path, hall, settings.transport in ("local", "both"), discord_of(settings), settings.webhook_url
    )
