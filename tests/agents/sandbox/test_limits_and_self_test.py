"""bubblewrap's limits, and what happens when it does not hold."""

import sys

import pytest

from tenderhall_agents.process import sandbox_self_test
from tenderhall_agents.sandbox import fixes
from tenderhall_agents.sandbox.bubblewrap import find_bwrap
from tenderhall_agents.sandbox.launch import SandboxFailed
from tests.support.sandbox import bwrap, on_linux, plant, processes_with
from tests.support.waiting import unique

pytestmark = on_linux


def test_a_timeout_leaves_no_process(box):
    marker = unique("linger")
    linger = f"trap '' INT; setsid env -i sh -c 'touch started; sleep 600; :' {marker} & sleep 600"
    assert box.run(linger, until=(box.folder / "work" / "started").exists).timed_out
    assert processes_with(marker) == []


@pytest.mark.defaults
@pytest.mark.parametrize("files", ["", "head -c 70M /dev/zero | tee /tmp/a > /dev/shm/a;"], ids=["heap", "files"])
def test_a_run_that_takes_too_much_memory_is_stopped(box, files):
    hog = f"{sys.executable} -I -c 'import time; held = b\"x\" * {60 if files else 300}_000_000; time.sleep(600)'"
    done = box.run(f"{files} {hog}; echo ended with $?", settings={"memory_bytes": 200_000_000})
    assert "over 0.2 GB of memory. See RUN_MEMORY_GB" in done.text and done.text.endswith("ended with 137")


@pytest.mark.defaults
def test_a_run_with_too_many_processes_is_stopped(box):
    many = "import contextlib, os, time\nfor _ in range(150):\n"
    many += " with contextlib.suppress(OSError): os.fork() or time.sleep(600)\ntime.sleep(600)"
    done = box.run(sys.executable, "-I", "-S", "-c", many, settings={"processes": 64})
    assert "See RUN_PROCESSES" in done.text and (done.code, done.timed_out) == (137, False)


def bwrap_with(box, change):
    """The real one, whose arguments this script changes."""
    code = f"#!{sys.executable}\nimport os, sys\nwords = sys.argv[1:]\nif '--' in words: {change}\n"
    return box.config(fetched_bwrap=plant(box.user / "bwrap", f"{code}os.execv('{bwrap()}', ['bwrap', *words])", 0o755))


@pytest.mark.defaults
def test_the_real_sandbox_passes_its_self_test(box):
    assert sandbox_self_test.problem_of(bwrap_with(box, "pass"), {"PATH": ""}) == ""


def test_a_program_starts_and_ends_though_no_file_can_grow(box):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    settings = {"fetched_bwrap": bwrap_with(box, no_room).fetched_bwrap}
    box.host["PATH"] = ""  # A bwrap on PATH would come first.
    assert box.run("/bin/echo", "ran", settings=settings).text == "ran"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("words[:0] = ['--bind', '/absent', '/mnt']", "it does not start (bwrap: Can't find source path /absent"),
        ("at = words.index('--chdir'); words[at:at] = ['--bind', *[words[at + 1][:-19]] * 2]", "can read files"),
        ("words[:] = [word.replace('--ro-bind', '--bind') for word in words]", "wrote outside its workspace"),
        ("words[words.index('--cap-drop')] = '--cap-add'", "has capabilities"),
    ],
)
def test_a_sandbox_that_does_not_hold_fails_it(box, change, cause):
    problem = sandbox_self_test.problem_of(bwrap_with(box, change), {"PATH": ""})
    assert "RUN_SANDBOX=false" in problem and cause in problem
    with pytest.raises(SandboxFailed, match="nothing was run"):
        box.run("touch ran", problem=problem)
    assert not (box.folder / "work" / "ran").exists()


def test_a_programs_own_failure_is_not_the_sandboxs(box):
    assert box.run("echo 'bwrap: no' >&2; exit 1").code == 1
    assert box.run("no-such-program", "at-all").code == 127


@pytest.mark.parametrize(("version", "is_used"), [("0.9.0", False), ("0.11.0", True)])
def test_the_hosts_own_bubblewrap_is_used_if_it_is_new_enough(box, version, is_used):
    own = plant(box.user / "bin" / "bwrap", f"#!/bin/sh\necho bubblewrap {version}", 0o755)
    assert find_bwrap(box.config(), {"PATH": str(own.parent)}) == str(own if is_used else bwrap())


@pytest.mark.parametrize(
    ("file", "value", "fix"),
    [
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1", '"/opt/bwrap" flags=(unconfined) { userns, }'),
        ("proc/sys/kernel/unprivileged_userns_clone", "0", "echo kernel.unprivileged_userns_clone=1 | sudo tee"),
        ("proc/sys/user/max_user_namespaces", "0", "echo user.max_user_namespaces=15000 | sudo tee"),
        (".dockerenv", "", "--security-opt seccomp=unconfined"),
    ],
)
def test_the_fix_fits_the_host(tmp_path, file, value, fix):
    assert fix not in fixes.for_this_host("/opt/bwrap", "", tmp_path)
    plant(tmp_path / file, f"{value}\n")
    assert fix in fixes.for_this_host("/opt/bwrap", "", tmp_path)


def test_without_bubblewrap_it_says_what_to_install(box):
    problem = sandbox_self_test.problem_of(box.config(fetched_bwrap=box.user / "absent"), {"PATH": ""})
    assert "apt install bubblewrap" in problem and "meson install" in problem
