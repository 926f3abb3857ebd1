"""The real `claude` does a peer's task in the sandbox. Only the model behind it is scripted."""

from a2a import types

from tests.support.model import bash, report
from tests.support.peer import Caller, artifacts_of, said_by, state_of
from tests.support.repo import CHECK, FIXED


def test_it_asks_and_after_a_restart_applies_the_attachment_that_answers(claude_hall, model, repo):
    hall, script = claude_hall, model.script([report("Which sign?", status="blocked")])
    hall.cli("project", "add", repo.path, "--name", "for-a-peer", "--check", CHECK, "--setup", "true", ok=None)
    caller = Caller.admitted(hall, projects=["for-a-peer"])
    task = caller.send(script.title, id="first")
    assert (state_of(task), said_by(task)) == ("input_required", "Which sign?")
    assert "from outside the hall" in script.heard() and "mcp__" not in script.heard()

    hall.kill("federation")
    hall.up()
    assert caller.send(script.title, id="first") == task
    repo.write({"calc.py": FIXED})
    patch = types.Part(text=repo.git("diff"), filename="sign.patch")
    script.then(bash("git apply ../tmp/attachments/sign.patch"), report("It adds."))
    done = caller.send("This one.", patch, task=task)

    assert (state_of(done), done.metadata["verdict"]) == ("completed", "passed") and done.metadata["costUsd"] > 0
    assert "../tmp/attachments/`" in script.heard() and b"+    return a + b" in artifacts_of(done)["patch"].raw
