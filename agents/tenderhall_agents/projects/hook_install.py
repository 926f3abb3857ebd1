"""The install of pre-commit and of a project's hooks, which all runs with the same config share.

It is made from the config alone, in an empty repository. Later sandboxes only read it, so no agent can change it.
"""

import hashlib
import os
import shlex
import sys
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from tenderhall_agents.process.cancellation import holding
from tenderhall_agents.process.transcript import Capture
from tenderhall_agents.projects import toolchains
from tenderhall_agents.projects.setup import Setup
from tenderhall_agents.workspaces.file_rules import hook_config
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import remove_tree, write_text
from tenderhall_base.text import clip

_INSTALL = """git init -q .
uv venv -q --no-project --no-python-downloads --python '>=3.10' ../env
uv pip install -q --python ../env 'pre-commit>=4,<5'
{pre_commit} install-hooks --config ../config.yaml"""
# Otherwise each run would wait for a download that cannot succeed.
_FAILURE_SECONDS = 3_600
_UNUSED_SECONDS = 7 * 86_400


@dataclass(frozen=True)
class Hooks:
    folder: Path = Path()
    ids: list[str] = field(default_factory=list)  # There are none if the hooks cannot run.
    problem: str = ""

    @property
    def argv(self) -> list[str]:
        return [*_pre_commit(self.folder), "run", "--color=never", "--config", str(self.folder / "config.yaml")]


def of(setup: Setup, *, is_fresh: bool = False) -> Hooks:
    """Returns the hooks that the base names, installed. With `is_fresh`, an install that has failed is tried again."""
    if not (content := setup.clone.content(setup.base, hook_config.PATH)):
        return Hooks()
    if not setup.home:
        return Hooks(problem="they run only in the sandbox, which is off")
    try:
        config = hook_config.read(content, setup.project.variables.get("SKIP", "").replace(",", " ").split())
    except Invalid as error:
        return Hooks(problem=str(error))
    if not (ids := list(dict.fromkeys(str(hook["id"]) for hook in hook_config.hooks_in(config)))):
        return Hooks()
    text = yaml.safe_dump(config)
    is_own = bool(setup.own_commit) and content == setup.clone.content(setup.own_commit, hook_config.PATH)
    key = repr([text, is_own, setup.project.variables, toolchains.fingerprint("", setup.spawner.environment())])
    folder = setup.home.path.with_name(f"hooks-{hashlib.sha256(key.encode()).hexdigest()[:16]}")
    result = folder / "result"  # It is empty if the install has worked.
    with holding(folder.with_suffix(".lock"), setup.spawner.stop):
        if not result.exists() or (result.stat().st_size and (is_fresh or _age(result) > _FAILURE_SECONDS)):
            write_text(result, _install(setup, folder, text, is_own=is_own))
        os.utime(folder)
        problem = result.read_text(encoding="utf-8")
    return Hooks(problem=problem) if problem else Hooks(folder, ids)


def _install(setup: Setup, folder: Path, config: str, *, is_own: bool) -> str:
    """Returns what went wrong, or "". Only the operator's own config may fetch from any host, as with a set-up."""
    for unused in (each for each in folder.parent.glob("hooks-*/") if each == folder or _age(each) > _UNUSED_SECONDS):
        remove_tree(unused)
    work, scratch, *installed = places = [folder / name for name in ("work", "tmp", "env", "store")]
    for place in places:
        place.mkdir(parents=True)
    write_text(folder / "config.yaml", config)
    spawner = setup.confine(setup.spawner.confined_to(folder)).allowing(writable=installed)
    assert spawner.sandbox
    network = replace(spawner.sandbox.network, on_reached=(lambda _: None) if is_own else None)
    spawner = replace(spawner, sandbox=replace(spawner.sandbox, project_home=None, network=network))
    env = spawner.environment() | setup.variables(work) | {"TMPDIR": str(scratch)}
    env["PATH"] += f"{os.pathsep}{Path(sys.executable).parent}"  # A project in another language may have no Python.
    setup.recorder.add("note", "Installing the pre-commit hooks.")
    output, script = Capture(setup.recorder, "check", 50), _INSTALL.format(pre_commit=shlex.join(_pre_commit(folder)))
    ended = spawner.run(["sh", "-ec", script], work, env, setup.timeout, output)
    remove_tree(scratch)
    if ended.timed_out:
        return f"their install was stopped after {setup.timeout:g} s"
    return f"they cannot be installed:\n{clip(output.text, 1_500).rstrip()}" if ended.code else ""


def _pre_commit(folder: Path) -> list[str]:
    # With -I, a module of the repository cannot stand in for pre-commit's own.
    return ["env", f"PRE_COMMIT_HOME={folder / 'store'}", str(folder / "env/bin/python"), "-I", "-m", "pre_commit"]


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime
