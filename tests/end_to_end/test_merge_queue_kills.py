"""The merge queue, with the hall's processes killed at its worst moments."""

import psutil
import pytest

from tenderhall import Conflict
from tests.support.hall import Hall
from tests.support.merging import Shop
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    with Hall(tmp_path_factory.mktemp("hall"), RUN_SANDBOX_WRITE=str(tmp_path_factory.getbasetemp())) as own:
        yield own.up()


@pytest.fixture
def shop(hall, tmp_path):
    shop = Shop(hall, tmp_path, {".gitattributes": "z filter=slow\n"})
    yield shop
    shop.go()


def assert_each_has_landed_once(shop, names):
    merged = [shop.settled(name).merged for name in names]
    assert (shop.landed(), merged) == (names, shop.repo.git("rev-list", "--reverse", "main").split()[1:])
    assert (shop.repo.git("status", "--short"), shop.agent_runs) == ("", 0)


def hold_the_checkout_halfway(shop):
    """Git writes `a` before `z`, whose filter waits, though only in the user's checkout."""
    is_due = f"test -e a -a ! -e {shop.folder}/waiting"
    shop.repo.git("config", "filter.slow.smudge", f"if {is_due}; then {shop.wait}; fi; cat")


def test_a_batch_goes_on_after_a_kill_during_its_check(hall, shop):
    names = shop.close("touch a", "touch b")
    shop.in_the_check(shop.wait)
    hall.client.merge_many(names)
    shop.await_the_wait()
    hall.kill("federation", "runner")
    shop.go()
    eventually(lambda: shop.landed() == names)  # Only then is the hall sure to answer again.
    assert_each_has_landed_once(shop, names)


def test_a_checkout_that_was_left_halfway_is_put_back_before_the_batch_lands(hall, shop):
    names = shop.close("touch a", "echo z > z")
    hold_the_checkout_halfway(shop)
    hall.client.merge_many(names)
    shop.await_the_wait()
    with pytest.raises(Conflict, match="is landing at this moment"):
        hall.client.reject(names[1])
    hall.client.pause()
    hall.kill("runner")
    eventually(lambda: hall.client.tender(names[0]).runs[1].verdict == "lost")
    assert (shop.repo.git("status", "--short"), shop.landed()) == ("", [])
    hall.client.resume()
    assert_each_has_landed_once(shop, names)


def test_a_landing_that_was_never_reported_is_recognised(hall, shop):
    names = shop.close("touch a", "echo z > z")
    hold_the_checkout_halfway(shop)
    hall.client.merge_many(names)
    shop.await_the_wait()
    psutil.Process(hall.pid("runner")).suspend()
    shop.go()
    eventually(lambda: shop.landed() == names)
    hall.kill("runner")
    assert_each_has_landed_once(shop, names)
    assert "has the work already" in hall.client.tender(names[1]).runs[-1].reason
