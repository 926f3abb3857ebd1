"""The other CLIs' adapters, on recordings of the real ones; and what they share, on small programs."""

import json

import pytest

from tenderhall import Adapter, HallError
from tenderhall_agents.harnesses.clis.harness import AdaptedHarness
from tenderhall_base.account_faults import cause_of
from tests.support.harnessing import ADAPTED, bench, list_price
from tests.support.recordings import REPORT, program, replaying
from tests.support.vendors import READ, WRITTEN
from tests.support.waiting import eventually

KEYS = {f"{name}_API_KEY": f"dummy-{name.lower()}" for name in ("OPENAI", "OPENROUTER", "GEMINI", "ANTHROPIC")}
each_cli = pytest.mark.parametrize("cli", ADAPTED)


@pytest.fixture
def replay(tmp_path):
    def make(cli, case="done", variables=KEYS, hangs=False, **settings):
        return bench(tmp_path, cli, replaying(tmp_path, cli, case, hangs=hangs) | variables, **settings)

    return make


@each_cli
def test_a_run_gives_a_report_a_transcript_and_a_cost(replay, cli):
    ours = replay(cli)
    attempt = ours.work()
    assert (attempt.verdict, attempt.report, attempt.decision) == (None, REPORT, "accept")
    assert [entry.kind for entry in ours.task.recorder.unsent()] == ["tool", "result", "text", "note"]
    assert "return a + b" in ours.told("tool")[0]
    if cli == "openharness":
        assert ours.usage.input_tokens > 20_000
    else:
        assert (ours.usage.input_tokens, ours.usage.output_tokens) == (2 * READ, 2 * WRITTEN)
    assert ours.usage.cost_usd == pytest.approx(list_price(cli, ours.usage), abs=1e-6)


@each_cli
@pytest.mark.parametrize(("status", "cause"), [(401, "login"), (429, "rate_limit")])
def test_a_refusal_parks_the_account_at_no_cost(replay, cli, status, cause):
    ours = replay(cli, status)
    assert (ours.work().fault.cause, ours.usage.cost_usd) == (cause, 0)


@pytest.mark.parametrize(
    ("cli", "limit", "spent"),
    [
        ("codex", {"max_cost_usd": 0.001}, "budget"),
        ("codex", {"max_tokens": 1_500}, "1,500 tokens"),
        ("hermes", {"max_cost_usd": 0.001}, "budget"),
        ("openclaw", {"max_cost_usd": 0.001}, "budget"),
    ],
)
def test_a_cli_that_prints_its_tokens_only_at_the_end_is_still_stopped_at_its_limit(replay, cli, limit, spent):
    ours = replay(cli, hangs=True, **limit)
    attempt = ours.work()
    assert (attempt.verdict, attempt.reason) == ("over_limit", f"The agent used up its {spent}.")
    assert ours.usage.tokens == 2 * (READ + WRITTEN)


@pytest.mark.parametrize(
    ("settings", "cost", "key"),
    [
        ({"model": "openrouter/a/b", "input_usd": 1, "output_usd": 100}, 0.006, "dummy-openrouter"),
        ({"model": "Ollama/small:3b", "max_cost_usd": 0}, 0, "none"),
        ({"model": "ollama/big:cloud"}, 0.033, "none"),
    ],
)
def test_the_model_decides_the_price_and_the_only_key_that_is_passed(replay, settings, cost, key):
    ours = replay("codex", variables=KEYS | {"OLLAMA_API": "127.0.0.1:9", "PRIVATE": "x"}, **settings)
    assert (ours.work().verdict, ours.usage.cost_usd) == (None, cost)
    given = dict(line.split("=", 1) for line in (ours.task.workspace / "environment.txt").read_text().splitlines())
    assert {name: given[name] for name in (*KEYS, "PRIVATE") if name in given} == {"OPENAI_API_KEY": key}


@pytest.mark.parametrize(
    ("cli", "variables", "model", "cause", "words"),
    [
        ("codex", {"CODEX_BIN": "/no/codex"}, "m", "missing_binary", "`/no/codex`. Install it, or set CODEX_BIN"),
        ("hermes", {}, "openrouter/m", "login", "OPENROUTER_API_KEY is not set"),
        ("openclaw", {}, "ollama/m", "outage", "Ollama is switched off"),
    ],
)
def test_what_is_missing_is_named(replay, cli, variables, model, cause, words):
    fault = replay(cli, variables=variables, model=model).work().fault
    assert fault.cause == cause
    assert words in fault.detail


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("Error code: 429 - {'type': 'insufficient_quota'}", "billing"),
        ("API key not valid. Please pass a valid API key.", "login"),
        ("HTTP 400: smol does not support tools", "model"),
        ("status 400: the prompt has 429 messages and 500 images, url: http://127.0.0.1:40100/v1", None),
    ],
)
def test_an_error_is_put_down_to_its_cause(error, cause):
    assert cause_of(error) == cause


