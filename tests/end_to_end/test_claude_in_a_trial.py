"""The real `claude` tries a past fix."""

import json

from tests.support.model import bash, report
from tests.support.past_fixes import CHECK, answer, with_fixes


def test_claude_gets_neither_the_hall_nor_the_web_and_a_variant_gets_its_settings(claude_hall, model, tmp_path):
    steps = [bash("git log --all --format=%s; run-check --verdict"), bash(f"echo 'def f1(): {answer(1)}' >> shop.py")]
    script = model.script(*[[*steps, bash("run-check"), report()]] * 2)
    repo = with_fixes(tmp_path / "shop", 1)
    repo.git("commit", "-q", "--amend", "-m", script.title)
    agent = claude_hall.add_agent()
    claude_hall.agents.change(agent, {"allowed_tools": ["all"], "access": {"web_search": True}})
    project = claude_hall.client.add_project(repo.path, setup="", check=CHECK)

    trial = claude_hall.client.trial(project.name, variants=[{"agent": agent, "model": "opus", "effort": "low"}])

    assert [(each.resolved, each.cost_usd > 0) for each in trial.results] == [(True, True)] * 2
    firsts = [requests[0] for requests in script.sessions.values()]
    assert sorted("opus" in request["model"] for request in firsts) == [False, True]
    assert ['"effort": "low"' in json.dumps(each) for each in firsts] == ["opus" in each["model"] for each in firsts]
    tools = {tool["name"] for request in firsts for tool in request["tools"]}
    assert "Bash" in tools
    assert not [name for name in tools if name.startswith(("mcp__", "Web"))]
    heard = [
        entry.text for entry in claude_hall.client.transcript(trial.results[0].run).entries if entry.kind == "result"
    ]
    assert script.title not in heard[0] and "A trial gives no verdict." in heard[0]
    assert "OK" in heard[2]


def test_a_variants_unknown_model_parks_no_other(claude_hall, model, tmp_path):
    script = model.script([bash(f"echo 'def f1(): {answer(1)}' >> shop.py"), report()])
    repo = with_fixes(tmp_path / "shop", 1)
    repo.git("commit", "-q", "--amend", "-m", script.title)
    agent, project = claude_hall.add_agent(), claude_hall.client.add_project(repo.path, setup="", check=CHECK)

    trial = claude_hall.client.trial(project.name, variants=[{"agent": agent, "model": "claude-gone"}])

    assert [(each.tries, "parked" in each.stopped) for each in trial.standings] == [(1, False), (0, True)]
    assert [each.account.partition("/")[2] for each in claude_hall.client.roster().parked] == ["claude-gone"]
    claude_hall.client.resume()
