"""The prices of models, from the data that comes with `genai-prices`. Nothing here calls the network.

The library takes 14 MB and 0.15 s to load, so it is imported only when a price is first needed.
"""

import re
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


@dataclass(frozen=True)
class Tokens:
    """Counts of tokens by kind. No token is in two of them."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0

    @property
    def all_input(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens of each kind."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float

    def of(self, tokens: Tokens) -> float:
        return round(sum(count * usd for count, usd in zip(astuple(tokens), astuple(self), strict=True)) / 1e6, 6)


def price(model: str, url: str = "", prompt_tokens: int = 0) -> Price:
    """Returns a model's price, which may depend on the length of the prompt. In doubt, it is the higher one."""
    candidates = [astuple(_price(each, prompt_tokens)) for each in _candidates(model, url)]
    return Price(*map(max, zip(*candidates, strict=True)))


def longest_prompt_at_base_price(model: str, url: str, up_to: int) -> int:
    from genai_prices.types import TieredPrices

    prices = [each.get_prices(datetime.now(UTC)).input_mtok for each in _listed(model, url)]
    return min([up_to, *(tier.start for each in prices if isinstance(each, TieredPrices) for tier in each.tiers)])


def is_listed(model: str, url: str = "") -> bool:
    return bool(_listed(model, url))


@lru_cache(maxsize=256)
def _candidates(model: str, url: str) -> list["ModelInfo"]:
    """A model that is not listed may cost as much as any Claude model, or any whose name differs only in numbers."""
    if listed := _listed(model, url):
        return listed
    words = _words(model.lower().rpartition("/")[2])
    alike = [each for provider in _providers() for each in provider.models if _words(each.id) == words]
    return [*alike, max(_claude_models(), key=lambda each: _price(each, 0).output)]


@lru_cache(maxsize=256)
def _listed(model: str, url: str) -> list["ModelInfo"]:
    """Looks for the model at the provider of this URL, then at the model's maker, and then at every reseller."""
    name = _full_name(model)
    # A gateway puts the maker's name in front, and Ollama writes `gpt-oss:120b-cloud` for `gpt-oss-120b`.
    spellings = [name, re.sub(r"[:-]cloud$", "", name.rpartition("/")[2]).replace(":", "-")]
    providers = _providers()
    serving = [each for each in providers if re.match(each.api_pattern, url)]
    makers = [each for each in providers if each.model_match and each.model_match.is_match(spellings[1])]
    for among in (serving, makers, providers):
        for spelling in spellings:
            found = [each.find_model(spelling, all_providers=providers) for each in among]
            # An entry with no price is free only if its name says so.
            if priced := [each for each in found if each and (_price(each, 0).output or name.endswith(":free"))]:
                return priced
    return []


def _full_name(model: str) -> str:
    """Resolves an alias of Claude Code's, such as `opus` or `sonnet[1m]`, to the newest model of that family."""
    name = model.strip().lower().removesuffix("[1m]")
    family = [each.id for each in _claude_models() if re.fullmatch(rf"claude-{re.escape(name)}(-\d+)+", each.id)]
    return max(family, key=lambda each: [int(number) for number in re.findall(r"\d+", each)], default=name)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", name)


def _claude_models() -> list["ModelInfo"]:
    return next(each.models for each in _providers() if each.id == "anthropic")


def _providers() -> list["Provider"]:
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot().providers


def _price(model: "ModelInfo", prompt_tokens: int) -> Price:
    from genai_prices.types import calc_unit_price

    prices = model.get_prices(datetime.now(UTC))

    def of(kind: str, otherwise: float) -> float:
        listed = getattr(prices, f"{kind}_mtok")
        return otherwise if listed is None else float(calc_unit_price(listed, 1, prompt_tokens, 1))

    plain = of("input", 0)
    write = of("cache_write", plain)
    return Price(plain, of("output", 0), of("cache_read", plain), write, of("cache_write_1h", write))
