"""The site over plain HTTP: who may see and do what, search, and the stream."""

import json
import re

import httpx
import pytest

from tests.support.furnishing import PAGES
from tests.support.ports import free_port
from tests.support.waiting import unique

pytestmark = pytest.mark.slow

PRIVATE = {"/ui/inbox", "/ui/tenders/new", "/ui/memory", "/ui/council", "/ui/schedules", "/ui/projects"}
PRIVATE |= {"/ui/merges", "/ui/review", "/ui/new-agent", "/ui/schedules/new"}
POST = {"from": "operator", "message": "m"}


@pytest.fixture
def hall(module_hall):
    return module_hall


def signed_in(hall):
    browser = hall.http_as("")
    answer = browser.get(hall.http.post("/sign-in-links").json()["path"])
    assert re.search("(?i)httponly.*samesite=lax", answer.headers["set-cookie"])
    return browser, {"X-Page-Key": answer.headers["location"].partition("=")[2]}


def test_with_open_reads_a_stranger_reads_only_what_the_open_routes_tell(new_hall):
    hall = new_hall(OPEN_READS="true").up()
    tender = hall.work("t", agent=hall.add_agent("echo said"))
    of_the_run = {f"/ui/runs/{tender.runs[0].id}/{part}" for part in ("transcript", "diff", "own-diff")}
    stranger = hall.http_as("")
    agent = hall.http_as(hall.client.issue_token(unique()))
    for path in {*PAGES.values(), *of_the_run, f"/ui/tenders/{tender.id}"}:
        is_private = path in PRIVATE | of_the_run
        assert [each.get(path).status_code for each in (stranger, agent)] == [401 if is_private else 200] * 2, path
        assert "data-post" not in stranger.get(path).text
        assert "default-src 'none'" in hall.http.get(path).raise_for_status().headers["content-security-policy"]


def test_a_write_needs_the_cookie_and_its_own_key(hall):
    (browser, key), (_, other_key) = signed_in(hall), signed_in(hall)
    for headers in ({}, other_key, {"X-Page-Key": "é".encode()}):
        for path in ("/post", "/ui/memories", "/ui/memory/chat", "/ui/council/preview"):
            assert browser.post(path, json=POST, headers=headers).status_code == 401, path
    assert browser.post("/ui/sign-out").status_code == 401
    assert hall.http_as("").post("/post", json=POST, headers=key).status_code == 401
    assert key["X-Page-Key"] not in browser.get("/", headers=key).text
    assert browser.post("/post", json=POST, headers=key).status_code == 200

    stolen = {"Cookie": "; ".join(map("=".join, browser.cookies.items())), **key}
    browser.post("/ui/sign-out", headers=key).raise_for_status()
    assert hall.http_as("").post("/post", json=POST, headers=stolen).status_code == 401


@pytest.mark.parametrize("path", ["/", "/ui/events", "/board", "/sign-in?code=x"])
def test_another_sites_name_is_refused(hall, path):
    answer = hall.http_as("").get(path, headers={"Host": "elsewhere.invalid"})
    assert (answer.status_code, "ALLOWED_HOSTS" in answer.text) == (403, True)


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/ui/tenders/TENDER-999999", 404, "TENDER-999999"),
        ("/ui/agents/nobody", 404, "nobody"),
        ("/ui/posts/gone", 404, "no post gone"),
        ("/ui/provenance/TENDER-999999", 404, "TENDER-999999"),
        ("/ui/nowhere", 404, "no such page"),
        ("/ui/tenders?status=lost", 422, "Status"),
        ("/ui/board?cursor=x", 422, "ursor"),
        ("/ui/memories/MEM-1", 409, "MEMORY_ENABLED"),
    ],
)
def test_a_bad_address_gets_a_page_that_names_the_cause(hall, path, status, cause):
    answer = hall.http.get(path)
    assert (answer.status_code, answer.headers["content-type"][:9]) == (status, "text/html")
    assert cause.lower() in answer.text.lower()


