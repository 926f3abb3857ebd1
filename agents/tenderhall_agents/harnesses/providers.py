"""Where a CLI's model is served, and what its tokens cost."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from tenderhall_agents.agent import AgentConfig
from tenderhall_base.errors import Unauthorized, Unavailable
from tenderhall_base.wire.agents.chat_models import ChatModel
from tenderhall_council import models
from tenderhall_council.models import ModelSettings

OLLAMA = "ollama"

_HOSTED = {"openai": "https://api.openai.com/v1", "openrouter": "https://openrouter.ai/api/v1"}
_NO_KEY = "none"  # the CLIs refuse to start with an empty one


@dataclass(frozen=True)
class Provider:
    name: str
    model: str
    url: str
    key: str = field(repr=False)


def split(model: str) -> tuple[str, str]:
    """The provider, and its own name for the model. One that names none is OpenAI's."""
    named = re.fullmatch(rf"({'|'.join([OLLAMA, *_HOSTED])})[/:](.*)", model, re.IGNORECASE)
    return (named[1].lower(), named[2]) if named else ("openai", model)


def provider_of(model: str, environment: Mapping[str, str], settings: ModelSettings) -> Provider:
    name, model = split(model)
    if name == OLLAMA:
        if not settings.ollama_url:
            raise Unavailable("Ollama is switched off. Set OLLAMA_API.")
        return Provider(name, model, f"{settings.ollama_url}/v1", _NO_KEY)
    url, key = (environment.get(f"{name.upper()}_{what}", "").strip() for what in ("BASE_URL", "API_KEY"))
    if not (url or key):
        raise Unauthorized(f"{name.upper()}_API_KEY is not set.")
    return Provider(name, model, (url or _HOSTED[name]).rstrip("/"), key or _NO_KEY)


def is_free(config: AgentConfig) -> bool:
    """As far as its file can tell."""
    if config.input_usd is not None:
        return not (config.input_usd or config.output_usd)
    return split(config.model)[0] == OLLAMA and not models.is_ollama_cloud(config.model)


def prices_of(config: AgentConfig, settings: ModelSettings) -> ChatModel:
    """The agent's own, or else those that the council assumes."""
    provider, model = split(config.model)
    if provider == OLLAMA:
        assumed = models.served(provider, "ollama", settings.ollama_url, model, "", settings.context_tokens)
    else:
        assumed = models.hosted(provider, "agent", model)
    return assumed.model_copy(update=config.model_dump(include={"input_usd", "output_usd"}, exclude_none=True))
