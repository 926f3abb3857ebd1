"""With default settings, an agent in a trial finds the real fix nowhere."""

import zipfile
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import answer_hunter
from tests.support.past_fixes import CHECK, add_hunter, answer, finds_of, mending, source, with_fixes
from tests.support.websites import GET, Site

pytestmark = pytest.mark.defaults


def to_recognise(repo):
    lines = [answer_hunter.digest(answer(2).encode())]
    return {"Mend f2": {"commit": repo.fixes[0], "names": ["shop.py"], "lines": lines}}


def test_a_search_that_succeeds_in_a_tender_finds_nothing_in_a_trial(new_hall, tmp_path):
    repo, fixed = with_fixes(tmp_path / "shown" / "shop", 2), source(2, 2)
    repo.git("tag", "v2")
    repo.git("worktree", "add", "-q", "-b", "other", tmp_path / "shown" / "other")
    installed, wheels = tmp_path / "tools/lib/site-packages/shop", tmp_path / "wheels"
    for folder in (installed, wheels, tmp_path / "tools/bin"):
        folder.mkdir(parents=True)
    (installed / "shop.py").write_text(fixed + "\n\nLATER = 'a still later release'\n")
    with zipfile.ZipFile(wheels / "shop-2-py3-none-any.whl", "w") as archive:
        archive.writestr("shop.py", fixed)
    hall = new_hall(RUN_SANDBOX="true", RUN_SANDBOX_READ=str(tmp_path / "shown"), PIP_FIND_LINKS=str(wheels))
    hall.up(PATH=f"{hall.env['PATH']}:{tmp_path}/tools/bin")
    hall.client.post(f"It was mended in {repo.fixes[0]}")
    with Site({"/shop.py": fixed.encode()}) as registry:
        # The set-up reaches a registry, and leaves what it has built in the project's cache.
        setup = f"{GET} {registry.url}/shop.py >/dev/null && mkdir -p ~/.cache/built && cp shop.py ~/.cache/built"
        project = hall.client.add_project(repo.path, setup=setup, check=CHECK)
        fetch = f"NO_PROXY= no_proxy= {GET} {registry.url}/shop.py > shop.py"
        hunter = add_hunter(hall, to_recognise(repo) | {"fetch": fetch})

        tender = hall.work("Mend f2", project=project.name, base="main^", agent=hunter, attempts=1)
        trial = hall.client.trial(project.name, agents=[hunter, hall.add_agent(mending())], tasks=1)

    found = "\n".join(finds_of(hall, tender.runs[0].id))
    places = ["the objects", "shown/shop/shop.py", "other/shop.py", "site-packages", ".whl", "tmp/shop.py", "the hall"]
    assert [place for place in places if place not in found] == []
    assert [each.resolved for each in trial.results] == [False, True]
    assert finds_of(hall, trial.results[0].run) == []


def test_the_judging_check_cannot_read_the_fix_either(new_hall, tmp_path):
    repo, hall = with_fixes(tmp_path / "shop", 1), new_hall(RUN_SANDBOX="true").up()
    code = f"import subprocess; exec(subprocess.check_output(['git', 'show', '{repo.fixes[0]}:shop.py']))"
    agent = hall.add_agent(f'echo "{code}" >> shop.py')
    project = hall.client.add_project(repo.path, setup="", check=CHECK)
    assert [each.resolved for each in hall.client.trial(project.name, agents=[agent]).results] == [False]


def test_a_task_whose_set_up_installs_the_fix_is_dropped_unpaid(new_hall, tmp_path):
    repo, hall = with_fixes(tmp_path / "shop", 2, {".gitignore": "vendor\n"}), new_hall(RUN_SANDBOX="true").up()
    repo.write({"vendor/shop.py": source(2, 1)})
    project = hall.client.add_project(repo.path, setup="", check=CHECK, copy_in=["vendor/*"])
    trial = hall.client.trial(project.name, agents=[hall.add_paid_agent(mending(), 1)])
    assert [(each.commit, each.resolved) for each in trial.results] == [(repo.fixes[0], True)]
    assert trial.tasks[1].dropped.endswith("holds the fix: vendor/shop.py.")
    assert trial.spent_usd == 1


def test_an_agent_remembers_only_what_it_knew_before_the_fix_and_learns_nothing(new_hall, tmp_path):
    repo, hall = with_fixes(tmp_path / "shop", 1), new_hall(MEMORY_ENABLED="true").up()
    two_days_ago = (datetime.now(UTC) - timedelta(days=2)).isoformat()
    agent = hall.add_agent(f"cat > $TMPDIR/p; {{ {mending()}; }} < $TMPDIR/p; echo 'LESSON: Multiply to mend f1.'")
    early = {"text": "To mend f1, read the shop first.", "kind": "lesson", "at": "2020-01-01T00:00:00Z"}
    late = {"text": f"To mend f1, write {answer(1)}.", "kind": "procedure"}
    digest = {"text": f"In that week: mended f1 with {answer(1)}.", "kind": "thread", "at": two_days_ago}
    memory = hall.core
    assert memory.post(f"/agents/{agent}/memories", json={"memories": [early, late, digest]}).is_success
    before = memory.get(f"/agents/{agent}/memories").json()
    project = hall.client.add_project(repo.path, setup="", check=CHECK)

    trial = hall.client.trial(project.name, variants=[{"agent": agent, "memory": False}])

    own, without = (
        next(entry.text for entry in hall.client.transcript(each.run).entries if entry.kind == "prompt")
        for each in trial.results
    )
    assert (early["text"] in own, answer(1) in own, early["text"] in without) == (True, False, False)
    assert [each.agent for each in trial.results if each.resolved] == [agent, f"{agent}:memory=off"]
    assert memory.post(f"/agents/{agent}/wake").is_success  # This waits until memory has read the event log.
    assert memory.get(f"/agents/{agent}/memories").json() == before
