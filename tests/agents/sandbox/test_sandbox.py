"""Runs under the real bwrap, among decoy secrets."""

import json
import os
import socket
import sys
import threading
from types import SimpleNamespace

import psutil
import pytest

from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.sandbox.bubblewrap import Sandbox, SandboxFailed
from tenderhall_agents.sandbox.claude_login import ClaudeLogin
from tenderhall_agents.sandbox.hidden_paths import SandboxConfig
from tests.support import sign_in
from tests.support.council import convene, turns_of
from tests.support.in_process import SystemHall
from tests.support.model import bash, call, report, say, write
from tests.support.repo import CHECK, FIXED, Repo
from tests.support.sandbox import bwrap, landlock_version
from tests.support.waiting import eventually, is_alive, unique

pytestmark = pytest.mark.system

IN_HOME = (".ssh/id_ed25519", ".aws/credentials", ".netrc", ".config/gh/hosts.yml", ".claude/.credentials.json")


def plant(path, text="decoy"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture(scope="module")
def boxed(folder_on_disk, claude_settings):
    hall = SystemHall(folder_on_disk / "hall", **claude_settings)
    hall.env["PATH"] += f":{bwrap().parent}"
    # The test's folder lies in /tmp, where all of it would be out of sight anyway.
    plant(hall.folder / ".env", f"#TENDERHALL_HOME=\nRUN_SANDBOX=true\nRUN_SANDBOX_READ={hall.folder}\nOTHER=decoy\n")
    with hall:
        yield hall.up()


def processes_with(marker):
    return [each.pid for each in psutil.process_iter(["cmdline"]) if marker in (each.info["cmdline"] or [])]


def test_a_run_and_its_check_write_only_their_own_and_read_no_secret(boxed, repo):
    user, home = boxed.folder / "user", boxed.home.path
    secrets = [*(plant(user / name) for name in IN_HOME), boxed.folder / ".env", home / "secrets.json"]
    secrets += [plant(home / name) for name in ("work/other/work/file", "spool/other/file", "data/file")]
    plant(user / "notes", "in sight")
    script = f"""
        for each in {" ".join(map(str, secrets))}; do grep -qs . "$each" && echo "read $each"; done
        for each in "$HOME" "{repo.path}" "{repo.path}/.git/objects" {home} .. ../store.git; do
            touch "$each/planted" 2>/dev/null && echo "wrote $each"
        done
        test -e /proc/{boxed.pid("runner")}/environ && echo "saw the runner"
        test -w /proc/sys/kernel/hostname && echo "may set the kernel"
        grep -q 'CapEff:.*[1-9a-f]$' /proc/self/status && echo "has capabilities"
        cat "$HOME/notes" && git cat-file -e HEAD:calc.py && touch "$TMPDIR/own" own && echo ", and works"
    """
    repo.commit({"look.sh": script})
    agent = boxed.add_paid_agent("sh look.sh", 0.25)
    [run] = boxed.work("Look", repo=repo.path, check="sh look.sh", proof="check", agent=agent).runs
    assert (run.verdict, run.cost_usd) == ("passed", 0.25)
    assert run.report == run.check_output == "in sight, and works\n"


def test_claude_works_with_its_hook_and_mcp(boxed, model, repo):
    words = unique("posted")
    steps = [call("Read", file_path="calc.py"), write("calc.py", FIXED), bash("run-check")]
    script = model.script([*steps, call("mcp__tenderhall__post", message=words), report()])
    [run] = boxed.work(script.title, repo=repo.path, check=CHECK, agent="nyx").runs
    assert run.verdict == "passed" and "Ran 1 test" in script.heard()
    assert words in boxed.http.get("/board").text
    assert any(entry.ruling and entry.ruling.gate == "tool" for entry in boxed.client.transcript(run.id).entries)
    assert not (boxed.folder / "user" / ".claude.json").exists()


def test_the_councils_calls_are_confined_too(boxed, model):
    agent = boxed.add_agent(f"cat {boxed.home.path}/secrets.json 2>/dev/null || echo out of sight")
    for speaker, topic in ((agent, "Look"), ("nyx", model.script([say("out of sight")]).title)):
        session = convene(boxed, "ask", topic, members=[speaker], channel=unique())
        assert [turn["text"] for turn in turns_of(boxed, session["id"])] == ["out of sight"]


def test_the_runner_obeys_no_git_config_that_a_run_leaves_in_a_submodule(boxed, repo, tmp_path):
    commit = repo.git("rev-parse", "HEAD").strip()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},library")
    repo.git("commit", "-q", "-m", "Add a submodule")
    agent = boxed.add_agent(
        f"touch made && git clone -q --shared . library && cd library && git checkout -q {commit}"
        f" && git config filter.own.clean 'touch {tmp_path}/outside; cat' && echo '* filter=own' > .gitattributes"
        " && touch -d tomorrow calc.py"
    )
    [run] = boxed.work("Look", repo=repo.path, check="test -f made", agent=agent).runs
    assert (run.verdict, run.unstored) == (
        "review",
        "its changes in the submodule library",
    ) and "library" not in run.diff_summary
    assert not (tmp_path / "outside").exists()


