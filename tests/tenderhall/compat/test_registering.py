import json
import stat
import subprocess

import pytest

from tenderhall.compat import hermes_desktop
from tenderhall.compat.paperclip import register
from tenderhall.config.settings import Settings
from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.files_and_disk import decoded
from tests.support.hall import ROOT
from tests.support.paperclip import CLAIM, COMPANY, INVITE, KEY, Paperclip
from tests.support.saving import AS_SAVED

THEIRS = {
    "version": 2,
    "primary": "work",
    "fromTheFuture": {"kept": True},
    "connections": [
        {"id": "local", "kind": "local", "label": "This device"},
        {"id": "work", "kind": "ssh", "label": "Work", "host": "work.invalid"},
        {"id": "athena", "kind": "remote", "label": "Another", "url": "http://127.0.0.1:1"},
        {"id": "x", "kind": "remote", "label": "NYX", "url": "http://127.0.0.1:2", "token": "sealed", "colour": 3},
        "not even an object",
    ],
}


@pytest.fixture
def paperclip():
    with Paperclip() as server:
        yield server
        server.shutdown()


@pytest.fixture
def outcomes(paperclip, tmp_path):
    def run(**given):
        usual = {"TENDERHALL_HOME": str(tmp_path), "PAPERCLIP_API_URL": paperclip.url, "AGENT_NAMES": "nyx"}
        return {step.name: step.outcome for step in register(Settings(**usual | given), is_confirmed=True)}

    return run


def test_the_script_hires_only_when_confirmed_and_only_who_is_missing(paperclip, new_hall):
    paperclip.agents.append({"id": "1", "name": "Athena", "status": "idle"})
    hall = new_hall(
        PAPERCLIP_API_URL=f"{paperclip.url}/api/",
        PAPERCLIP_API_KEY=KEY,
        PAPERCLIP_COMPANY_ID=COMPANY,
        AGENT_NAMES="athena, nyx",
        HERMES_API_URL="http://127.0.0.1:8642/p/{name}",
        HERMES_API_KEY=CLAIM,
    )
    script = ROOT / "paperclip" / "provision-agents.sh"
    assert "nyx: missing" in hall.run(script, ok=False).stdout and len(paperclip.agents) == 1
    assert "nyx: hired" in hall.run(script, PAPERCLIP_CONFIRM="1").stdout
    [_, nyx] = paperclip.agents
    assert (nyx["name"], nyx["adapterType"]) == ("nyx", "hermes_gateway")
    gateway = {"apiBaseUrl": "http://127.0.0.1:8642/p/nyx", "apiKey": CLAIM, "paperclipApiUrl": paperclip.url}
    assert nyx["adapterConfig"] == gateway


def test_a_running_halls_roster_is_hired_once(hall, paperclip, outcomes):
    name, (outsider, _) = hall.add_agent("true", lane="gardening"), hall.outsider()
    given = {"TENDERHALL_HOME": str(hall.home.path), "AGENT_NAMES": ""}
    given |= {"PAPERCLIP_API_KEY": KEY, "PAPERCLIP_COMPANY_ID": COMPANY}
    first = outcomes(**given)
    assert first[name] == "hired" and outsider not in first
    assert set(outcomes(**given).values()) == {"present"} and len(paperclip.agents) == len(first)
    assert "gardening" in next(each for each in paperclip.agents if each["name"] == name)["capabilities"]


def test_joining_goes_on_from_where_it_stopped(paperclip, outcomes, tmp_path):
    for _ in range(2):
        assert outcomes(PAPERCLIP_INVITE=INVITE) == {"tenderhall": "awaits approval"}
    with pytest.raises(HallError, match="was accepted at"), Paperclip() as another:
        outcomes(PAPERCLIP_INVITE=INVITE, PAPERCLIP_API_URL=another.url)
    paperclip.join_state = "approved"
    assert outcomes(PAPERCLIP_INVITE=INVITE) == {"tenderhall": "joined", "nyx": "hired"}
    assert outcomes(PAPERCLIP_INVITE=INVITE) == {"tenderhall": "joined", "nyx": "present"}
    [kept] = (tmp_path / "paperclip").iterdir()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "set PAPERCLIP_COMPANY_ID"),
        ({"PAPERCLIP_COMPANY_ID": COMPANY, "PAPERCLIP_API_KEY": "not-the-one"}, "list its agents: .*401, Unauthorized"),
        ({"PAPERCLIP_INVITE": "not-the-one"}, "accept the invitation: .*Invite not found"),
        ({"PAPERCLIP_INVITE": INVITE, "HERMES_API_URL": "http://127.0.0.1:8642"}, "needs HERMES_API_KEY"),
    ],
)
def test_a_refusal_names_its_cause_and_no_secret(outcomes, given, cause):
    with pytest.raises(HallError, match=cause) as refusal:
        outcomes(**given)
    assert "not-the-one" not in str(refusal.value)


