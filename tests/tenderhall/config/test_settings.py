import os
import re
import subprocess

import pytest

from tenderhall import Client, Invalid, Unavailable
from tenderhall.config import settings
from tests.support.gates import charter_with
from tests.support.hall import ROOT
from tests.support.saving import AS_SAVED

MARK = "#TENDERHALL_HOME=\n"


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".tenderhall").mkdir()


def test_the_environment_beats_the_folders_file_which_beats_the_homes(tmp_path):
    (tmp_path / ".tenderhall/.env").write_text("MAX_RUNS=1\nFEDERATION_PORT=1\nSEMANTICA_PORT=1\nLEASE_SECONDS=9")
    (tmp_path / ".env").write_text(f"{MARK}MAX_RUNS=2\nFEDERATION_PORT=2\nLEASE_SECONDS=")
    os.environ["MAX_RUNS"] = "3"
    loaded = settings.load()
    assert (loaded.max_runs, loaded.federation_port, loaded.provenance_port, loaded.lease_seconds) == (3, 2, 1, 9)


@pytest.mark.parametrize("save", AS_SAVED.values(), ids=AS_SAVED)
@pytest.mark.parametrize(
    "text",
    [
        "FEDERATION_PORT=9000\nAGENT_NAMES=a,b\nOPEN_READS=true\nANTHROPIC_API_KEY=k\n",
        "export federation_port = '9000' # mine\nAgent_Names=\"a, b\"\nOPEN_READS=Yes\nanthropic_api_key=“k”\n",
    ],
)
def test_an_env_file_reads_alike_however_it_was_saved(tmp_path, text, save):
    (tmp_path / ".env").write_bytes(save(MARK + text))
    loaded = settings.load()
    assert (loaded.federation_port, loaded.agent_names, loaded.open_reads) == (9000, ["a", "b"], True)
    assert loaded.environment["ANTHROPIC_API_KEY"] == "k"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("FEDERATION_PORT=eighty", "FEDERATION_PORT: Input should be a valid integer"),
        ("A=1\n\nFEDERATION_PORT: 80", "line 3"),
        ("ANTHROPIC_API_KEY='hunter2", "line 1"),
        ("FEDERATION_TOKEN=hunter2 two", "FEDERATION_TOKEN"),
        ("WEBHOOK_URL=example.com/hunter2", "WEBHOOK_URL: expected an address"),
        ("DISCORD_BOT_TOKEN=Bot hunter2", "DISCORD_BOT_TOKEN"),
        ("DISCORD_ALLOWED_USERS=hunter2", "expected ids, not names"),
        *((f"QUOTA_RESERVE={bad}", "QUOTA_RESERVE: expected a share below 1") for bad in (20, 1, -0.1, "nan", "100%")),
        ("TRANSPORT=discrod", "any of local, discord, telegram and email"),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not_shown(tmp_path, text, cause):
    (tmp_path / ".tenderhall/.env").write_text(text)
    with pytest.raises(Invalid, match=cause) as refusal:
        settings.load()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.defaults
@pytest.mark.parametrize(
    "content",
    [
        b"MONGO_URL=mongodb://theirs/shop",
        b"# We use Tenderhall.\nTENDERHALL_URL=x\nBIND_HOST=0.0.0.0\nANTHROPIC_API_KEY=theirs\nPATH=.",
        b"not a setting at all\nMAX_RUNS='many\nOPEN_READS=true",
        b"NAME=caf\xe9\nMAX_RUNS=2",
    ],
)
def test_another_programs_env_file_changes_nothing(tmp_path, content):
    without = settings.load()
    (tmp_path / ".env").write_bytes(content)
    assert settings.load_for_a_start(lambda _: None) == without