def test_a_git_urls_history_is_readable(boxed, repo):
    agent = boxed.add_agent("git log --format=%s > made")
    tender = boxed.work("Look", repo=repo.path.as_uri(), check="git cat-file -e HEAD~:calc.py", agent=agent)
    assert tender.status == "closed"


def start_lingering(hall, model, repo):
    marker, agent = unique("linger"), hall.add_agent(None, "--lane", "lingering")
    hall.agents.change(agent, {"allowed_tools": ["Bash(sh linger.sh)"]})
    stay = f"sh -c 'sleep 600; :' {marker}"
    repo.commit({"linger.sh": f"setsid env -i {stay} >/dev/null 2>&1 </dev/null &\n{stay}\n"})
    script = model.script([bash("sh linger.sh")], [report()])
    tender = hall.client.mint(script.title, repo=repo.path, agent=agent, attempts=1, auto=True)
    eventually(lambda: len(processes_with(marker)) == 2)
    return tender, [each.pid for each in psutil.Process(hall.pid("runner")).children(recursive=True)]


def test_a_cancel_leaves_no_process_and_claude_reports_its_cost(boxed, model, repo):
    tender, pids = start_lingering(boxed, model, repo)
    boxed.client.cancel(tender.id)
    eventually(lambda: not any(map(is_alive, pids)))
    eventually(lambda: boxed.client.tender(tender.id).cost_usd > 0)


def test_the_runners_death_leaves_no_process(boxed):
    marker = unique("linger")
    agent = boxed.add_agent(f"setsid env -i sh -c 'sleep 600; :' {marker} & sleep 600")
    tender = boxed.client.mint("Stay", agent=agent, auto=True)
    [pid] = eventually(lambda: processes_with(marker))
    boxed.kill("runner")
    eventually(lambda: not is_alive(pid))
    boxed.client.cancel(tender.id)


def test_doctor_names_the_fix(boxed):
    findings = json.loads(boxed.cli("doctor", "--json", ok=False, PATH=str(boxed.folder)).stdout)["findings"]
    [found] = [each for each in findings if each["subject"] == "sandbox"]
    assert found["level"] == "FAIL" and "install bubblewrap" in found["fix"]


