import pytest

from tests.federation.runners.test_second_proofs import Claimant
from tests.support.peer import Caller, artifacts_of
from tests.support.repo import CHECK, FIXED

pytestmark = pytest.mark.slow


@pytest.mark.slow
def test_a_peer_gets_the_patch_that_was_proven_and_not_the_one_that_a_guest_names(hall, repo, tmp_path):
    repo.git("clone", "-q", "--bare", repo.path, server := tmp_path / "server.git")
    hall.cli("project", "add", server.as_uri(), "--name", "shop", "--check", CHECK, "--setup", "true", ok=None)
    guest, caller = Claimant(hall, repo, server), Caller.admitted(hall, projects=["shop"])
    task = caller.send("Mend add", lane=guest.name, wait=False)

    run = guest.next_run()
    guest.claim(run, **guest.work(run, {"calc.py": FIXED}), exact_patch=guest.file("p", b"Something else").sha256)

    assert b"+    return a + b" in artifacts_of(caller.until(task, "completed"))["patch"].raw
