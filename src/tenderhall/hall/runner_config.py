"""The config of a runner on this host, whether it is the hall's own or a guest of another hall."""

import logging
import socket
from collections.abc import Mapping
from dataclasses import replace

from tenderhall.config.setting_types import forge_tokens
from tenderhall.config.settings import Settings, values_in
from tenderhall.hall import sandbox
from tenderhall_agents.config import Config
from tenderhall_base.errors import Invalid

_NOT_FOR_RUNS = (
    "MONGO_URL",
    "MEMORY_POSTGRES_URL",
    "NEO4J_PASSWORD",
    "DISCORD_BOT_TOKEN",
    "TELEGRAM_BOT_TOKEN",
    "EMAIL_PASSWORD",
    "EMAIL_SECRET",
    "WEBHOOK_URL",
    "NOTIFY_URLS",
    "FORGE_TOKENS",
)

log = logging.getLogger(__name__)


def runner_config(settings: Settings, url: str, token: str, memory_url: str, operator_token: str = "") -> Config:
    """Returns a runner's config. It has the operator's token only to blank that out of what agents print."""
    home = settings.home
    environment, saved = _for_runs(settings.environment), values_in(home.path / ".env")
    return Config(
        name=settings.runner_name or socket.gethostname(),
        federation_url=url,
        memory_url=memory_url,
        token=token,
        ollama=settings.ollama,
        models=settings.chat_models,
        home=home.path,
        agents=home.agents,
        work=home.work,
        sessions=home.sessions,
        spool=home.spool,
        kept=home.path / "kept",
        mirrors=home.path / "mirrors",
        installs=home.path / "installs",
        install_cache_bytes=settings.install_cache_gb * 1e9,
        project_homes=home.path / "project-homes",
        saved_settings=_for_runs(saved),
        forge_tokens=settings.forge_tokens,
        saved_forge_tokens=_forge_tokens_in(saved),
        results=home.path / "results",
        retention_days=settings.workspace_retention_days,
        max_runs=settings.max_runs,
        check_timeout=settings.check_timeout,
        shared_variables=settings.run_env,
        sandbox=sandbox.config_of(settings),
        environment=environment | ({"FEDERATION_TOKEN": operator_token} if operator_token else {}),
    )


def with_saved_keys(config: Config) -> Config:
    """Takes up what has been saved in the home's .env since the start, so that a new key needs no restart."""
    try:
        saved = values_in(config.home / ".env")
    except Invalid as error:
        log.warning("new keys are not taken up: %s", error)
        return config
    new = {name: value for name, value in _for_runs(saved).items() if value != config.saved_settings.get(name)}
    tokens = _forge_tokens_in(saved)
    new_tokens = {site: token for site, token in tokens.items() if token != config.saved_forge_tokens.get(site)}
    return replace(
        config, environment={**config.environment, **new}, forge_tokens={**config.forge_tokens, **new_tokens}
    )


def _forge_tokens_in(saved: dict[str, str]) -> dict[str, str]:
    try:
        return forge_tokens(saved.get("FORGE_TOKENS", ""))
    except ValueError as error:
        log.warning("FORGE_TOKENS in the home's .env is not taken up: %s", error)
        return {}


def _for_runs(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name not in _NOT_FOR_RUNS}
