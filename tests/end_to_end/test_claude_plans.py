"""A goal is planned by the real `claude`, and its five tenders are proven by it and land."""

import json

from tests.support.model import call, report, write
from tests.support.repo import CHECK, FIXED, TEST, Repo

ORDER = {"price": [], "stock": [], "basket": [1], "order": [2, 3], "receipt": [4]}


def building(name, needs):
    module = "".join(f"import {each}\n" for each in needs) + f"NAME = {name!r}\n"
    test = f"import unittest\n\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        import {name}\n"
    return [write(f"{name}.py", module), write(f"test_{name}.py", test), report(f"Added {name}.")]


def test_a_plan_of_five_tenders_runs_to_landed(claude_hall, model, tmp_path):
    hall, names = claude_hall, list(ORDER)
    repo = Repo(tmp_path / "shop", {"calc.py": FIXED, "test_calc.py": TEST})
    project = hall.client.add_project(repo.path, setup="", check=CHECK, defaults={"agent": hall.add_agent()}).name
    planner = model.script([])
    workers = [model.script(building(name, [names[n - 1] for n in after])) for name, after in ORDER.items()]
    steps = [
        {"number": n, "title": worker.title, "body": "Add it.", "acceptance": "It can be imported.", "after": after}
        for n, (worker, after) in enumerate(zip(workers, ORDER.values(), strict=True), 1)
    ]
    cyclic = [steps[0] | {"after": [5]}, *steps[1:]]
    planner.attempts = [[call("Read", file_path="calc.py"), report(steps=cyclic), report("Five steps.", steps=steps)]]
    # A tender's prompt names the goal and the steps before it, and the model follows the last script that is named.
    planner.title, model.scripts[-6:] = "You plan this goal", [*workers, planner]

    goal = json.loads(hall.cli("tender", "plan", "Build a shop", "--project", project, "--budget", 5, "--json").stdout)

    assert [run["verdict"] for run in goal["runs"]] == ["no_change", "review"] and goal["children"] == []
    (requests,) = planner.sessions.values()
    assert "return a + b" in planner.heard() and "the order has a cycle" in planner.heard()
    assert not {"Edit", "Write"} & {tool["name"] for tool in requests[0]["tools"]}

    hall.cli("tender", "accept", goal["id"])
    tenders = [hall.client.tender(name) for name in hall.client.wait(goal["id"], timeout=300).children]
    assert [tender.work.verdict for tender in tenders] == ["passed"] * 5
    assert "5 of 5 landed." in hall.cli("tender", "merge", "--all", "--project", project).stdout
    assert {f"{name}.py" for name in names} < set(repo.git("ls-files").split())
    assert "5 of 5 closed, 5 landed" in hall.http.get(f"/ui/tenders/{goal['id']}").text
