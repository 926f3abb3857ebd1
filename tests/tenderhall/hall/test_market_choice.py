"""A new hall's three models, and `doctor`'s advice where the market has no choice."""

import json
import re
import shlex

from tenderhall.hall.market_choice import lack_among
from tenderhall_constitution import charter_file
from tests.support.subscription import offer

SHIPPED = charter_file.load(charter_file.SHIPPED)


def test_only_the_default_lanes_working_agents_are_a_choice():
    others = [offer("quick", "haiku", lanes=["docs"]), offer("nyx", "", enabled=False)]
    lack = lack_among([offer("ann"), *others], SHIPPED)
    assert "ann is its only agent" in lack.detail and "agent add quick2 --model haiku" in lack.fix
    assert lack_among([offer("athena", ""), offer("nyx", "")], SHIPPED) is None
    assert lack_among([offer("a", "", "command"), offer("b", "", "command")], SHIPPED) is None
    assert lack_among([], SHIPPED) is None


def models(hall):
    return {agent.name: (agent.model, agent.prior_chance) for agent in hall.client.roster().agents if agent.runner}


def test_a_new_hall_has_three_models(new_hall):
    hall = new_hall(AGENT_NAMES="athena,nyx,iris").up()
    assert models(hall) == {"iris": ("haiku", 0.5), "athena": ("sonnet", 0.7), "nyx": ("opus", 0.8)}
    assert "no choice" not in hall.cli("doctor", ok=None).stdout


def test_an_earlier_home_keeps_its_models_until_doctors_advice_is_taken(new_hall):
    hall = new_hall(AGENT_NAMES="athena,nyx,iris")
    members = [{"name": name, "model": {"primary": "sonnet"}} for name in ("athena", "nyx", "iris")]
    hall.home.charter.parent.mkdir(parents=True)
    hall.home.charter.write_text(json.dumps(json.loads(SHIPPED.text) | {"agents": {"list": members}}))
    assert set(models(hall.up()).values()) == {("sonnet", None)}

    advice = hall.cli("doctor", ok=None).stdout
    assert re.search("warn +market: it has no choice .* all use sonnet", advice)
    hall.cli(*shlex.split(re.search("`tenderhall (agent add .*?)`", advice)[1]))
    assert models(hall)["quick"] == ("haiku", 0.5) and "no choice" not in hall.cli("doctor", ok=None).stdout