def test_an_ignored_file_is_named_with_the_step_that_makes_it_count(tmp_path):
    path, warnings = tmp_path / ".env", []
    path.write_text("DATABASE_URL=theirs\nPORT=3000\n")
    settings.load_for_a_start(warnings.append)
    assert warnings == []

    path.write_text("semantica_port=9\nANTHROPIC_API_KEY=hunter2\nPORT=3000\n")  # pragma: allowlist secret
    settings.load_for_a_start(warnings.append)
    [warning] = warnings
    assert f"{path} is ignored, so its ANTHROPIC_API_KEY, SEMANTICA_PORT will" in warning and "hunter2" not in warning
    with pytest.raises(Unavailable, match=r"is not running.*is ignored"):
        Client()

    path.write_text(path.read_text() + re.search("`(.+)`", warning)[1])
    assert (settings.load_for_a_start(warnings.append).provenance_port, len(warnings)) == (9, 1)


@pytest.mark.defaults
def test_a_file_that_came_with_a_repository_changes_nothing(tmp_path, monkeypatch):
    without, warnings = settings.load(), []
    (tmp_path / ".env").write_text("TENDERHALL_HOME=./theirs\nRUN_SANDBOX=false\n")
    subprocess.run("git init -q && git add -f .env", shell=True, check=True)
    assert settings.load_for_a_start(warnings.append) == without
    with monkeypatch.context() as patch:
        patch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        assert settings.load().run_sandbox

    subprocess.run(re.search("run `(.+)`", warnings[0])[1], shell=True, check=True)
    assert settings.find_home().path == tmp_path / "theirs"


def test_the_homes_file_is_not_called_ignored_from_within_the_home(tmp_path, monkeypatch):
    (tmp_path / ".tenderhall/.env").write_text("MAX_RUNS=2")
    monkeypatch.chdir(tmp_path / ".tenderhall")
    assert (settings.load().max_runs, settings.ignored_file_notice()) == (2, "")


def test_the_example_lists_every_setting_with_its_default(tmp_path):
    example = (ROOT / ".env.example").read_text()
    names = set(settings.Settings.model_fields) - {"environment"}
    assert {name.upper() for name in names} <= set(re.findall(r"^#?(\w+)=", example, re.MULTILINE))
    (tmp_path / ".env").write_text(re.sub(r"^#(\w+=)", r"\1", example, flags=re.MULTILINE))
    names -= {"tenderhall_home", *(name for name in names if name.endswith("_port"))}
    defaults = settings.Settings().model_dump(include=names)
    defaults["agent_names"] = [member.handle for member in charter_with().agents.list]
    assert settings.load().model_dump(include=names) == defaults


def test_memory_settings_as_people_write_them(tmp_path):
    (tmp_path / ".tenderhall/.env").write_text(
        "memory_roots=~/my notes, Nyx = private ,\nOLLAMA_HOST=0.0.0.0\nMEMORY_OFF=Goals, affect"
    )
    loaded = settings.load()
    assert loaded.memory_roots == [("all", str(tmp_path / "my notes")), ("nyx", str(tmp_path / "private"))]
    assert (loaded.ollama_api, loaded.memory_off) == ("http://127.0.0.1:11434", ["goals", "affect"])


def test_chat_settings_as_people_write_them(tmp_path):
    one, two = 10**17 + 1, 10**17 + 2
    (tmp_path / ".tenderhall/.env").write_text(
        f'transport=Both\nDISCORD_ALLOWED_USERS=["{one}", {two}]\nDISCORD_CHANNELS=<#{one}>'
    )
    loaded = settings.load()
    assert (loaded.transport, loaded.discord_allowed_users, loaded.discord_channels) == ("both", [one, two], [one])


@pytest.mark.parametrize(("text", "share"), [("", 0.2), (".35", 0.35), ("35 %", 0.35), ("0", 0), ("Off", 0)])
def test_the_quotas_reserve_is_a_share_or_a_percentage(tmp_path, text, share):
    (tmp_path / ".env").write_text(f"{MARK}QUOTA_RESERVE={text}")
    assert settings.load().quota_reserve == share
