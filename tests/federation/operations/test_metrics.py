from tests.support.metrics import scrape
from tests.support.waiting import eventually, unique


def test_requests_are_counted_by_template_whatever_is_asked(hall):
    def ask_oddly():
        for method, path in (("GET", "/tenders/"), ("GET", "/"), (["PURGE", "COPY"][len(scrapes)], "/tenders/")):
            hall.http.request(method, path + unique())
        scrapes.append(scrape(hall.http))

    scrapes = []
    ask_oddly()
    ask_oddly()
    before, after = scrapes
    missing = ("http_requests_total", "GET", "/tenders/{tender_id}", "404")
    assert after[missing] == before[missing] + 1
    assert not [key for key in after if "/a-" in str(key) or "PURGE" in key or "COPY" in key]
    timed = ("GET", "/tenders/{tender_id}")
    everything = after["http_request_duration_seconds_bucket", "+Inf", *timed]
    assert everything == after["http_request_duration_seconds_count", *timed] >= 2


def test_the_halls_figures_follow_its_work(hall):
    agent, before = hall.add_paid_agent("touch made", 0.5), scrape(hall.http)
    assert hall.work("Count me", check="test -f made", agent=agent).status == "closed"
    after = scrape(hall.http)
    closed = hall.http.get("/tenders", params={"status": "closed"}).json()["count"]
    assert before["tenders", "closed"] < after["tenders", "closed"] <= closed
    assert after["today_spent_usd",] >= 0.5 and after["today_wins",] >= 1 and after["agents", "ready"] >= 1
    assert after["runners",] == after["mongodb_up",] == 1
    assert ("consumer_healthy", "provenance") in after and ("consumer_healthy", "memory-core") not in after
    eventually(lambda: scrape(hall.http).get(("consumer_lag_events", "provenance")) == 0)


def test_metrics_are_open_as_other_reads_are(new_hall):
    hall = new_hall(OPEN_READS="true").up()
    for service in ("federation", "provenance"):
        visitor, operator = hall.http_as("", service), hall.http_as(hall.token, service)
        assert scrape(visitor)["process_resident_memory_bytes",] > 0
        visitor.headers["Host"] = operator.headers["Host"] = "stranger.invalid"
        assert visitor.get("/metrics").is_client_error and scrape(operator)
        visitor.headers["Authorization"] = "Bearer wrong"
        assert visitor.get("/metrics").status_code == 401


def test_no_count_scans_a_collection(hall):
    with hall.database("federation") as db:
        for collection, field in (("tenders", "status"), ("runs", "state"), ("approvals", "state")):
            plan = db.command("explain", {"count": collection, "query": {field: "any"}}, verbosity="queryPlanner")
            assert "COUNT_SCAN" in str(plan["queryPlanner"]["winningPlan"])