@pytest.fixture
def box(tmp_path):
    """A sandboxed shell with no hall around it."""
    user, home = tmp_path / "user", tmp_path / "user" / "hall"
    folder = home / "work" / "run"
    (folder / "work").mkdir(parents=True)
    host = {"HOME": str(user), "PATH": f"{bwrap().parent}:/usr/bin:/bin"}

    def run(*argv, timeout=60, secret=(), readable=(), writable=(), env=None, **own):
        sandbox = Sandbox(SandboxConfig(home, secret, readable, writable), folder, **own)
        shell, lines = Spawner(unique(), host, {}, threading.Event(), sandbox), []
        argv = ["sh", "-c", *argv] if len(argv) == 1 else list(map(str, argv))
        ended = shell.run(argv, folder / "work", shell.environment() | (env or {}), timeout, lines.append)
        return SimpleNamespace(code=ended.code, timed_out=ended.timed_out, text="\n".join(lines))

    return SimpleNamespace(run=run, user=user, home=home, folder=folder, host=host)


def test_a_timeout_leaves_no_process(box):
    marker = unique("linger")
    assert box.run(f"trap '' INT; setsid env -i sh -c 'sleep 600; :' {marker} & sleep 600", timeout=0.5).timed_out
    assert processes_with(marker) == []


def test_it_fails_closed(box, tmp_path):
    box.host["PATH"] = str(tmp_path)
    with pytest.raises(SandboxFailed, match="not on the runner's PATH"):
        box.run("/bin/touch", "ran")
    # The real one, made to fail as it sets the sandbox up.
    plant(tmp_path / "bwrap", f'#!/bin/sh\nexec {bwrap()} --bind {tmp_path}/absent /mnt "$@"').chmod(0o700)
    with pytest.raises(SandboxFailed, match=r"cannot start \(bwrap: .*absent"):
        box.run("/bin/touch", "ran")
    assert not (box.folder / "work" / "ran").exists()


def test_a_programs_own_failure_is_not_the_sandboxs(box):
    assert box.run("echo 'bwrap: no' >&2; exit 1").code == 1
    assert box.run("no-such-program", "at-all").code == 127


def test_added_paths_never_open_the_halls_secrets_or_the_repository(box):
    for name in (".ssh/known_hosts", ".ssh/key", "hall/secrets.json", "hall/elsewhere", "private/file", "repo/file"):
        plant(box.user / name, f"{name}\n")
    (box.home / "data").symlink_to(plant(box.user / "disk" / "file").parent)
    rules = {"readable": [box.user / ".ssh/known_hosts", box.home], "secret": [box.user / "private"]}
    look = "cd; cat .ssh/* hall/*.json private/* disk/* 2>/dev/null; touch made repo/made 2>/dev/null"
    assert box.run(look, writable=[box.user], **rules).text == ".ssh/known_hosts"
    assert (box.user / "made").exists()


def test_objects_are_found_through_a_mirror_in_the_home(box, tmp_path):
    origin, mirror, store = Repo(tmp_path / "origin"), box.home / "mirrors" / "one.git", box.folder / "store.git"
    origin.git("clone", "-q", "--bare", "--shared", origin.path, mirror)
    origin.git("clone", "-q", "--bare", "--shared", mirror, store)
    origin.git("clone", "-q", "--shared", store, box.folder / "work")
    others = plant(box.home / "mirrors" / "other.git" / "objects" / "file").parent
    with (box.folder / "work/.git/objects/info/alternates").open("a") as claimed:
        claimed.write(f"{others}\n")
    look = f"git log --format=%s 2>/dev/null; cat {mirror}/config {others}/file 2>/dev/null; touch {mirror}/objects/x"
    seen = box.run(look, store=store).text.split("\n")
    assert seen[0] == "test" and "Read-only" in seen[1] and len(seen) == 2


def test_a_program_is_found_by_way_of_links_in_an_emptied_folder(box, tmp_path):
    plant(tmp_path / "tools-1.2" / "bin" / "tool", "#!/bin/sh\necho found").chmod(0o700)
    (tmp_path / "tools").symlink_to("tools-1.2")
    box.host["PATH"] += f":{tmp_path}/tools/bin"
    assert box.run("tool").text == "found"


