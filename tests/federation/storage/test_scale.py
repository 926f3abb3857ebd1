"""What a request reads must not grow with the hall. MongoDB's profiler says what each operation read."""

from contextlib import contextmanager

import pytest

from tests.support.crowding import LISTS, PAGES, Crowded
from tests.support.in_process import InProcessHall
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

SIZE, MOST_READ = 3_000, 1_300


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    with InProcessHall(tmp_path_factory.mktemp("crowded")) as own:
        yield own.up()


@pytest.fixture(scope="module")
def crowded(hall):
    made = Crowded(hall)
    made.grow_to(SIZE)
    return made


@contextmanager
def long_reads(hall, most=MOST_READ):
    found = []
    with hall.database("federation") as db:
        too_many = [{field: {"$gt": most}} for field in ("keysExamined", "docsExamined")]
        db.command("profile", 1, filter={"$or": too_many})
        yield found
        db.command("profile", 0)
        found += [(op["ns"], op["planSummary"], op["command"]) for op in db["system.profile"].find()]
        db["system.profile"].drop()


def test_the_profiler_notices_a_scan(hall, crowded):
    with long_reads(hall) as found, hall.database("federation") as db:
        db["tenders"].find_one({"title": "there is none"})
    assert [plan for _, plan, _ in found] == ["COLLSCAN"]


def test_no_list_page_or_award_reads_a_whole_collection(hall, crowded):
    with long_reads(hall) as found:
        for path in LISTS + PAGES:
            hall.http.get(path).raise_for_status()
        crowded.writes()
    assert found == []


def test_a_lane_is_counted_without_reading_its_tenders_in_other_states(hall, crowded):
    with long_reads(hall, most=SIZE // 20) as found:
        hall.http.get("/ui/tenders?lane=lane3").raise_for_status()
    assert [each for each in found if "lane3" in str(each)] == []


def test_counts_agree_with_what_is_stored(hall, crowded):
    crowded.writes()
    hall.client.reject(crowded.writes()["mint"].json()["id"], "It was not done.")
    with hall.database("federation") as db:
        for status in ("minted", "awarded", "closed", "failed", "cancelled"):
            counted = hall.http.get("/tenders", params={"status": status}).json()["count"]
            assert counted == db["tenders"].count_documents({"status": status}), status
        assert hall.http.get("/board").json()["count"] == db["posts"].count_documents({}) > SIZE
        by_agent = hall.http.get("/outcomes/stats").json()["by_agent"]
        assert by_agent == {
            name: db["outcomes"].count_documents({"agent": name}) for name in db["outcomes"].distinct("agent")
        }


def test_a_tender_far_back_in_the_line_is_awarded_once_it_can_be(hall, crowded):
    tender = hall.client.mint("Last in a line that is stuck", lane="late", auto=True, priority=-5)
    assert hall.http.get("/tenders", params={"status": "minted"}).json()["count"] > 600
    hall.cli("agent", "add", "late", "--lane", "late", "--command", "echo done")
    eventually(lambda: hall.client.tender(tender.id).awarded_to == "late")


def test_mail_of_an_earlier_release_is_still_unread(hall, crowded):
    before = hall.client.inbox("agent3")
    with hall.database("federation") as db:
        db["mail"].update_many({}, {"$unset": {"unread_by": ""}})
        db["meta"].delete_one({"_id": "migrations"})
    hall.down()
    hall.up()
    assert hall.client.inbox("agent3") == before
    assert not before.inbox[0].read
