"""Too large, too deep and too much are refused by all four services, with the cause."""

import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest

from tenderhall_base.errors import TooMany
from tenderhall_base.http import request_limits
from tests.input.stage import SERVICES
from tests.input.table import ROWS
from tests.support.waiting import eventually, unique

MB = 2**20
JSON = {"Content-Type": "application/json"}
WRITES = [row for row in ROWS if row.method != "GET" and not row.route.endswith("/backup/load")]
WITH_A_BODY = [row for row in WRITES if row.json is not None]
# The SDK parses the one, and in the other each record has the depth that it would have alone.
A2A = ("POST /a2a", "POST /a2a/")  # Its errors come with the status 200.
COUNTED_OTHERWISE = ("POST /mcp", "POST /import/records", *A2A)
LARGER = {
    "federation": {
        "/runner/": 8 * MB,
        "/council": 3 * MB,
        "/import": 8 * MB,
        "/memory/learned": 8 * MB,
        "/a2a": 4 * MB,
    },
    "memory-core": {"/agents/": 16 * MB, "/index": 16 * MB},
}


def limit_of(row):
    larger = LARGER.get(row.service, {})
    return next((size for prefix, size in larger.items() if row.any_address.startswith(prefix)), MB)


def connect(stage, service):
    return closing(http.client.HTTPConnection("127.0.0.1", stage.hall.home.address().ports[service], timeout=90))


def begin(connection, method, path, headers):
    """Sends no body yet."""
    connection.putrequest(method, path)
    for header in headers.items():
        connection.putheader(*header)
    connection.endheaders()


def test_every_write_refuses_a_body_by_its_declared_length_before_it_is_sent(stage):
    for row in WRITES:
        with connect(stage, row.service) as connection:
            begin(connection, row.method, row.any_address, {"Content-Length": limit_of(row) + 1})
            response = connection.getresponse()
            assert (response.status, f"than {limit_of(row)} bytes" in response.read().decode()) == (413, True), row


@pytest.mark.parametrize(
    "name",
    [
        "federation POST /post",
        "federation POST /mcp",
        "federation POST /ui/memories",
        "federation POST /backup/finish",
        "federation PUT /runner/files/{sha256}",
        "federation POST /runner/memory/{path}",
        "provenance POST /record_decision",
        "provenance POST /sparql",
        "memory-core POST /agents/{name}/memories",
        "memory-core POST /chat",
    ],
)
def test_a_body_that_hides_its_length_is_refused_before_it_ends(stage, name):
    """memory-search reads no body."""
    [row] = [row for row in WRITES if str(row) == name]
    token, size = stage.tokens[row.let_in()[-1]], limit_of(row) + 1
    with connect(stage, row.service) as connection:
        headers = {"Transfer-Encoding": "chunked", "X-Syndicate-Token": token, **JSON}
        begin(connection, row.method, row.request(stage)[0], headers)
        connection.send(b"%x\r\n%s\r\n" % (size, b" " * size))
        response = connection.getresponse()
        assert (response.status, b"larger than" in response.read()) == (413, True)


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize("start", [b"GET /health?", b"GET /health HTTP/1.1\r\nCookie: "], ids=["address", "header"])
def test_an_address_or_a_header_without_end_is_cut_off(stage, service, start):
    with socket.create_connection(("127.0.0.1", stage.hall.home.address().ports[service]), 90) as line:
        with suppress(ConnectionError):
            line.sendall(start + b"x" * 2 * MB)
        assert line.recv(12) == b"HTTP/1.1 400"
    assert stage.http("none", service).get("/health", headers={"Cookie": "x" * 50_000}).status_code == 200


@pytest.mark.parametrize("depth", [17, 900, 100_000])
def test_deep_json_is_refused_with_its_cause(stage, depth):
    deep = '{"extra": ' + "[" * depth + "]" * depth + "}"
    rows = [row for row in WITH_A_BODY if row.route not in COUNTED_OTHERWISE]
    replies = {str(row): row.send(stage, row.let_in()[-1], row.any_address, content=deep) for row in rows}
    told = [name for name, reply in replies.items() if reply.is_client_error and "nested more than 16" in reply.text]
    assert {name: reply.text for name, reply in replies.items() if name not in told} == {}


@pytest.mark.parametrize("depth", [900, 100_000])
def test_deep_json_is_refused_where_it_is_counted_otherwise(stage, depth):
    for row in (row for row in WRITES if row.route in (*COUNTED_OTHERWISE, "POST /sparql")):
        reply = row.send(stage, "operator", row.any_address, content="[" * depth + "]" * depth)
        assert reply.json()["error"]["code"] in (-32700, -32600) if row.route in A2A else reply.is_client_error


@pytest.mark.parametrize(
    ("content", "cause"), [(b'{"message": "caf\xe9"}', "not UTF-8"), (b"9" * 100_000, "too many digits")], ids=[0, 1]
)
def test_a_body_that_cannot_be_parsed_says_why(stage, content, cause):
    assert cause in stage.hall.http.post("/post", content=content, headers=JSON).json()["detail"]


