from concurrent.futures import ThreadPoolExecutor

from tenderhall_agents.federation.client import FederationClient
from tenderhall_base.wire.agents.roster import Offer
from tests.support.waiting import eventually, unique


def link_to(hall, slots=1):
    return FederationClient(hall.url, hall.home.secrets().runner_token, unique("host"), slots)


def test_it_rings_for_the_runner_that_has_work_until_that_is_taken(hall):
    link, other, agent = link_to(hall), link_to(hall), unique()
    link.check_in([Offer(name=agent, lanes=[agent], enabled=True, account=agent)])
    tender = hall.client.mint("Ring", lane=agent, auto=True)  # while nobody listens
    for _ in range(2):
        assert "lease" in link.await_signal(30)
    assert "lease" not in other.await_signal(2.5)
    assert link.lease(0).tender.id == tender.id
    hall.client.cancel(tender.id)
    link.sign_off()


def test_in_a_large_fleet_a_check_in_holds_longer(hall):
    link, fleet = link_to(hall), [link_to(hall) for _ in range(60)]
    usual = link.check_in([])
    with ThreadPoolExecutor(len(fleet)) as pool:
        for each in fleet:
            pool.submit(each.await_signal, 4)
        eventually(lambda: link.check_in([]) > usual)
    assert link.check_in([]) == usual
    link.sign_off()
