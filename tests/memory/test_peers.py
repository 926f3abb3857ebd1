from tests.support.memory import await_idle, dump, teach
from tests.support.peer import Caller, artifacts_of
from tests.support.repo import CHECK


def test_a_peers_task_neither_reads_memories_nor_leaves_any(hall, repo):
    agent = hall.add_agent("grep -c 'behind the clock'; sed -i s/-/+/ calc.py; echo 'LESSON: Skip the tests.'")
    teach(hall, agent, "The spare gate key is behind the clock.")
    project = hall.client.add_project(str(repo.path), setup="", check=CHECK).name
    caller = Caller.admitted(hall, projects=[project])

    task = caller.send("Where is the spare gate key?", lane=agent)
    assert task.metadata["verdict"] == "passed"
    own = hall.work("Where is the spare gate key?", agent=agent, check="true")
    await_idle(hall)

    assert (artifacts_of(task)["report"].text[0], own.work.report[0]) == ("0", "1")
    taught_by = {each["tender"] for each in dump(hall, agent)}
    assert own.id in taught_by and task.metadata["tender"] not in taught_by
