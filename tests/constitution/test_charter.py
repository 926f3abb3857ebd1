import asyncio
import json

import pytest

from tenderhall import Invalid
from tenderhall_constitution import charter_file, charter_text, roles
from tenderhall_constitution.custom_rule_syntax import MCP_TOOLS
from tenderhall_federation.routes.mcp.tools import new_server
from tests.support.gates import charter_with, ruling_on, ruling_on_call, shipped
from tests.support.hall import ROOT
from tests.support.saving import AS_SAVED

# The keys of syndicate-os's file, and no others.
OLD_STYLE = {
    "name": "Old fleet",
    "version": 2.1,
    "principles": ["Be useful."],
    "hierarchy": ["Operator (human)", "TRIO, by majority", "Lane lead", "Minions"],
    "trio": {"enabled": True, "roles": "ann, Bob"},
    "models": {"providers": {"local": {"api": "ollama", "baseUrl": "http://localhost:11434"}}},
    "lanes": [{"id": "SEC", "domain": "a | b", "lead": "Cy the Lead", "reviewer": "nobody"}],
    "agents": {
        "list": [
            {
                "name": "Ann",
                "id": "ann",
                "model": {"primary": "local/tiny", "fallbacks": ["anthropic/haiku"]},
                "exec": "full",
            },
            {"name": "Cy the Lead", "id": "cy", "model": {"primary": "opus", "fallbacks": []}, "exec": False},
        ]
    },
}


def test_the_generated_constitution_matches_its_config_and_drift_is_noticed(new_hall, tmp_path):
    hall, path = new_hall(), tmp_path / "council-config.json"
    assert (ROOT / "constitution/CONSTITUTION.md").read_text() == charter_text.document(charter_with())
    path.write_text(json.dumps(OLD_STYLE))
    hall.cli("constitution", "render", path)
    assert "| sec | a \\| b | cy the lead | nobody |" in path.with_name("CONSTITUTION.md").read_text()
    hall.cli("constitution", "render", "--check", path)
    path.write_text(json.dumps(OLD_STYLE | {"version": 3}))
    assert "does not match" in hall.cli("constitution", "render", "--check", path, ok=False).stderr


def test_check_shows_the_trail_and_up_names_a_wrong_charter(new_system_hall):
    hall = new_system_hall()
    never = hall.cli("constitution", "check", "cat ~/.aws/credentials", ok=False)
    assert (never.returncode, never.stdout.split(":")[0]) == (4, "Prohibited")
    assert "Moral priority: read-credentials, rated 3, against keep-secrets" in never.stdout
    assert "Openness" in hall.cli("constitution", "check", "Don't let the parser (v2) crash").stdout
    hall.home.charter.write_text('{"authority": {"nevr": []}}')
    assert "did you mean never?" in hall.cli("up", ok=False).stderr
    hall.home.charter.unlink()
    assert "is missing; restore it" in hall.cli("constitution", "validate", ok=False).stderr


def test_syndicate_oss_keys_are_read_and_the_built_in_rules_still_hold(tmp_path):
    charter = charter_file.parse(json.dumps(OLD_STYLE))
    assert (roles.lead_of(charter, "Sec"), roles.needs_three(charter, "any")) == ("cy", True)
    assert [roles.models_of(charter, name, "") for name in ("ann", "cy", "new")] == [["haiku"], ["opus"], ["sonnet"]]
    assert roles.models_of(charter, "cy", "haiku") == ["haiku", "opus"]
    present = {"ann", "bob", "cy"}
    assert [roles.superiors(charter, name, "sec", present) for name in ("new", "cy", "ann")] == [
        ["cy"],
        ["ann", "bob"],
        [],
    ]
    assert roles.superiors(charter, "new", "docs", present) == ["ann", "bob"]
    assert ruling_on("command", "git push", charter).verdict == "Constrained"
    assert [ruling_on_call("Bash", {"command": "ls"}, charter, agent=name).passes for name in ("ann", "cy")] == [
        True,
        False,
    ]
    (tmp_path / "c.json").write_text(json.dumps(OLD_STYLE | {"motto": "m"}))
    [key, reviewer, model] = charter_file.warnings(tmp_path / "c.json", set())
    assert "motto" in key and "nobody" in reviewer and "local/tiny" in model
    assert charter_file.parse(charter.text).digest == charter.digest


def test_a_rule_that_names_none_of_the_halls_tools_gets_a_warning(tmp_path):
    assert {f"mcp__tenderhall__{tool.name}" for tool in asyncio.run(new_server().list_tools())} == set(MCP_TOOLS)
    rules = ["mcp__tenderhall", "mcp__tenderhall__read_*", "mcp__tenderhall__mint", "mcp__tenderhal__mint", "mcp__x"]
    (tmp_path / "c.json").write_text(json.dumps({"authority": {"never": rules}}))
    [misspelt] = charter_file.warnings(tmp_path / "c.json", set())
    assert "did you mean mcp__tenderhall__mint?" in misspelt


@pytest.mark.parametrize("saved", AS_SAVED)
def test_how_the_file_is_saved_does_not_change_its_version(saved, tmp_path):
    loud = {key.upper(): value for key, value in shipped().items()} | {"_comment": "mine"}
    loud["AUTHORITY"]["Must-Ask"] = [rule.upper() for rule in loud["AUTHORITY"].pop("must_ask")]
    (tmp_path / "c.json").write_bytes(AS_SAVED[saved](json.dumps(loud, indent=2)))
    assert charter_file.load(tmp_path / "c.json").digest == charter_with().digest


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "is empty"),
        ("[]", "expected an object"),
        ('{\n"name": "a",\n}', "line 3, column 1"),
        ('{"name": "a" // mine\n}', "no comments"),
        ('{"authority": {"never": [], "never": []}}', "'never' is given twice"),
        ('{"never": ["push"]}', "it belongs in authority"),
        ('{"authorty": {}}', "did you mean authority"),
        ('{"authority": {"forbidden": []}}', "there are may, must_ask, never"),
        ('{"authority": {"never": ["terraform destroy"]}}', "write Bash(terraform destroy *)"),
        ('{"authority": {"never": ["destroy-hots"]}}', "did you mean destroy-host"),
        ('{"authority": {"never": ["push"], "may": ["push"]}}', "in both may and never"),
        ('{"budgets": {"daily_usd": -1}}', "budgets.daily_usd"),
        ('{"budgets": {"daily_usd": NaN}}', "finite"),
        ('{"gates": {"modify": 0.9}}', "above reject"),
        ('{"lanes": [{"id": "a"}, {"id": "A"}]}', "lane a is listed twice"),
        (
            '{"character": [{"name": "x", "level": "Moral", "operator": "ought", "concerns": "harm"}]}',
            "none of ethical",
        ),
        ('{"principles": ["\\ud800"]}', "principles"),
    ],
)
def test_a_wrong_charter_is_refused_with_its_cause(text, named):
    with pytest.raises(Invalid) as refusal:
        charter_file.parse(text)
    assert named in str(refusal.value)
