from tests.support.metrics import scrape
from tests.support.waiting import eventually, unique


def test_memorys_services_are_measured(hall):
    for service in (hall.core, hall.search):
        service.get("/health")
        assert scrape(service)["http_requests_total", "GET", "/health", "200"] >= 1
    for name in ("memory-core", "memory-search"):
        eventually(lambda name=name: scrape(hall.http).get(("consumer_lag_events", name)) == 0)


def test_a_request_keeps_its_id_through_three_services(system_hall):
    hall = system_hall
    request = unique()
    hall.search.get("/search", params={"q": "anything"}, headers={"X-Request-Id": request}).raise_for_status()
    for part in ("memory-search", "memory-core", "federation"):
        assert request in hall.home.log(part).read_text()
