"""The config of a runner on this host, whether it is the hall's own or a guest of another hall."""

import socket

from tenderhall.config import sandbox
from tenderhall.config.settings import Settings
from tenderhall_agents.config import Config

_NOT_FOR_RUNS = ("MONGO_URL", "MEMORY_POSTGRES_URL", "NEO4J_PASSWORD", "DISCORD_BOT_TOKEN", "WEBHOOK_URL")


def runner_config(settings: Settings, url: str, token: str, memory_url: str, operator_token: str = "") -> Config:
    """Returns a runner's config. It has the operator's token only to blank that out of what agents print."""
    home = settings.home
    environment = {name: value for name, value in settings.environment.items() if name not in _NOT_FOR_RUNS}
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
        spool=home.spool,
        kept=home.path / "kept",
        mirrors=home.path / "mirrors",
        installs=home.path / "installs",
        install_cache_bytes=settings.install_cache_gb * 1e9,
        results=home.path / "results",
        retention_days=settings.workspace_retention_days,
        max_runs=settings.max_runs,
        check_timeout=settings.check_timeout,
        shared_variables=settings.run_env,
        sandbox=sandbox.config_of(settings),
        environment=environment | ({"FEDERATION_TOKEN": operator_token} if operator_token else {}),
    )