class Plain(Adapter):
    program = "plain"

    def read(self, line):
        if line.startswith("$"):
            self.turn.count(10, 1, float(line[1:]))
        elif line == "call":
            self.turn.call("tool", {})
        elif line == "break":
            raise SystemExit(3)


@pytest.fixture
def plain(tmp_path):
    def make(script, **settings):
        variables = {"PLAIN_BIN": program(tmp_path / "plain", f"#!/bin/sh\n{script}\n")}
        ours = bench(tmp_path, "plain", variables, **settings)
        ours.work = lambda: AdaptedHarness("plain", Plain).work(ours.task)
        return ours

    return make


@pytest.mark.parametrize(
    ("script", "verdict", "cost"),
    [
        ("echo Done.", None, 5),
        ("touch made-in-silence", None, 5),
        ("echo '$0.25'", None, 0.25),
        ("echo '$nonsense'", None, 5),
        ("echo call; echo 'a tool met HTTP 429' >&2; exit 1", "crashed", 5),
        ("echo 'needs a newer node' >&2; exit 1", "parked", 0),
        ("echo '$0.25'; echo call; echo call; echo call; sleep 600", "over_limit", 0.25),
    ],
)
def test_a_cost_that_is_not_told_does_not_pass_as_none(plain, script, verdict, cost):
    ours = plain(script, max_turns=2)
    assert (ours.work().verdict, ours.usage.cost_usd) == (verdict, cost)


def test_cached_input_gets_the_caches_price(tmp_path):
    usage = {"input_tokens": 80_000, "cached_input_tokens": 70_000, "output_tokens": 0}
    ended = json.dumps({"type": "turn.completed", "usage": usage})
    (codex := tmp_path / "codex").write_text(f"#!/bin/sh\necho '{ended}'\n")
    codex.chmod(0o755)
    ours = bench(tmp_path, "codex", KEYS | {"CODEX_BIN": str(codex)})
    assert (ours.work().verdict, ours.usage.cost_usd) == (None, (10_000 * 5 + 70_000 * 0.5) / 1e6)


@pytest.mark.parametrize(("code", "limit", "cost"), [(1, 5, 0.3), (1, 0.1, 0.1), (0, 5, 0)])
def test_a_command_that_dies_is_charged_for_the_tokens_that_it_told(tmp_path, code, limit, cost):
    command = f"""echo '{{"input_tokens": 100000}}' > "$TENDERHALL_USAGE"; exit {code}"""
    ours = bench(tmp_path, "command", {}, command=command, model="claude-sonnet-4-6", max_cost_usd=limit)
    ours.work()
    assert ours.usage.cost_usd == cost


def test_a_timeout_in_the_first_call_is_charged_its_prompt(plain):
    ours = plain("sleep 600", timeout_seconds=0.2, prompt="word " * 600)
    assert ours.work().verdict == "timeout"
    assert 0.015 < ours.usage.cost_usd < 0.02


def test_a_cancelled_run_keeps_its_cost(plain):
    ours = plain("echo '$0.25'; sleep 600")
    ours.cancel_once_it_has_cost_something()
    assert ours.usage.cost_usd == 0.25


def test_an_adapter_that_breaks_ends_its_run_with_the_cause(plain):
    with pytest.raises(HallError, match=r"the harness plain broke: SystemExit\(3\)"):
        plain("echo break; sleep 600").work()


@pytest.mark.parametrize(("put", "is_read"), [("cp -r", True), ("ln -s", False)])
def test_logs_are_not_read_through_a_link(tmp_path, put, is_read):
    (tmp_path / "others").mkdir()
    (tmp_path / "others/1.jsonl").write_text('{"payload": {"type": "function_call_output", "output": "theirs"}}\n')
    codex = program(tmp_path / "codex", f"#!/bin/sh\n{put} {tmp_path}/others $CODEX_HOME/sessions\n")
    ours = bench(tmp_path, "codex", KEYS | {"CODEX_BIN": codex})
    ours.work()
    assert ours.told("result") == ["theirs"] * is_read


def test_a_suspended_cli_starts_again_with_a_summary_of_its_steps(new_hall, tmp_path):
    hall = new_hall(**replaying(tmp_path, "codex", "done", hangs=True), **KEYS).up()
    tender = hall.client.mint("t", agent=hall.add_agent(None, "--harness", "codex", "--model", "gpt-5.5"), auto=True)

    def said(n, kind):
        runs = hall.client.tender(tender.id).runs[n:]
        return [entry.text for run in runs for entry in hall.client.transcript(run.id).entries if entry.kind == kind]

    eventually(lambda: said(0, "tool"))
    hall.client.pause()
    hall.client.resume()

    eventually(lambda: said(1, "tool"))
    assert "return a + b" in said(1, "prompt")[0].partition("Your last steps")[2]
