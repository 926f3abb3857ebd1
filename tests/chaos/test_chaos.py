"""Chaos runs. The long ones take their seeds from CHAOS_SEEDS, such as `4,5`."""

import json
import os
import subprocess
import sys

import pytest

from tests.chaos import disk, faults, invariants
from tests.support.hall import ROOT

pytestmark = pytest.mark.system


def summary_of_run(folder, *arguments):
    argv = [sys.executable, "-m", "tests.chaos", *arguments, f"--folder={folder}"]
    with subprocess.Popen(argv, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        try:
            output = run.communicate()[0]
        finally:
            run.terminate()
    assert run.returncode == 0, output
    return output.splitlines()[-1]


@pytest.fixture(scope="module")
def short_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chaos")
    return folder, summary_of_run(folder, "1", "--light", "--seconds=15", "--then-damage")


def test_every_invariant_holds_after_each_kind_of_fault(short_run):
    _, summary = short_run
    assert all(f"{kind} 1" in summary for kind in set(faults.KINDS) - {*faults.SLOW, faults.FULL_DISK}), summary
    assert "; 0 replies dropped" not in summary


def test_the_disk_was_full_too(short_run):
    folder, summary = short_run
    if not disk.launcher(folder / "disk"):
        pytest.skip(disk.WHY_LEFT_OUT)
    assert "disk 1" in summary


@pytest.mark.parametrize("invariant", invariants.ALL)
def test_an_invariant_notices_real_damage(short_run, invariant):
    objections = json.loads((short_run[0] / "objections.json").read_text())[invariant.__name__]
    said = "\n".join(objections["said"])
    assert objections["expected"]
    assert [words for words in objections["expected"] if words not in said] == [], said


@pytest.mark.long
@pytest.mark.timeout(1_200)
@pytest.mark.parametrize("seed", os.environ.get("CHAOS_SEEDS", "1,2,3").split(","))
def test_a_long_run_passes(tmp_path, capsys, seed):
    summary = summary_of_run(tmp_path, seed)
    with capsys.disabled():
        print(f"\n{summary}")
    assert all(kind in summary for kind in set(faults.KINDS) - {faults.FULL_DISK}), summary
    if faults.FULL_DISK not in summary:
        pytest.skip(f"All else passed. {disk.WHY_LEFT_OUT}")


def test_a_seed_gives_one_schedule_with_every_kind():
    kinds = faults.KINDS
    schedule = faults.schedule(7, 180, kinds)
    assert schedule == faults.schedule(7, 180, kinds) != faults.schedule(8, 180, kinds)
    assert {fault.kind for fault in schedule} == set(kinds)
