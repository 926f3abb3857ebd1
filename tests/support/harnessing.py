"""Running one harness with no hall, and what each real CLI calls its tools."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from tenderhall_agents.agent_settings import Agent, AgentConfig
from tenderhall_agents.gates.gatekeeper import Gatekeeper
from tenderhall_agents.gates.tool_gate import ToolGate
from tenderhall_agents.harnesses.protocol import Task
from tenderhall_agents.harnesses.registry import harness_for
from tenderhall_agents.process.spawner import Spawner, Stopped
from tenderhall_agents.process.transcript import Recorder
from tenderhall_agents.proof.run_check_command import RunCheck
from tenderhall_base.llm.ollama import OllamaConfig
from tenderhall_base.wire.runs import Telemetry
from tenderhall_constitution.tool_effects import Place
from tenderhall_council import price_library
from tests.support import tools
from tests.support.council import settings_for
from tests.support.gates import shipped
from tests.support.model import call
from tests.support.waiting import eventually, unique

ADAPTED = ["codex", "hermes", "openclaw", "openharness"]
OVER_ACP = ["gemini", "opencode"]
CLIS = [*ADAPTED, *OVER_ACP]
SETTINGS = {
    "codex": {"model": "gpt-5.5"},
    "gemini": {"model": "gemini-2.5-pro"},
    "opencode": {"harness": "acp", "command": "opencode acp", "model": "openai/scripted"},
    "hermes": {"model": "openai/scripted", "bypass_approvals": True},
    "openclaw": {"model": "openai/scripted"},
    "openharness": {"model": "openai/scripted", "bypass_approvals": True},
}


def list_price(cli, usage):
    """What these tokens cost on the model that the tests give this CLI."""
    tokens = price_library.Tokens(usage.input_tokens, usage.output_tokens)
    return price_library.price(SETTINGS[cli]["model"]).of(tokens)


def writing(cli, path, text):
    if cli == "codex":
        return running(cli, f"cat > {path} <<'END'\n{text}END")
    if cli == "opencode":
        return call("write", content=text, filePath=str(path))
    tool = "write" if cli == "openclaw" else "write_file"
    return call(tool, content=text, **{"file_path" if cli == "gemini" else "path": str(path)})


def running(cli, command):
    tool = {"gemini": "run_shell_command", "hermes": "terminal", "openclaw": "exec", "openharness": "bash"}
    tool["opencode"] = "bash"
    return call(tool[cli], command=command) if cli in tool else call("exec_command", cmd=command)


def real(*clis):
    """The settings that name our own installs."""
    found = {f"{cli.upper()}_BIN": str(tools.agent_cli(cli)) for cli in clis if cli != "opencode"}
    programs = [tools.fetch(tools.NODE), *([tools.opencode()] if "opencode" in clis else [])]
    return found | {"PATH": ":".join([*(str(each.parent) for each in programs), "/usr/bin:/bin"])}


@dataclass
class Bench:
    task: Task

    def work(self):
        return harness_for(self.task.agent.config).work(self.task)

    def cancel_once_it_has_cost_something(self):
        with ThreadPoolExecutor() as pool:
            work = pool.submit(self.work)
            try:
                eventually(lambda: self.usage.cost_usd)
            finally:
                self.task.spawner.stop.set()
            with pytest.raises(Stopped):
                work.result()

    @property
    def usage(self):
        return self.task.recorder.usage

    def told(self, kind):
        return [entry.text for entry in self.task.recorder.unsent() if entry.kind == kind]


def lone_gate(scratch, recorder):
    """The tool gate under the shipped charter, with no operator to ask."""
    lease = SimpleNamespace(
        charter=json.dumps(shipped()), run=SimpleNamespace(agent="ann"), tender=SimpleNamespace(answers="")
    )
    client = SimpleNamespace(charter=lambda: lease.charter)
    place = Place(*((scratch / name).resolve() for name in ("work", "tmp", "user", "hall")))
    gate = ToolGate(Gatekeeper(lease, client, OllamaConfig("", "", "", 1), place, recorder, threading.Event()))
    gate.unanswered = "Nobody is there."
    return gate


def bench(folder, harness, variables, *, prompt="# Mend it", check="", **settings):
    scratch = folder / unique("run")
    for name in ("work", "user"):
        (scratch / name).mkdir(parents=True)
    variables = {"PATH": "/usr/bin:/bin", "HOME": str(scratch / "user"), **variables}
    config = AgentConfig.model_validate({"harness": harness, **SETTINGS.get(harness, {}), **settings})
    recorder = Recorder(variables)
    task = Task(
        agent=Agent("ann", config, "", []),
        system_prompt="# You are ann",
        prompt=prompt,
        check=RunCheck(check, scratch / "work", 60) if check else None,
        purpose="work",
        models=[],
        budget_usd=config.max_cost_usd,
        budget_tokens=config.max_tokens,
        hall_url="",
        memory_url="",
        token="",
        workspace=scratch / "work",
        scratch=scratch,
        spawner=Spawner(scratch.name, variables, {}, threading.Event()),
        recorder=recorder,
        unreadable=[],
        gate=lone_gate(scratch, recorder),
        telemetry=Telemetry(),
        model_settings=settings_for(scratch, **variables).chat_models,
    )
    return Bench(task)
