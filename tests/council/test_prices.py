"""Prices come from the price library, and a model that it lacks is not undercounted."""

import subprocess
import sys

import pytest

from tenderhall.council.offline_session import models_of
from tenderhall_council.price_library import price
from tests.support.council import settings_for


def endpoint_for(tmp_path, url, model):
    return models_of(settings_for(tmp_path, COUNCIL_API=url, COUNCIL_MODEL=model))[0]


@pytest.mark.parametrize(
    ("url", "model", "usd"),
    [
        ("https://api.openai.com/v1", "gpt-4o-mini", (0.15, 0.6)),
        ("https://openrouter.ai/api/v1", "anthropic/claude-opus-4.1", (15, 75)),
        ("https://gateway.example/v1", "anthropic/claude-haiku-4-5-20251001", (1, 5)),
        ("http://127.0.0.1:9/v1", "gpt-4o-mini", (0, 0)),
    ],
)
@pytest.mark.defaults
def test_a_hosted_model_has_its_list_price(tmp_path, url, model, usd):
    found = endpoint_for(tmp_path, url, model)
    assert (found.input_usd, found.output_usd) == usd


@pytest.mark.parametrize(("unknown", "known"), [("brand-new", "claude-opus-4-1"), ("gpt-99-pro", "gpt-5.5-pro")])
def test_a_model_that_is_not_listed_costs_as_much_as_the_dearest_like_it(tmp_path, unknown, known):
    found = endpoint_for(tmp_path, "https://gateway.example/v1", unknown)
    assert found.input_usd >= price(known).input and found.output_usd >= price(known).output


def test_an_alias_means_the_newest_of_its_family():
    assert price("haiku").output < price("sonnet[1m]").output < price("opus").output < price("claude-opus-4-1").output


def test_the_council_keeps_prompts_below_the_length_at_which_the_price_rises(tmp_path):
    found = endpoint_for(tmp_path, "https://gateway.example/v1", "claude-haiku-5-5")
    at_most, above = (price(found.model, prompt_tokens=found.context_tokens + more).input for more in (0, 1))
    assert found.input_usd == at_most < above


def test_neither_the_cli_nor_a_runners_check_in_loads_the_library():
    program = """
import sys, tenderhall.cli, tenderhall_agents.runner, tenderhall_federation.app
from tenderhall_council.providers_and_prices import ModelSettings, of_host
assert of_host(ModelSettings("", "", "", "", "", "", "sonnet", 8192, 1, False), has_claude=True)
assert "genai_prices" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
