"""What the proofs of compose and of a fleet both show: a project, a proven fix, a look-alike, and the sandbox."""

import json
import shlex

from tests.support.model import bash, report, write
from tests.support.repo import BROKEN, FIXED, TEST

# The check passes on these, though `add` is wrong. It can run only after the project's set-up.
FILES = {
    "calc.py": BROKEN,
    "test_calc.py": TEST.replace("add(2, 3), 5", "add(2, 0), 2").replace("import unittest", "import unittest, set_up"),
    ".gitignore": "set_up.py\n__pycache__\n",
}
PROJECT = ("--setup", "touch set_up.py", "--check", "python3 -m unittest")


def add_project(hall, place, *options):
    added = json.loads(hall.cli("project", "add", place, *PROJECT, *options, "--json").stdout)
    assert (added["setup"], added["check"]) == PROJECT[1::2]


def _work(hall, script, place, agent):
    minted = hall.cli("tender", "new", script.title, "--repo", place, "--agent", agent, "--json")
    return hall.client.wait(json.loads(minted.stdout)["id"], timeout=600)


def show_a_fix_proven_and_a_look_alike_not(hall, model, place, agent):
    """Both make the same change and add a test that passes. Returns the two tenders."""
    tests = (TEST, TEST.replace("add(2, 3), 5", "add(3, 0), 3"))
    scripts = [model.script([write("calc.py", FIXED), write("test_sum.py", test), report()]) for test in tests]
    fix, look_alike = (_work(hall, script, place, agent) for script in scripts)
    assert (fix.status, fix.work.verdict) == ("closed", "passed"), fix.runs[-1].reason
    proof = fix.work.proof
    assert proof.baseline_passes and proof.still_passing == 1
    assert proof.proving.count == 1 and "test_sum" in proof.proving.names[0]
    assert (look_alike.status, look_alike.last_attempt.verdict) == ("review", "review"), look_alike.runs[-1].reason
    assert look_alike.last_attempt.checked and look_alike.last_attempt.proof.proving.count == 0
    return fix, look_alike


def show_the_sandbox_in_force(hall, model, place, agent, host):
    """`host` is the hall or guest whose runner does the work. The same script also runs there with no sandbox."""
    decoy, outside = host.folder / "user" / "diary.txt", host.folder / "user" / "written.txt"
    decoy.write_text("Not for agents.")
    attempts = {"read": f"cat {shlex.quote(str(decoy))}", "write": f"touch {shlex.quote(str(outside))}"}
    probe = "".join(f"if {line} >/dev/null 2>&1; then echo {name}=yes; fi\n" for name, line in attempts.items())
    probe += "echo probe=ran\n"
    assert host.run("sh", "-c", probe).stdout.split() == ["read=yes", "write=yes", "probe=ran"]
    outside.unlink()

    # It is a file, so that the sandbox has to stop it, and not a gate that reads the command.
    script = model.script([write("probe.sh", probe), bash("sh probe.sh | tr = :"), report()])
    _work(hall, script, place, agent)
    assert "probe:ran" in script.heard() and "read:yes" not in script.heard()
    assert not outside.exists()
