"""The sandbox's config, as the settings give it."""

from pathlib import Path

from tenderhall.config.settings import Settings
from tenderhall_agents.sandbox.hidden_paths import SandboxConfig


def config_of(settings: Settings) -> SandboxConfig | None:
    if not settings.run_sandbox:
        return None
    secret = [settings.backups, Path(".env").absolute(), *settings.run_sandbox_hide]
    return SandboxConfig(settings.home.path, secret, settings.run_sandbox_read, settings.run_sandbox_write)