def test_there_is_no_default_server():
    with pytest.raises(Invalid, match="set PAPERCLIP_API_URL"):
        list(register(Settings(), is_confirmed=True))


@pytest.fixture
def theirs(tmp_path):
    (path := tmp_path / "connections.json").write_text(json.dumps(THEIRS))
    return path


def test_the_desktop_script_and_the_roster_fill_one_private_file(new_hall):
    hall = new_hall()
    script = ROOT / "desktop" / "register-connections.py"
    subprocess.run(
        [script, "-"], input=b"My Box|http://127.0.0.1:9119|a|b\n", env=hall.env, cwd=hall.folder, check=True
    )
    hall.agents.seed(["nyx"])
    hall.cli("register", "hermes", "--url", "http://127.0.0.1:9120/{name}")
    path = hall.folder / "user/.config/Hermes/connections.json"
    local, box, nyx = json.loads(path.read_text())["connections"]
    assert (local["kind"], box["id"], box["token"]) == ("local", "my-box", {"encoding": "plain", "value": "a|b"})
    assert nyx == {
        "id": "nyx",
        "kind": "remote",
        "label": "nyx",
        "authMode": "token",
        "url": "http://127.0.0.1:9120/nyx",
    }
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_merge_keeps_all_that_was_there(theirs, tmp_path):
    (link := tmp_path / "link.json").symlink_to(theirs)
    gateways = [
        hermes_desktop.Gateway("athena", "http://127.0.0.1:3"),
        hermes_desktop.Gateway("nyx", "http://127.0.0.1:2/"),
    ]
    assert hermes_desktop.merge(link, gateways) == {"athena": "added", "nyx": "unchanged"}
    assert set(hermes_desktop.merge(link, gateways).values()) == {"unchanged"}
    merged = json.loads(theirs.read_text())
    assert merged["connections"].pop()["id"] == "athena-2"
    assert merged == THEIRS and link.is_symlink()


def test_a_token_does_not_follow_an_entry_to_another_server(theirs):
    assert hermes_desktop.merge(theirs, [hermes_desktop.Gateway("nyx", "http://127.0.0.1:4")]) == {"nyx": "updated"}
    nyx = json.loads(theirs.read_text())["connections"][3]
    assert (nyx["id"], nyx["colour"], "token" in nyx) == ("x", 3, False)
    assert json.loads(theirs.with_suffix(".json.bak").read_text()) == THEIRS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"connections": [', "damaged"),
        ("[]", "no list of connections"),
        ('{"version": 3, "connections": []}', "version 3"),
        (json.dumps(THEIRS), "no remote gateway"),
    ],
)
def test_a_file_that_cannot_be_merged_is_left_alone(theirs, text, cause):
    theirs.write_text(text)
    with pytest.raises(HallError, match=cause):
        hermes_desktop.merge(theirs, [hermes_desktop.Gateway(name, "http://127.0.0.1:3") for name in ("new", "work")])
    assert theirs.read_text() == text


@pytest.mark.parametrize("save", AS_SAVED.values(), ids=AS_SAVED)
def test_files_read_the_same_however_they_were_saved(theirs, save):
    lines = decoded(save('# mine\n"nyx" | http://127.0.0.1:2 |\n'), "")
    theirs.write_bytes(save(json.dumps(THEIRS, indent=1)))
    assert hermes_desktop.merge(theirs, hermes_desktop.gateways_in(lines, "")) == {"nyx": "unchanged"}


@pytest.mark.parametrize("line", ["hunter2", "a|hunter2", "|http://127.0.0.1|hunter2", "NYX|http://127.0.0.1|hunter2"])
def test_a_bad_line_is_named_and_not_shown(line):
    with pytest.raises(Invalid, match="agents, line 2") as refusal:
        hermes_desktop.gateways_in(f"nyx|http://127.0.0.1:2\n{line}", "agents")
    assert "hunter2" not in str(refusal.value)