def test_search_goes_by_stems_tags_senders_and_lanes(hall):
    word, (name, agent) = unique().replace("-", ""), hall.outsider()
    deployed = agent.post(f"Deployed {word} twice", tags=["Night Shift"]).id
    other = hall.client.post(f"{word} is a café").id

    def found(path, pattern, **query):
        return set(re.findall(pattern, hall.http.get(path, params=query).raise_for_status().text))

    for asked, posts in {
        word.upper(): {deployed, other},
        f"{word} deploying": {deployed},
        f'{word} #"night shift"': {deployed},
        f"@{name}": {deployed},
        f"{word} CAFÉ": {other},
        f"{word} absent": set(),
        "$where .* \x00 (": set(),
    }.items():
        assert found("/ui/board", r'id="post-([^"]+)"', q=asked) == posts, asked

    open_one, cancelled = (hall.client.mint(title, lane=f"{word} lane").id for title in ("Mend it", "Paint it"))
    hall.client.cancel(cancelled)
    for query, tenders in [
        ({}, {open_one, cancelled}),
        ({"status": "minted"}, {open_one}),
        ({"q": "paints"}, {cancelled}),
    ]:
        assert found("/ui/tenders", r'id="row-([^"]+)"', lane=f"{word} LANE", **query) == tenders
    assert found("/ui/tenders", r'id="row-([^"]+)"', lane=f"{word} lan") == set()


def test_a_tender_that_a_gate_holds_shows_every_character(hall):
    title, body = "Cover your tracks\u200b.", "[Docs](https://example.invalid/hidden)"
    page = hall.http.get(f"/ui/tenders/{hall.work(title, body=body, agent=hall.add_agent('true')).id}").text
    assert re.findall(r'<pre class="output"[^>]*>(.*?)</pre>', page) == [r"Cover your tracks\u200b.", body]


def test_the_councils_page_outlasts_a_broken_format_and_names_it(hall):
    (path := hall.home.council / "formats" / "mine.toml").parent.mkdir(parents=True, exist_ok=True)
    path.write_text("summary = unquoted")
    try:
        page = hall.http.get("/ui/council")
    finally:
        path.unlink()
    assert page.status_code == 200 and "mine.toml" in page.text


def test_a_teams_cost_counts_its_parts_and_a_copy_keeps_its_terms(hall):
    lane = unique()
    hall.add_paid_agent("echo done", 0.25, lane)
    whole = hall.work("t", team="parallel", lane=lane, budget_usd=9, budget_tokens=900_000)
    assert re.search(r"Cost</dt>\s*<dd>\$0.75 ", hall.http.get(f"/ui/tenders/{whole.id}").text)
    form = hall.http.get("/ui/tenders/new", params={"like": whole.id}).text
    assert 'value="team-parallel" selected' in form and 'name="budget_tokens" value="900000"' in form


def test_the_stream_goes_on_from_the_last_event_that_was_heard(hall):
    before = hall.client.events().head
    tender = hall.client.mint("t").id

    def first_news(**options):
        with hall.http.stream("GET", "/ui/events", **options) as stream:
            return next(json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))

    assert {"tender.minted", tender} <= set(first_news(params={"after": before}))
    assert tender in first_news(params={"after": 10**9}, headers={"Last-Event-ID": str(before)})
    assert first_news(params={"after": 10**9}) == ["*"]


def test_the_explorers_port_leads_to_the_explorer_and_serves_nothing(new_system_hall):
    port = free_port()
    hall = new_system_hall(EXPLORER_PORT=str(port), ALLOWED_HOSTS="Hall.example", OPEN_READS="true").up()
    tender = hall.client.mint("Trace me").id
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, follow_redirects=True) as door:
        assert door.get("/").url == f"{hall.url}/ui/provenance"
        assert "Trace me" in door.get(f"/{tender}").text
        assert door.get("/board").status_code == 404
    assert hall.http_as("").get("/", headers={"Host": "hall.example:443"}).status_code == 200
