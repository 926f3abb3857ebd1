"""The provider and price of each model, for the council and for agents alike."""

import ipaddress
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from tenderhall_base.addresses import is_loopback
from tenderhall_base.llm.ollama import CONTEXT_TOKENS
from tenderhall_base.wire.agents.chat_models import Api, ChatModel
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_constitution import roles
from tenderhall_constitution.charter_schema import Charter, Provider
from tenderhall_council import price_library

ENDPOINT, OLLAMA = "endpoint", "ollama"

_PROVIDERS = {"openai": "https://api.openai.com/v1", "openrouter": "https://openrouter.ai/api/v1"}
_USUAL_MODEL = "sonnet"
_HOSTED_CONTEXT = 200_000
_OLLAMA_CLOUD = re.compile(r"[:-]cloud$", re.IGNORECASE)  # The local server runs these models elsewhere.
_TAILNET = ipaddress.ip_network("100.64.0.0/10")


@dataclass(frozen=True)
class ModelSettings:
    """A host's settings for models. An empty address means that the model is not set up."""

    endpoint_url: str
    endpoint_model: str
    ollama_url: str
    ollama_model: str
    anthropic_url: str
    anthropic_model: str
    claude_model: str
    context_tokens: int
    seconds: float
    local_only: bool


def of_host(settings: ModelSettings, *, has_claude: bool) -> list[ChatModel]:
    """Lists a host's models. `joined` adds their prices, so that an idle runner need not load the price library."""
    found, context = [], settings.context_tokens
    if settings.endpoint_url:
        url, model = settings.endpoint_url, settings.endpoint_model
        found.append(_served(ENDPOINT, "openai", url, model, "COUNCIL_KEY", context))
    if settings.ollama_url:
        found.append(_served("ollama", "ollama", settings.ollama_url, settings.ollama_model, "", context))
    if has_claude:
        found.append(_hosted("claude", "claude", settings.claude_model))
    if settings.anthropic_url:
        url, model = settings.anthropic_url, settings.anthropic_model
        found.append(_served("anthropic", "anthropic", url, model, "ANTHROPIC_API_KEY", context))
    return [each for each in found if each.is_local or not settings.local_only]


def joined(own: Iterable[ChatModel], charter: Charter, offers: Iterable[Offer]) -> list[ChatModel]:
    """Lists all models. Where names clash, the charter's provider wins over the host's, and both over an agent."""
    providers = charter.models.providers.items()
    provided = [_provided(name, each) for name, each in providers if each.model and each.base_url]
    models = {each.name: each for each in [*map(priced, own), *provided]}
    speaking = (offer for offer in offers if offer.enabled and not offer.is_remote)
    agents = [_agent(offer, charter) for offer in speaking if offer.name not in models]
    return [*models.values(), *agents]


def split(model: str) -> tuple[str, str]:
    """Parts an agent's `model` into its provider and the provider's name for it. The default provider is OpenAI."""
    named = re.fullmatch(rf"({'|'.join([OLLAMA, *_PROVIDERS])})[/:](.*)", model, re.IGNORECASE)
    return (named[1].lower(), named[2]) if named else ("openai", model)


def of_agent(named: str, settings: ModelSettings, environment: Mapping[str, str]) -> ChatModel:
    """Resolves an agent's `model`. The result has no `url` if its provider is not set up on this host."""
    provider, model = split(named)
    if provider == OLLAMA:
        return priced(_served(provider, "ollama", settings.ollama_url, model, "", settings.context_tokens))
    key_variable = f"{provider.upper()}_API_KEY"
    url = environment.get(f"{provider.upper()}_BASE_URL", "").strip().rstrip("/")
    if not url and environment.get(key_variable, "").strip():
        url = _PROVIDERS[provider]
    return _at_list_price(
        _hosted(provider, "openai", model).model_copy(update={"url": url, "key_variable": key_variable})
    )


def _hosted(name: str, api: Api, model: str) -> ChatModel:
    return ChatModel(name=name, api=api, model=model, is_strong=True, context_tokens=_HOSTED_CONTEXT)


def _is_hosted(api: Api, url: str, model: str) -> bool:
    return api in ("anthropic", "claude") or is_ollama_cloud(model) or not _is_near(urlsplit(url).hostname or "")


def priced(model: ChatModel) -> ChatModel:
    """Gives a hosted model its list price, unless it states one."""
    return _at_list_price(model) if model.is_free and _is_hosted(model.api, model.url, model.model) else model


def _at_list_price(model: ChatModel, listed_as: str = "") -> ChatModel:
    """Some models charge more for a long prompt. Their context ends there, so that one price holds for every call."""
    name = listed_as or model.model
    price = price_library.price(name, model.url)
    context = price_library.longest_prompt_at_base_price(name, model.url, model.context_tokens)
    return model.model_copy(update={"input_usd": price.input, "output_usd": price.output, "context_tokens": context})


def _served(name: str, api: Api, url: str, model: str, key_variable: str, context_tokens: int) -> ChatModel:
    """Describes the model at a URL. A server on this machine or its own network is taken to be free and small."""
    host = urlsplit(url).hostname or ""
    if _is_hosted(api, url, model):
        found = _hosted(name, api, model)
    else:
        found = ChatModel(name=name, api=api, model=model, context_tokens=context_tokens, is_local=is_loopback(host))
    return found.model_copy(update={"url": url, "key_variable": key_variable})


def is_ollama_cloud(model: str) -> bool:
    return bool(_OLLAMA_CLOUD.search(model))


def _is_near(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return "." not in host or host.endswith((".local", ".lan", ".internal", ".ts.net"))
    return address.is_private or address in _TAILNET


def _provided(name: str, provider: Provider) -> ChatModel:
    style = provider.api.lower()
    api: Api = "anthropic" if "anthropic" in style else "ollama" if "ollama" in style else "openai"
    url = provider.base_url.rstrip("/").removesuffix("/v1" if api == "ollama" else "")
    found = priced(_served(name.strip().lower()[:100], api, url, provider.model, provider.key_variable, CONTEXT_TOKENS))
    stated = provider.model_dump(include={"input_usd", "output_usd", "context_tokens"})
    # A server on loopback that costs money is a proxy to somewhere else.
    is_local = found.is_local and not (provider.input_usd or provider.output_usd)
    is_strong = found.is_strong if provider.strong is None else provider.strong
    return found.model_copy(update=stated | {"is_local": is_local, "is_strong": is_strong})


def _agent(offer: Offer, charter: Charter) -> ChatModel:
    found = _hosted(offer.name, "agent", roles.with_its_model(offer, charter).model)
    if not offer.max_cost_usd:
        return found
    # An agent tells what each turn has cost. Where it names no hosted model, the price only sizes the reservation.
    provider, model = split(found.model)
    is_on_ollama = offer.harness == "local" or (provider == OLLAMA and not is_ollama_cloud(model))
    return _at_list_price(found, model if model and not is_on_ollama else _USUAL_MODEL)
