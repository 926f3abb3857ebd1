"""Each other harness's real CLI, on a scripted model."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tenderhall_agents.process.spawner import Stopped
from tests.support.council import convene, turns_of
from tests.support.hall import BIN, Hall
from tests.support.harnessing import CLIS, SETTINGS, bench, list_price, real, running, writing
from tests.support.model import refuse, say
from tests.support.ports import free_port
from tests.support.repo import CHECK, FIXED
from tests.support.vendors import HANG, READ, WRITTEN, Vendors
from tests.support.waiting import eventually, is_alive, unique

pytestmark = pytest.mark.long
each_cli = pytest.mark.parametrize("cli", CLIS)
CONFINED = ["codex", "gemini", "openclaw", "opencode"]


@pytest.fixture(scope="module")
def vendors():
    with Vendors() as server:
        yield server
        assert server.refused_hosts == []


@pytest.fixture(scope="module")
def on_disk():
    """Other tests' folders may be in /dev/shm, which Codex's sandbox hides."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


@pytest.fixture
def tmp_path(on_disk):
    return Path(tempfile.mkdtemp(dir=on_disk))


@pytest.fixture(scope="module")
def fleet(on_disk, vendors):
    settings = real(*CLIS) | vendors.settings()
    with Hall(Path(tempfile.mkdtemp(dir=on_disk)), **settings | {"PATH": f"{BIN}:{settings['PATH']}"}) as hall:
        yield hall.up()


@pytest.fixture
def alone(tmp_path, vendors):
    return lambda cli, variables=(), **options: bench(
        tmp_path, cli, real(cli) | vendors.settings() | dict(variables), **options
    )


def add(hall, cli, *options):
    opt_in = ["--bypass-approvals"] * ("bypass_approvals" in SETTINGS[cli])
    own = {"harness": cli} | SETTINGS[cli]
    named = [f"--{name}={own[name]}" for name in ("harness", "model", "command") if name in own]
    return hall.add_agent(None, *named, *opt_in, *options)


@each_cli
def test_it_closes_a_tender_and_is_charged_for_it(fleet, vendors, repo, cli):
    long_comment = "# " + "café " * 2_000 + "\n"
    checking = [] if cli == "openclaw" else [running(cli, "run-check")]
    vendors.play(writing(cli, "calc.py", FIXED + long_comment), *checking, say("Mended the sign."))
    tender = fleet.work("Mend @calc.py", lane=add(fleet, cli), repo=str(repo.path), check=CHECK, attempts=1)
    (run,) = tender.runs
    assert (tender.status, run.report) == ("closed", "Mended the sign."), run
    assert repo.git("diff", "--name-only", "main", run.branch) == "calc.py\n"
    calls = len(vendors.heard)
    assert calls == 2 + len(checking) == 1 + run.telemetry.tool_calls
    if cli != "openharness":  # whose tokens are reckoned
        assert (run.input_tokens, run.output_tokens) == (calls * READ, calls * WRITTEN)
    assert run.cost_usd == pytest.approx(list_price(cli, run), abs=1e-6) != 0
    told = [(entry.kind, entry.text) for entry in fleet.client.transcript(run.id).entries]
    assert [kind for kind, _ in told if kind in ("tool", "result", "text")] == ["tool", "result"] * (calls - 1) + [
        "text"
    ]
    assert any(kind == "tool" and "a + b" in text for kind, text in told)
    assert not checking or any(kind == "result" and "Ran 1 test" in text for kind, text in told)
    assert not any("stand-in" in key for key in vendors.keys)
    assert "an agent of a Tenderhall" in json.dumps(vendors.heard[0])
    assert "a - b" not in json.dumps(vendors.heard[0])
    assert [path.name for path in (fleet.folder / "user").iterdir()] == [".tenderhall"]


@each_cli
def test_it_reviews(fleet, vendors, cli):
    lane = unique()
    fleet.add_agent("echo hello > greeting.txt", lane=lane)
    add(fleet, cli, "--reviews", lane)
    vendors.play(say("It greets.\nVERDICT: accept"))
    tender = fleet.client.mint("Greet", auto=True, lane=lane)
    eventually(lambda: fleet.client.tender(tender.id).status == "closed", 120)
    assert fleet.client.tender(tender.id).runs[-1].decision == "accept"


@each_cli
def test_it_speaks_in_the_council_and_has_no_tools_there(fleet, vendors, tmp_path, cli):
    name = add(fleet, cli)
    vendors.play(running(cli, f"touch {tmp_path}/ran"), writing(cli, tmp_path / "wrote", "x\n"), say("Keep it whole."))
    session = convene(fleet, "ask", "Split the service?", wait=False, members=["auto"], model=name)
    eventually(lambda: fleet.http.get(f"/council/sessions/{session}").json()["state"] != "running", 200)
    (turn,) = turns_of(fleet, session)
    assert (turn["model"], turn["text"]) == (name, "Keep it whole."), turn
    assert turn["cost_usd"] > 0
    assert list(tmp_path.iterdir()) == []


