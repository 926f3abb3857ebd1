"""The git side of the merge queue: a change's replay, what a resolution loses, and the move of a checked-out branch."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.merging import branch_moves, resolutions
from tenderhall_agents.workspaces.merging.replay import replay
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.runs import Findings, Run
from tests.support.repo import Repo
from tests.support.waiting import eventually, unique

LINES = "".join(f"line {n}\n" for n in range(20))


class Desk(Repo):
    def commit(self, files):
        for name in [name for name, text in files.items() if text is None]:
            (self.path / name).unlink()
        super().commit({name: text for name, text in files.items() if text is not None})
        return self.git("rev-parse", "HEAD").strip()

    def beside(self, files):
        """Makes a commit on top of main, and leaves main where it is."""
        base = self.git("rev-parse", "main").strip()
        self.git("switch", "-qc", unique())
        commit = self.commit(files)
        self.git("switch", "-q", "main")
        return Findings(base=base, commit=commit)

    def clone(self):
        (folder := self.path.with_name(unique())).mkdir()
        run = Run(id="1", tender="TENDER-1", agent="hall", kind="merge", state="running")
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        return BareClone(folder, str(self.path), run, folder, environment, threading.Event())

    def replayed(self, work):
        clone = self.clone()
        tree, conflicts = replay(clone, work.base, work.commit, self.git("rev-parse", "main").strip())
        return {path: clone.content(tree, path).decode() for path in clone.files(tree)}, conflicts


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "repo", {"text": LINES})


@pytest.mark.parametrize(
    ("rewrite", "left"),
    [
        ([("commit", "-q", "--amend", "-m", "other")], {"one", "two"}),
        ([("reset", "-q", "--hard", "HEAD~")], {"one"}),
        ([("rebase", "-q", "--onto", "HEAD~2", "HEAD~")], {"two"}),
        ([("reset", "-q", "--soft", "HEAD~2"), ("commit", "-q", "-m", "squashed")], {"one", "two"}),
        (
            [("checkout", "-q", "--orphan", "new"), ("commit", "-q", "-m", "anew"), ("branch", "-M", "main")],
            {"one", "two"},
        ),
    ],
)
def test_only_the_change_itself_is_replayed_however_the_branch_was_rewritten(desk, rewrite, left):
    desk.commit({"one": "1"})
    desk.commit({"two": "2"})
    work = desk.beside({"text": f"{LINES}mine\n"})
    for command in rewrite:
        desk.git(*command)
    files, conflicts = desk.replayed(work)
    assert (files.pop("text"), set(files), conflicts) == (f"{LINES}mine\n", left, [])


def test_a_replay_follows_a_rename_and_writes_no_other_file(desk, tmp_path):
    desk.commit({"other": "x", ".gitattributes": "other filter=seen\n"})
    work = desk.beside({"text": f"{LINES}mine\n"})
    desk.commit({"text": None, "new/name": LINES})
    desk.git("config", "filter.seen.smudge", f"touch {tmp_path}/written; cat")
    files, conflicts = desk.replayed(work)
    assert (files["new/name"], files["other"], conflicts) == (f"{LINES}mine\n", "x", [])
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize(
    ("name", "attribute", "merged"),
    [
        ("list", "merge=union", "a\nb\nc\n"),
        ("list", "merge=own", "driven\n"),
        ("list", "text", None),
        ("NEWS", "text", "a\nb\nc\n"),
        ("NEWS", "-merge", None),
    ],
)
def test_merge_attributes_are_honoured(desk, name, attribute, merged):
    desk.git("config", "merge.own.driver", "sh ./tools/driver %A")
    path = f"docs/{name}"
    desk.commit({"docs/.gitattributes": f"{name} {attribute}\n", path: "a\n", "tools/driver": "echo driven > $1"})
    work = desk.beside({path: "a\nc\n"})
    desk.commit({path: "a\nb\n"})
    files, conflicts = desk.replayed(work)
    assert (None if conflicts == [path] else files[path]) == merged


def test_a_file_that_one_side_deletes_stays_for_the_resolution(desk):
    work = desk.beside({"text": None})
    desk.commit({"text": f"{LINES}theirs\n"})
    assert desk.replayed(work) == ({"text": f"{LINES}theirs\n"}, ["text"])


@pytest.mark.parametrize(
    ("base", "work", "branch", "resolved", "lost", "only_resolves"),
    [
        ("x = [a]", "x = [a, b]", "x = [a, c]", "x = [a, c, b]", "", True),
        ("x = [a]", "x = [a, b]", "x = [a, c]", "x = [a, c]", "f: - x = [a, b]", False),
        ("x = [a]", "x = [a, b]", "x = [a, c]", "x = [a, b]", "f: - x = [a, c]", False),
        ("x = [a]", "x = [a, b]", "x = [a, c]", "x = [a, c, b, evil]", "", False),
        ("x = [a, b]", "x = [a]", "x = [a, b, c]", "x = [a, c]", "", True),
        ("x = [a, b]", "x = [a]", "x = [a, b, c]", "x = [a, b, c]", "f: + x = [a, b, c]", False),
        ("", "use(b)\nok()", "use(c)\nok()", "use(c)\nok()\nuse(b)\nok()", "", True),
        ("a\n1\n2\n3", "b\n1\n2\n3\nfar", "c\n1\n2\n3", "b c\n1\n2\n3", "f: - far", False),
        ("a\n1\n2\n3", "b\n1\n2\n3", "c\n1\n2\n3", "b c\n3\n2\n1", "", False),
        ("old\n1\n2\n3", "old\n1\n2\n3\nold()", "new\n1\n2\n3", "new\n1\n2\n3\nnew()", "", False),
        ("a\n1\n2\n3", "a\n1\n2\n3\ntest", "b\n1\n2\n3", "b\n1\n2\n3\n#", "f: - test", False),
    ],
)
def test_what_a_resolution_loses(desk, base, work, branch, resolved, lost, only_resolves):
    desk.commit({"f": f"{base}\n"})
    accepted = desk.beside({"f": f"{work}\n"})
    desk.commit({"f": f"{branch}\n"})
    made = desk.beside({"f": f"{resolved}\n"})
    assert resolutions.examine(desk.clone(), accepted, made) == resolutions.Resolution([], lost, only_resolves)


def test_an_empty_file_that_a_resolution_drops_is_lost_too(desk):
    accepted = desk.beside({"__init__.py": "", "text": f"{LINES}mine\n"})
    desk.commit({"text": f"{LINES}theirs\n"})
    made = desk.beside({"text": f"{LINES}theirs\nmine\n"})
    assert "__init__.py" in resolutions.examine(desk.clone(), accepted, made).lost


def test_markers_that_the_accepted_work_has_are_meant(desk):
    sample = {"sample": "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n"}
    accepted = desk.beside(sample | {"text": f"{LINES}mine\n"})
    desk.commit({"text": f"{LINES}theirs\n"})
    made = desk.beside(sample | {"text": f"{LINES}theirs\n=======\nmine\n"})
    assert resolutions.examine(desk.clone(), accepted, made).marked == ["text"]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("with_its_runner", [False, True])
def test_a_checkout_is_put_back_when_git_is_killed_halfway(desk, tmp_path, monkeypatch, with_its_runner):
    desk.commit({".gitattributes": "z filter=slow\n", "gone": "x", "edited": "old"})
    work = desk.beside({"new/file": "n", "text": "changed", "gone": None, "edited": "new", "z": "z"})
    desk.git(
        "config", "filter.slow.smudge", f"echo $PPID $$ > {tmp_path}/p; mv {tmp_path}/p {tmp_path}/pids; exec sleep 600"
    )
    desk.write({"mine": "untracked"})
    clone, notes, stop = desk.clone(), tmp_path / "notes", threading.Event()

    def die(*_):
        raise Killed

    with monkeypatch.context() as patch, ThreadPoolExecutor() as pool:
        if with_its_runner:
            patch.setattr(branch_moves, "_remove_our_locks", die)
        moving = pool.submit(branch_moves.move, clone, "main", work.base, work.commit, notes, stop)
        eventually((tmp_path / "pids").exists)
        assert (desk.path / "text").read_text() == "changed"
        desk.write({"edited": "by the user, since"})
        for pid in (tmp_path / "pids").read_text().split():
            os.kill(int(pid), signal.SIGKILL)
        with pytest.raises(Killed if with_its_runner else Invalid):
            moving.result()
    if with_its_runner:
        branch_moves.undo_interrupted(notes, clone.environment, stop)
    assert desk.git("status", "--short") == " M edited\n?? mine\n"
    assert [
        path for path in (desk.path / "new", desk.path / ".git/index.lock", *notes.glob("*.json")) if path.exists()
    ] == []
