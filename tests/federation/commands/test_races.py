import multiprocessing
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from tests.support.racer import claim_each
from tests.support.waiting import eventually, unique

pytestmark = pytest.mark.slow


def at_once(count, action):
    barrier = threading.Barrier(count)

    def when_all_are_ready(n):
        barrier.wait()
        return action(n)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(when_all_are_ready, range(count)))


@pytest.mark.parametrize("rounds", [25, pytest.param(100, marks=pytest.mark.long)])
def test_16_processes_racing_to_claim_give_one_winner_in_each_round(hall, rounds):
    names = {hall.client.issue_token(name): name for name in (unique() for _ in range(16))}
    tenders = [hall.client.mint("race").id for _ in range(rounds)]
    context = multiprocessing.get_context("spawn")
    barrier, results = context.Barrier(16), context.Queue()
    port = int(hall.env["FEDERATION_PORT"])
    racers = [context.Process(target=claim_each, args=(port, token, tenders, barrier, results)) for token in names]
    for racer in racers:
        racer.start()
    replies = [results.get(timeout=120) for _ in range(16 * rounds)]
    for racer in racers:
        racer.join()

    for tender in tenders:
        assert Counter(status for which, _, status in replies if which == tender) == {200: 1, 409: 15}
        [winner] = [names[token] for which, token, status in replies if (which, status) == (tender, 200)]
        assert hall.client.tender(tender).claimed_by == winner


def test_300_concurrent_mints_give_300_tenders(hall):
    minter = unique()
    replies = at_once(300, lambda n: hall.http.post("/tenders", json={"title": f"t{n}", "by": minter}).json())
    numbers = sorted(int(reply["id"].removeprefix("TENDER-")) for reply in replies)
    assert numbers == list(range(numbers[0], numbers[0] + 300))
    stored = [tender for tender in hall.client.tenders(limit=300).tenders if tender.created_by == minter]
    assert sorted(tender.title for tender in stored) == sorted(f"t{n}" for n in range(300))


def test_20_concurrent_closes_pay_once(hall):
    minter, worker = unique(), unique()
    tender = hall.client.claim(hall.client.mint("once", by=minter).id, worker)
    codes = at_once(20, lambda _: hall.http.post(f"/tenders/{tender.id}/close", json={"evidence": "e"}).status_code)
    assert Counter(codes) == {200: 1, 409: 19}
    assert hall.credits(tender.id) == sorted([(minter, "altruism", 1.0), (worker, "altruism", 2.0)])
    assert [post.mission_id for post in hall.client.board().messages].count(tender.id) == 1
    assert [outcome.tender for outcome in hall.client.outcomes().outcomes].count(tender.id) == 1


def test_concurrent_closes_for_one_agent_lose_no_credit(hall):
    worker = unique()
    tenders = [hall.client.claim(hall.client.mint("many").id, worker).id for _ in range(40)]
    at_once(40, lambda n: hall.client.close_tender(tenders[n], "e"))
    assert hall.http.get("/altruism").json()[worker]["altruism"] == 80


def test_mail_that_is_sent_while_other_mail_is_marked_is_all_kept_under_distinct_ids(hall):
    name, agent = hall.outsider()
    old = [hall.client.send(name, "old").id for _ in range(20)]
    ids = at_once(100, lambda n: (agent.mark_read(old[n]) if n < 20 else hall.client.send(name, f"m{n}")).id)
    assert len(set(ids)) == 100
    kept = {mail.id: mail.read for mail in agent.inbox(name, limit=200).inbox if mail.to == name}
    assert kept == {each: each in old for each in ids}


def test_a_kill_amid_mints_loses_none_that_was_answered_and_gives_no_id_twice(system_hall):
    hall = system_hall
    answered, finished = [], threading.Event()

    def mint():
        while not finished.is_set():
            with suppress(httpx.TransportError):
                if (response := hall.http.post("/tenders", json={"title": (title := unique())})).is_success:
                    answered.append((response.json()["id"], title))
                    continue
            finished.wait(0.2)

    with ThreadPoolExecutor(4) as pool:
        minters = [pool.submit(mint) for _ in range(4)]
        try:
            eventually(lambda: len(answered) > 10)
            hall.kill("federation")
            before = len(answered)
            eventually(lambda: len(answered) > before + 10)
        finally:
            finished.set()
    assert [minter.result() for minter in minters] == [None] * 4
    assert [(each, hall.client.tender(each).title) for each, _ in answered] == answered
    eventually(lambda: hall.status()["ok"])


def test_three_dispatchers_start_one_run(hall):
    agent = hall.add_agent("sleep 1; echo done")
    tender = hall.client.mint("once", lane=agent)
    codes = at_once(3, lambda _: hall.http.post(f"/tenders/{tender.id}/dispatch").status_code)
    assert Counter(codes) == {200: 1, 409: 2}
    assert len(hall.client.wait(tender.id, timeout=60).runs) == 1


def test_a_repeated_idempotency_key_does_the_write_once(hall):
    key, title = {"Idempotency-Key": unique()}, unique()
    replies = at_once(10, lambda _: hall.http.post("/tenders", json={"title": title}, headers=key).json())
    assert replies == [replies[0]] * 10
    assert [tender.title for tender in hall.client.tenders().tenders].count(title) == 1
    assert hall.http.post("/tenders", json={"title": "another"}, headers=key).status_code == 409


def test_readers_of_the_event_log_never_miss_or_reorder_one(hall):
    start = hall.client.events().head
    tenders, finished = [], threading.Event()

    def follow():
        seen = []
        while True:
            was_finished = finished.is_set()
            page = hall.client.events(after=seen[-1].seq if seen else start, wait=0.1)
            seen += page.events
            if was_finished and not page.events:
                return seen

    def live(_):
        for _ in range(8):
            tender = hall.client.mint("event").id
            hall.client.close_tender(hall.client.claim(tender, "reader-test").id, "e")
            tenders.append(tender)

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(follow) for _ in range(3)]
        at_once(12, live)
        finished.set()
        first, *others = (reader.result() for reader in readers)

    assert others == [first, first]
    assert [event.seq for event in first] == list(range(start + 1, start + 1 + len(first)))
    for tender in tenders:
        story = [event.type for event in first if event.data.get("tender") == tender]
        assert story == ["tender.minted", "tender.claimed", "tender.closed", "ledger.credited"]