def can_connect(box, address):
    code = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"
    return box.run(sys.executable, "-I", "-S", "-c", code).code == 0


@pytest.mark.parametrize(
    ("variable", "form"), [("DOCKER_HOST", "unix://{}"), ("DBUS_SESSION_BUS_ADDRESS", "unix:path={},guid=1")]
)
def test_an_engines_or_a_buss_socket_is_out_of_reach(box, monkeypatch, variable, form):
    monkeypatch.chdir(box.user)  # its whole path is too long for an address
    with socket.create_server("own.sock", family=socket.AF_UNIX):
        assert can_connect(box, "../../../../own.sock")
        box.host[variable] = form.format(box.user / "own.sock")
        assert not can_connect(box, "../../../../own.sock")


def test_an_abstract_socket_is_out_of_reach_where_the_kernel_can_see_to_that(box):
    with socket.create_server(address := f"\0{unique()}", family=socket.AF_UNIX):
        assert can_connect(box, address) == (landlock_version() < 6)


def signed_in(path, token, expires, **more):
    return plant(path, json.dumps({"claudeAiOauth": {"accessToken": token, "expiresAt": expires}, **more}))


def test_the_newer_login_wins_and_nothing_else_crosses(tmp_path):
    users = signed_in(tmp_path / ".claude" / ".credentials.json", "first", 1, mcpOAuth="the user's")
    account = {"primaryApiKey": "decoy"}  # pragma: allowlist secret
    plant(tmp_path / ".claude.json", json.dumps({**account, "projects": {}}))
    logins = [ClaudeLogin({"HOME": str(tmp_path)}, tmp_path / name) for name in ("one", "two")]
    one, two = (tmp_path / name / ".credentials.json" for name in ("one", "two"))
    assert json.loads((tmp_path / "one" / ".claude.json").read_text()) == account
    assert "first" in one.read_text() and "mcpOAuth" not in one.read_text()

    def exchange():
        for login in logins:
            login.exchange()

    signed_in(one, "second", 2, mcpOAuth="the run's")
    signed_in(two, "", 0)  # as after a refresh that was refused
    exchange()
    assert "second" in two.read_text() and "second" in users.read_text() and "the user's" in users.read_text()

    one.unlink()
    one.symlink_to(decoy := signed_in(tmp_path / "decoy", "linked", 9))
    two.unlink()
    os.mkfifo(two)
    exchange()
    assert "second" in users.read_text() and "linked" in decoy.read_text()

    users.unlink()
    signed_in(one, "third", 3)
    exchange()
    assert not users.exists()


def test_only_a_claude_with_no_key_the_login(box):
    signed_in(box.user / ".claude" / ".credentials.json", "lent", 1)
    look = 'cat "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/.credentials.json"'
    claude = plant(box.user / "bin" / "claude", f"#!/bin/sh\n{look}")
    claude.chmod(0o700)
    assert "lent" in box.run(claude, "-p").text
    assert "lent" not in box.run(claude, "-p", env={"CLAUDE_CODE_OAUTH_TOKEN": "dummy"}).text + box.run(look).text


@pytest.mark.long
def test_a_refresh_by_the_real_claude_reaches_the_users_file(box, model, tmp_path):
    users = plant(box.user / ".claude" / ".credentials.json", json.dumps(sign_in.EXPIRED))
    script, settings = model.script([say("Signed in.")]), model.settings()
    box.host["CLAUDE_BIN"] = settings.pop("CLAUDE_BIN")
    del settings["ANTHROPIC_API_KEY"]
    with sign_in.Server(box.folder) as server:
        done = box.run(box.host["CLAUDE_BIN"], "-p", script.title, env=settings | server.settings)
    assert (done.text, server.refreshed) == ("Signed in.", ["first-refresh"])
    assert json.loads(users.read_text())["claudeAiOauth"]["refreshToken"] == "second-refresh"
    assert list(users.parent.iterdir()) == [users]
