import contextlib
import json
import os
import pty
import re
import subprocess
import sys
import termios
from functools import partial

import httpx
import pytest
import typer

from tenderhall.cli import app
from tests.support.hall import BIN, Hall
from tests.support.repo import CHECK, FIXED
from tests.support.waiting import eventually

pytestmark = pytest.mark.system

REPORTS_NOTHING = {"tui"}


@pytest.fixture
def hall(module_hall):
    """These tests are about the real command, so it gets a process of its own."""
    module_hall.cli = partial(Hall.cli, module_hall)
    return module_hall


def walk(command, *path):
    yield " ".join(path), command
    for name, child in getattr(command, "commands", {}).items():
        yield from walk(child, *path, name)


COMMANDS = dict(walk(typer.main.get_command(app)))


def on_a_terminal(hall, *args, stream="stdout", **env):
    """What that stream shows on 60 columns, and what the other one, a pipe, gets."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 60))
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: theirs}
    env = hall.env | {"TERM": "xterm"} | env
    with subprocess.Popen([BIN / "tenderhall", *args], env=env, cwd=hall.folder, **streams) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as screen:  # its end is an error
            while chunk := screen.read(4096):
                shown += chunk
        piped = (process.stdout or process.stderr).read().decode()
    assert process.returncode == 0, (shown, piped)
    return shown.decode(), piped


def test_every_command_and_option_has_help_in_one_style():
    helps = {name: command.help for name, command in COMMANDS.items()}
    helps |= {f"{name}: {each.name}": each.help for name, command in COMMANDS.items() for each in command.params}
    assert [name for name, text in helps.items() if not (text or "").strip().endswith(".")] == []
    for command in COMMANDS.values():
        shown = command.get_help(typer.Context(command))
        assert not re.search(r"<\w|\{|[a-z]\.\.\.$|More commands", shown, re.MULTILINE), shown


def test_every_command_takes_json():
    leaves = {name: each for name, each in COMMANDS.items() if not (hasattr(each, "commands") or each.hidden)}
    assert {
        name for name, each in leaves.items() if not any("--json" in p.opts for p in each.params)
    } == REPORTS_NOTHING


def test_the_help_leads_with_a_few_commands_that_exist():
    root = COMMANDS[""]
    first_section = root.get_help(typer.Context(root)).split("\n\n")[2]
    day = re.findall(r"^  tenderhall ([a-z]+(?: [a-z]+)?)", first_section, re.MULTILINE)
    assert len(day) == 7 and set(day) <= COMMANDS.keys()


def test_help_imports_nothing_heavy():
    code = "import sys, tenderhall.cli as cli; cli.app(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1].split()
    assert "typer" in loaded and not {"pydantic", "httpx", "rich", "textual"} & set(loaded)


@pytest.mark.parametrize(
    ("command", "key"),
    [
        ("env", "FEDERATION_URL"),
        ("open", "url"),
        ("needs", "needs"),
        ("verify", "probes"),
        ("audit head", "head"),
        ("constitution validate", "version"),
        ("council spawn critic --channel of-the-cli", "personas"),
    ],
)
def test_json_is_all_that_stdout_holds(hall, command, key):
    assert key in json.loads(hall.cli(*command.split(), "--json", ok=None).stdout)


def test_a_wait_spins_only_on_a_terminal_and_its_diff_applies(hall, repo):
    agent = hall.add_agent("sed -i 's/a - b/a + b/' calc.py; printf 'x\\033[2J\\n' > note")
    new = "tender", "new", "Fix add", "--agent", agent, "--repo", repo.path, "--check", CHECK, "--wait", "--json"
    shown, piped = on_a_terminal(hall, *new, stream="stderr")
    tender = json.loads(piped)["id"]
    assert f"Following {tender}" in shown and "Attempt 1" in shown
    quiet = hall.cli("tender", "follow", tender).stderr
    assert "Attempt 1" in quiet and "Following" not in quiet and "\x1b" not in quiet

    (hall.folder / "patch").write_text(hall.cli("tender", "diff", tender).stdout)
    repo.git("apply", hall.folder / "patch")
    assert [(repo.path / name).read_text() for name in ("calc.py", "note")] == [FIXED, "x\x1b[2J\n"]
    assert "\x1b[2J" not in (coloured := on_a_terminal(hall, "tender", "diff", tender)[0]) and "x\\x1b[2J" in coloured
    assert "no attempt 2" in hall.cli("tender", "diff", tender, "--attempt", "2", ok=False).stderr


def test_a_table_fits_a_terminal_and_is_one_plain_line_a_row_in_a_pipe(hall):
    tender = hall.client.mint("[b]long[/b]\n" + "word " * 300 + "end")
    heading, row = hall.cli("tender", "list", "--limit", "1", FORCE_COLOR="1").stdout.splitlines()
    assert row[heading.index("title") :] == " ".join(tender.title.split()) and row.startswith(tender.id)
    shown = re.sub(r"\x1b\[[\d;]*m", "", on_a_terminal(hall, "tender", "list", "--limit", "1")[0])
    assert max(map(len, shown.splitlines())) <= 60 and tender.id in shown and "[b]long[/b]" in shown


def test_installed_completion_offers_commands_tenders_and_agents(hall, new_system_hall):
    def offered(hall, *words):
        line = f"COMP_WORDS=(tenderhall {' '.join(words)}); COMP_CWORD={len(words)}"
        install = "[ -e ~/.bashrc ] || tenderhall --install-completion >&2; . ~/.bashrc"
        script = f'{install}; {line}; _tenderhall_completion tenderhall; echo "${{COMPREPLY[@]}}"'
        return hall.run("bash", "-c", script).stdout.split()

    tender, (agent, _) = hall.client.mint("$(touch x) `id` \\' [/]"), hall.outsider()
    assert tender.id in offered(hall, "tender", "show", "TEN")
    assert offered(hall, "agent", "off", agent[:-1]) == [agent]
    assert (
        offered(stopped := new_system_hall(), "tend") == ["tender"] and offered(stopped, "tender", "show", "TEN") == []
    )
    for_zsh = hall.cli(_TENDERHALL_COMPLETE="complete_zsh", _TYPER_COMPLETE_ARGS=f"tenderhall why {tender.id}").stdout
    assert f'"{tender.id}":"minted, touch x id"' in for_zsh


def test_open_starts_a_browser_only_at_a_terminal_with_a_display(hall, tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" >> {opened}\n')
    browser.chmod(0o755)
    desktop = {"BROWSER": str(browser), "WAYLAND_DISPLAY": "none"}
    hall.cli("open", **desktop)
    on_a_terminal(hall, "open", BROWSER=str(browser))
    assert not opened.exists()
    printed = on_a_terminal(hall, "open", **desktop)[0].strip()
    links = [printed, eventually(lambda: opened.exists() and opened.read_text().strip())]
    assert [httpx.get(link, trust_env=False).status_code < 400 for link in set(links)] == [True, True]


def test_an_agent_is_switched_from_another_home_and_with_no_hall(hall, new_system_hall):
    agent, elsewhere = hall.add_agent("true"), new_system_hall()
    done = elsewhere.cli("agent", "off", agent, "--json", FEDERATION_URL=hall.url, FEDERATION_TOKEN=hall.token)
    assert json.loads(done.stdout) == {"name": agent, "enabled": False} and not hall.agents.load(agent).config.enabled
    own = elsewhere.add_agent("true")
    assert elsewhere.cli("agent", "off", own).stdout == f"{own} is off\n"
    assert not elsewhere.agents.load(own).config.enabled


def test_the_dashboard_refuses_a_pipe(new_system_hall):
    assert "needs a terminal" in new_system_hall().cli("tui", ok=False).stderr
