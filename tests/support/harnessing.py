"""Running one harness with no hall, and what each real CLI calls its tools."""

import threading
from dataclasses import dataclass

from tenderhall_agents.agent_settings import Agent, AgentConfig
from tenderhall_agents.harnesses.protocol import Task
from tenderhall_agents.harnesses.registry import harness_for
from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.process.transcript import Recorder
from tenderhall_agents.proof.run_check_command import RunCheck
from tenderhall_base.wire.runs import Telemetry
from tenderhall_council import price_library
from tests.support import tools
from tests.support.council import settings_for
from tests.support.model import call
from tests.support.waiting import unique

CLIS = ["codex", "gemini", "hermes", "openclaw", "openharness"]
SETTINGS = {
    "codex": {"model": "gpt-5.5"},
    "gemini": {"model": "gemini-2.5-pro"},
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
    tool = "write" if cli == "openclaw" else "write_file"
    return call(tool, content=text, **{"file_path" if cli == "gemini" else "path": str(path)})


def running(cli, command):
    tool = {"gemini": "run_shell_command", "hermes": "terminal", "openclaw": "exec", "openharness": "bash"}
    return call(tool[cli], command=command) if cli in tool else call("exec_command", cmd=command)


def real(*clis):
    """The settings that name our own installs."""
    found = {f"{cli.upper()}_BIN": str(tools.agent_cli(cli)) for cli in clis}
    return found | {"PATH": f"{tools.fetch(tools.NODE).parent}:/usr/bin:/bin"}


@dataclass
class Bench:
    task: Task

    def work(self):
        return harness_for(self.task.agent.config).work(self.task)

    @property
    def usage(self):
        return self.task.recorder.usage

    def told(self, kind):
        return [entry.text for entry in self.task.recorder.unsent() if entry.kind == kind]


def bench(folder, harness, variables, *, prompt="# Mend it", check="", **settings):
    scratch = folder / unique("run")
    for name in ("work", "user"):
        (scratch / name).mkdir(parents=True)
    variables = {"PATH": "/usr/bin:/bin", "HOME": str(scratch / "user"), **variables}
    config = AgentConfig.model_validate({"harness": harness, **SETTINGS.get(harness, {}), **settings})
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
        recorder=Recorder(variables),
        unreadable=[],
        gate=None,
        telemetry=Telemetry(),
        model_settings=settings_for(scratch, **variables).chat_models,
    )
    return Bench(task)