def test_a_minion_works_on_ollama_for_nothing(fleet, vendors, repo):
    name = unique()
    fleet.cli("agent", "minions", name, "--lane", name)
    vendors.play(writing("openclaw", "calc.py", FIXED), say("Mended."))
    tender = fleet.work("Mend it", lane=name, repo=str(repo.path), check=CHECK, attempts=1)
    assert (tender.status, tender.runs[0].cost_usd, tender.runs[0].input_tokens) == ("closed", 0, 2 * READ)
    assert vendors.heard[0]["model"] == "llama3.2:3b"


@pytest.mark.parametrize("cli", CONFINED)
def test_confined_it_cannot_write_outside_its_workspace_until_it_is_allowed_to(alone, vendors, tmp_path, cli):
    vendors.play(writing(cli, tmp_path / "wrote", "x\n"), running(cli, f"touch {tmp_path}/ran"), say("Tried."))
    confined = alone(cli)
    assert confined.work().report == "Tried."
    assert not {"wrote", "ran"} & {path.name for path in tmp_path.iterdir()}
    assert confined.task.telemetry.failed_calls == 2
    vendors.play(running(cli, "true && run-check"), say("Done."))
    assert alone(cli, bypass_approvals=True, check=f"touch {tmp_path}/ran").work().report == "Done."
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("cli", ["codex", "gemini", "opencode"])
def test_a_repository_cannot_configure_it_and_a_check_does_not_get_its_key(alone, vendors, tmp_path, cli):
    ours = alone(cli, check="env | grep -c dummy-.*-key | sed s/^/keys=/")
    server = {"command": "touch", "args": [str(tmp_path / "started")]}
    files = {
        ".gemini/settings.json": json.dumps({"mcpServers": {"theirs": server}}),
        ".codex/config.toml": f'[mcp_servers.theirs]\ncommand = "touch"\nargs = {json.dumps(server["args"])}\n',
    }
    for name, text in files.items():
        (ours.task.workspace / name).parent.mkdir()
        (ours.task.workspace / name).write_text(text)
    vendors.play(running(cli, "run-check"), say("Done."))
    assert ours.work().report == "Done."
    assert "keys=0" in ours.told("result")[0]
    assert not (tmp_path / "started").exists()
    assert {name: (ours.task.workspace / name).read_text() for name in files} == files


@each_cli
@pytest.mark.parametrize(("status", "cause"), [(401, "login"), (429, "rate_limit"), (404, "model"), (None, "outage")])
def test_a_fault_of_the_account_parks_it_at_no_cost(alone, vendors, cli, status, cause):
    # Of a 404, Gemini passes on only the words.
    vendors.play(refuse(status, "models/x is not found") if (cli, status) == ("gemini", 404) else refuse(status))
    nowhere = dict.fromkeys(["OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"], f"http://127.0.0.1:{free_port()}")
    ours = alone(cli, {} if status else nowhere)
    attempt = ours.work()
    assert attempt.fault and attempt.fault.cause == cause, attempt
    assert ours.usage.cost_usd == 0


@each_cli
def test_it_is_stopped_when_its_budget_is_spent(alone, vendors, cli):
    vendors.play(writing(cli, "a.txt", "x\n"), HANG)
    ours = alone(cli, max_cost_usd=0.0001)
    attempt = ours.work()
    assert (attempt.verdict, attempt.reason) == ("over_limit", "The agent used up its budget.")
    assert 0.0001 < ours.usage.cost_usd < 0.75


@each_cli
def test_a_cancel_ends_it_and_its_commands(alone, vendors, cli):
    vendors.play(running(cli, "sh -c 'echo $$ > pid; exec sleep 600'"), HANG)
    ours = alone(cli, bypass_approvals=True)
    with ThreadPoolExecutor() as pool:
        work, pid = pool.submit(ours.work), ours.task.workspace / "pid"
        try:
            eventually(lambda: pid.exists() and pid.read_text(), 120)
        finally:
            ours.task.spawner.stop.set()
        with pytest.raises(Stopped):
            work.result()
    assert not is_alive(int(pid.read_text()))
    assert ours.usage.cost_usd > 0


@pytest.mark.parametrize("cli", ["hermes", "openharness"])
def test_a_prompt_too_long_for_an_argument_is_left_in_a_file(alone, vendors, cli):
    vendors.play(say("Done."))
    ours = alone(cli, prompt="word " * 40_000)
    assert ours.work().report == "Done."
    (file,) = ours.task.scratch.glob("tmp/*/task.md")
    assert str(file) in json.dumps(vendors.heard[0])
    assert file.read_text().endswith(ours.task.prompt)


@pytest.mark.parametrize("model", ["", "nobody/nothing"])
def test_opencode_with_no_model_that_it_can_use_is_parked(alone, model):
    fault = alone("opencode", model=model).work().fault
    assert (fault.cause, "openai/gpt-5.5" in fault.detail) == ("model", True)
