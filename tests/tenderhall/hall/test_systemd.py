"""Units are written under the test's own HOME, and no systemd is told of them."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.waiting import eventually

pytestmark = pytest.mark.system

ODD_HOME = 'my 100%h "hall" $HOME \\'
TOKEN = "token-for-the-tests"


def install(hall, *options, **env):
    written = json.loads(hall.cli("service", "install", "--json", *options, **env).stdout)
    return Path(written["path"]), written["warnings"]


def values(unit, key):
    return [line.partition("=")[2] for line in unit.read_text().splitlines() if line.startswith(f"{key}=")]


def test_a_unit_is_enabled_holds_no_secret_and_goes_again(new_system_hall):
    hall = new_system_hall(FEDERATION_TOKEN=TOKEN)
    (hall.folder / ".env").write_text(f"#TENDERHALL_HOME=\nANTHROPIC_API_KEY={TOKEN}")
    unit, warnings = install(hall)
    link = unit.parent / "default.target.wants" / unit.name
    assert link.resolve() == unit == hall.folder / "user/.config/systemd/user/tenderhall.service"
    assert TOKEN not in unit.read_text() + str(warnings)
    assert "FEDERATION_TOKEN" in str(warnings) and "ANTHROPIC_API_KEY" not in str(warnings)
    assert values(unit, "WorkingDirectory") == [f"{hall.folder}/"]

    hall.cli("service", "uninstall")
    assert not (unit.exists() or link.is_symlink())
    unit.write_text("[Service]\n")
    assert "was not written by" in hall.cli("service", "install", ok=False).stderr
    assert unit.read_text() == "[Service]\n"


@pytest.fixture
def runners_unit(new_system_hall):
    hall = new_system_hall()
    (home := hall.folder / ODD_HOME).mkdir()
    (home / ".env").write_text(f"RUNNER_TOKEN={TOKEN}\nDRAIN_TIMEOUT=1000")
    return hall, home, *install(hall, "--runner", TENDERHALL_HOME=str(home))


def test_a_runners_unit_outwaits_its_drain(runners_unit):
    _, home, unit, warnings = runners_unit
    assert unit.name.startswith("tenderhall-runner-") and values(unit, "ExecStart")[0].endswith("-m tenderhall runner")
    assert int(*values(unit, "TimeoutStopSec")) > 1000 and TOKEN not in unit.read_text()
    assert "FEDERATION_URL" in str(warnings) and "RUNNER_TOKEN" not in str(warnings)
    assert shlex.split(values(unit, "Environment")[-1].replace("%%", "%")) == [f"TENDERHALL_HOME={home}"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_reads_the_paths_as_they_are(runners_unit):
    hall, home, unit, _ = runners_unit
    alone = {"XDG_RUNTIME_DIR": str(hall.folder / "tmp"), "SYSTEMD_LOG_LEVEL": "debug"}
    done = hall.run("systemd-analyze", "--user", "--man=no", "verify", unit, **alone)
    assert f"Environment: TENDERHALL_HOME={home}\n" in done.stdout and f"WorkingDirectory: {home}\n" in done.stdout
    complaints = [line for line in done.stderr.splitlines() if line.startswith(f"{unit}:")]
    assert all("RestartSteps" in line or "RestartMaxDelaySec" in line for line in complaints)


@pytest.mark.long
def test_the_units_command_fails_only_if_the_hall_broke(new_system_hall):
    hall = new_system_hall()
    unit, _ = install(hall)
    argv = shlex.split(values(unit, "ExecStart")[0].replace(":", "", 1))
    for end, code in ((lambda: hall.kill("supervisor"), 1), (hall.down, 0), (None, 0)):
        with subprocess.Popen(argv, env=hall.env, cwd=hall.folder, stderr=subprocess.PIPE, text=True) as service:
            assert "is up" in service.stderr.readline() and hall.status()["ok"]
            (end or service.terminate)()
            assert service.wait() == code
        eventually(lambda: not any(part["pid"] for part in hall.status()["parts"].values()))
