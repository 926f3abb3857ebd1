import shutil

import pytest

from tenderhall import Invalid
from tenderhall_agents.agent_settings import AgentFolders
from tenderhall_agents.offers import offers
from tests.support.saving import AS_SAVED

CONFIG = '# mine\nmodel = "opus"\nlanes = ["café", "docs"]\n\nmax_turns = 7\n'


@pytest.fixture
def folders(tmp_path):
    folders = AgentFolders(tmp_path)
    folders.seed(["athena", "Nyx", "iris", "other"])
    return folders


def test_seeded_agents_have_distinct_personas_and_the_shipped_skills(folders):
    agents = [folders.load(name) for name in ("athena", "nyx", "iris", "other")]
    assert len({agent.persona for agent in agents}) == 4
    assert all(len(agent.skills) == 3 for agent in agents)


def test_seeding_again_keeps_edits_and_deletions(folders):
    folders.change("nyx", {"model": "opus"})
    shutil.rmtree(folders.folder("iris"))
    folders.seed(["nyx", "iris", "newcomer"])
    assert list(folders.folders()) == ["athena", "newcomer", "nyx", "other"]
    assert folders.load("nyx").config.model == "opus"


@pytest.mark.parametrize("save", [*AS_SAVED.values(), lambda text: text.replace("max_turns", "Max-Turns").encode()])
def test_a_config_reads_alike_however_it_was_saved_and_keeps_its_comments(folders, save):
    file = folders.folder("nyx") / "agent.toml"
    file.write_bytes(save(CONFIG))
    config = folders.load("NYX").config
    assert (config.model, config.lanes, config.max_turns) == ("opus", ["café", "docs"], 7)
    folders.change("nyx", {"max_turns": 8})
    assert folders.load("nyx").config.max_turns == 8
    assert "# mine" in file.read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\nmodel = opus", "line 2"),
        (b'modle = "opus"', "modle: there is no such setting"),
        (b"timeout_seconds = -1", "timeout_seconds"),
        (b'harness = "command"', "needs a command"),
        (b'harness = "codx"', "no harness 'codx'; there are a2a, "),
        (b'harness = "Hermes"\nmodel = "m"', "set bypass_approvals = true"),
        (b'harness = "openharness"\nmodel = "m"', "set bypass_approvals = true"),
        (b'harness = "openclaw"\nmodel = "ollama/"', "needs a model"),
        (b"bypass_approvals = true", "the claude harness does not take bypass_approvals"),
        (b'harness = "gemini"\nmax_cost_usd = 0', "only for a model that costs nothing"),
        (b'harness = "codex"\nmodel = "ollama/big:cloud"\nmax_cost_usd = 0', "only for a model that costs nothing"),
        (b'harness = "local"\nmodel = "big:cloud"', "Ollama's cloud"),
        (b'harness = "gemini"\ninput_usd = 1', "go together"),
        (b'skills = ["juggling"]', "juggling"),
        (b'\n\nmodel = "caf\xe9"', "line 3: this is not UTF-8"),
    ],
)
def test_a_broken_config_names_its_cause_and_stops_only_that_agent(folders, content, cause):
    (folders.folder("nyx") / "agent.toml").write_bytes(content)
    found = {offer.name: offer for offer in offers(folders, "host")}
    assert cause in found["nyx"].problem
    assert "agent.toml" in found["nyx"].problem
    assert [name for name, offer in found.items() if not offer.enabled] == ["nyx"]


@pytest.mark.parametrize("name", ["../up", "two words", "", "operator", "ALL", "nyx"])
def test_a_bad_or_taken_name_is_refused(folders, name):
    with pytest.raises(Invalid):
        folders.add(name, {})
    assert len(folders.folders()) == 4


@pytest.mark.parametrize(
    ("access", "problem"),
    [
        ({"keys": {"MAPS_KEY": "a1b2c3d4e5"}}, "put the key itself into the home's .env"),  # pragma: allowlist secret
        ({"keys": {"MAPS_KEY": "*.example.com"}}, "a key goes to one host"),
        ({"hosts": "example.com, localhost"}, "localhost needs a port"),
        ({"mcp_servers": {"tenderhall": "serve"}}, "cannot name a server"),
        ({"host": ["example.com"]}, "there is no such setting"),
    ],
)
def test_wrong_access_is_refused_with_its_cause(tmp_path, access, problem):
    with pytest.raises(Invalid, match=problem):
        AgentFolders(tmp_path).add("nyx", {"access": access})
