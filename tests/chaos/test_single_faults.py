"""Faults that a chaos run hits only by chance, each on its own."""

import errno
from pathlib import Path
from shlex import quote

import pytest

from tenderhall import Unavailable
from tenderhall.api.operator import OperatorClient
from tenderhall_agents.federation.client import FederationClient
from tenderhall_base.files_and_disk import write_bytes
from tenderhall_base.wire.agents.roster import Offer
from tests.chaos import disk
from tests.chaos.proxy import Proxy
from tests.support.guest import Guest
from tests.support.hall import BIN
from tests.support.repo import Repo
from tests.support.waiting import eventually, unique

pytestmark = pytest.mark.system


@pytest.fixture
def hall(system_hall):
    return system_hall


def test_a_lease_survives_more_lost_replies_than_one_call_tries(hall):
    name, desk = unique(), OperatorClient(hall.url, hall.token)
    with Proxy(hall.url) as proxy:
        link = FederationClient(proxy.url, desk.admit(name, [name]).token, name, slots=1)
        link.check_in([Offer(name=name, lanes=[name], enabled=True, account=name)])
        tender = hall.client.mint("t", lane=name, auto=True)
        proxy.drop_next(4)
        with pytest.raises(Unavailable):
            link.lease(0)
        assert link.lease(0).run.id == hall.client.tender(tender.id).runs[0].id
        assert link.lease(0) is None
    desk.revoke(name)
    hall.client.cancel(tender.id)


def test_the_open_transaction_of_a_dead_process_holds_up_no_write(hall):
    tender = hall.client.mint("t", lane=unique())
    with hall.database("federation") as db, db.client.start_session() as abandoned:
        abandoned.start_transaction()
        db.tenders.update_one({"_id": tender.id}, {"$set": {"title": "half done"}}, session=abandoned)
        assert hall.http.post(f"/tenders/{tender.id}/cancel", json={}).status_code == 200
    now = hall.client.tender(tender.id)
    assert (now.title, now.status) == ("t", "cancelled")


def test_a_write_that_runs_out_of_room_names_its_file_and_leaves_the_old_one_alone(tmp_path):
    def chunks():
        yield b"new"
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "notes").write_bytes(b"old")
    with pytest.raises(OSError, match="notes"):
        write_bytes(path, chunks())
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {"notes": b"old"}


def small_disk(folder, megabytes):
    folder.mkdir()
    return disk.launcher(folder, megabytes * 2**20) or pytest.skip(disk.WHY_LEFT_OUT)


def test_up_names_a_full_disk(new_system_hall, tmp_path):
    home = tmp_path / "disk"
    done = new_system_hall().run(*small_disk(home, 1), BIN / "tenderhall", "up", ok=False, TENDERHALL_HOME=str(home))
    assert f"the disk that holds {home} is full" in " ".join(done.stderr.split())


@pytest.mark.long
def test_finished_work_waits_for_room_in_its_repository(hall, tmp_path):
    small, name, source = tmp_path / "disk", unique(), Repo(tmp_path / "source")
    prefix = [*small_disk(small, 32), "sh", "-c", f'cp -a "$0" {quote(str(small))}/repo && exec "$@"', source.path]
    filling = f"head -c 40M /dev/zero > {quote(str(small))}/ballast; echo done > work.txt"
    with Guest(tmp_path / "guest", hall, RUN_SANDBOX_WRITE=str(small)) as guest:
        guest.home.make()
        guest.agents.add(name, {"harness": "command", "command": filling, "lanes": [name]})
        guest.admit().join(*prefix)
        tender = hall.client.mint("t", lane=name, auto=True, repo=f"{small}/repo", check="test -f work.txt")
        eventually(lambda: "waiting for room" in guest.output)
        hall.client.edit_project(hall.client.tender(tender.id).project, trust_guests=True)  # Only it has that path.
        Path(f"/proc/{guest.process.pid}/root{small}/ballast").unlink()  # only the runner sees that disk
        assert [run.verdict for run in hall.client.wait(tender.id, timeout=60).runs] == ["passed"]