def flood(http, path, body, most=200):
    """The first 429, or the last reply. Spaces make each request count as a hundred, and are not stored."""
    padded = json.dumps(body).ljust(1_000_000)
    for _ in range(most):
        if (reply := http.post(path, content=padded, headers=JSON)).status_code == 429:
            break
    return reply


def assert_throttled(response):
    assert response.status_code == 429
    assert f"try again in {int(response.headers['retry-after'])} s" in response.json()["detail"]


def test_an_agent_that_floods_federation_is_stopped_on_every_route_and_with_every_token(stage):
    hall, name = stage.hall, unique()
    first, second = (hall.http_as(hall.client.issue_token(name)) for _ in range(2))
    assert_throttled(flood(first, "/post", {"from": name, "message": "m"}))
    for path, body in [
        ("/send", {"from": name, "to": name, "message": "m"}),
        ("/tenders", {"title": name}),
        ("/semantica/record", {"scenario": "s"}),
    ]:
        assert_throttled(flood(second, path, body))
    through_provenance = {"scenario": "s", "decision_maker": "another", "entities": ["e" * 2_000] * 200}
    assert_throttled(flood(second, f"{hall.provenance_url}/record_decision", through_provenance))
    assert second.get("/inbox", params={"agent": name}).status_code == 200
    assert hall.outsider()[1].post("Another agent is heard.").status == "posted"
    assert eventually(lambda: first.post("/post", json={"from": name, "message": "m"}).is_success)


def test_an_agent_that_floods_its_memory_is_stopped(stage):
    name = unique()
    agent = stage.hall.http_as(stage.client.issue_token(name), "memory-core")
    assert_throttled(flood(agent, f"/agents/{name}/memories", {"memories": [{"text": "Ferries float."}]}))
    assert_throttled(flood(agent, f"/agents/{name}/remember", {"text": "Ferries float."}))
    assert agent.get(f"/agents/{name}/recall?q=ferries").json()["memories"]


def test_the_operator_and_runners_are_never_throttled(stage):
    assert flood(stage.hall.http, "/inbox/read", {"id": "M-0"}, most=60).is_success
    assert flood(stage.hall.core, "/agents/ann/memories", {"memories": []}, most=60).is_success
    assert flood(stage.http("runner"), f"/runner/hosts/{stage.host()}/lease", {"session": "s"}, most=60).is_success


def test_an_allowance_returns_at_its_rate_and_is_not_saved_up(monkeypatch):
    now, allowances = 0, request_limits.Allowances()
    monkeypatch.setattr(request_limits, "monotonic", lambda: now)

    def writes_until_refused():
        done = 0
        with suppress(TooMany):
            while done < 100_000:
                allowances.spend("ann", 0)
                done += 1
        return done

    assert writes_until_refused() == 5_000
    with pytest.raises(TooMany) as refusal:
        allowances.spend("ann", 990_000)
    now += refusal.value.retry_after
    assert (now, writes_until_refused()) == (5, 100)
    now += 86_400
    assert writes_until_refused() == 5_000


def test_slow_reads_of_provenance_queue_only_so_far(stage):
    visitor, operator = stage.http("none", "provenance"), stage.http("operator", "provenance")
    with ExitStack() as unfinished:

        def crowd():
            connection = unfinished.enter_context(connect(stage, "provenance"))
            begin(connection, "POST", "/sparql", {"Content-Length": 1})
            return visitor.get("/sparql?query=").status_code == 429

        next(n for n in range(200) if crowd())
        for refused in (
            visitor.get("/audit"),
            visitor.post("/export"),
            stage.http("agent", "provenance").get("/audit"),
        ):
            assert_throttled(refused)
        assert operator.get("/audit").status_code == visitor.get("/stats").status_code == 200
    eventually(lambda: visitor.get("/sparql?query=").status_code == 422)


@pytest.mark.parametrize("name", ["memory-core POST /chat", "memory-search GET /search/llm"])
def test_questions_for_the_model_queue_only_so_far(stage, name):
    [row] = [row for row in ROWS if str(row) == name]
    with ThreadPoolExecutor(request_limits.AT_ONCE + 1) as pool:
        stage.ollama.awake.clear()
        try:
            asked = [
                pool.submit(row.send, stage, "agent", *row.request(stage)) for _ in range(request_limits.AT_ONCE + 1)
            ]
            assert_throttled(eventually(lambda: next((each for each in asked if each.done()), None)).result())
        finally:
            stage.ollama.awake.set()
    assert [each.result().status_code for each in asked].count(200) == request_limits.AT_ONCE


@pytest.mark.parametrize("depth", [100, pytest.param(1_500, marks=pytest.mark.long)])
def test_a_thread_of_any_depth_is_read_at_the_same_depth(stage, depth):
    client = stage.client
    parent = root = client.post("root").id
    for _ in range(depth):
        parent = client.post("deeper", reply_to=parent).id
    [thread] = client.threads(limit=1).threads
    assert thread.id == root
    for _ in range(31):
        [thread] = thread.replies
    assert thread.replies[-1].id == parent and not any(each.replies for each in thread.replies)
    for page in ("/ui/board", f"/ui/posts/{parent}", f"/ui/posts/{root}"):
        assert parent in stage.hall.http.get(page).raise_for_status().text
