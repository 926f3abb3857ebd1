"""Schemathesis on the OpenAPI schema of each service."""

import re
from collections import Counter
from contextlib import suppress
from urllib.parse import quote

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings, strategies

from tests.input.stage import SERVICES
from tests.input.table import ROWS

ROW = {(row.service, row.route): row for row in ROWS}
NAMES = ("agent", "from", "to", "by", "id", "decision_maker", "tender")
SHORT = 3
DEEP = pytest.param(100, marks=[pytest.mark.long, pytest.mark.timeout(3_600)])


def generated(operation, most, *, is_fixed):
    """Requests that fit the schema, and requests that just miss it."""
    cases = []

    @given(strategies.one_of(*map(operation.as_strategy, schemathesis.GenerationMode)))
    @settings(max_examples=most, derandomize=is_fixed, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    def keep(case):
        cases.append(case)

    keep()
    return cases


def confined(stage, request):
    """Schedules fetch the addresses that they are given, so whatever could be one now leads to the scripted model."""
    mock, (address, mark, query) = stage.ollama.url.removeprefix("http:") + "/", request.url.partition("?")
    request.url = address + mark + query.replace("%2F%2F", quote(mock, safe=""))
    if body := request.body:
        request.body = re.sub(rb"(\\?/){2}", mock.encode(), body if isinstance(body, bytes) else body.encode())
    return request


def send(stage, session, row, case):
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        if 0 < float(case.query["wait"]) <= 60:
            case.query["wait"] = 0.001
    url = stage.hall.home.address().url(row.service)

    def prepare(request):
        assert request.url.startswith(f"{url}/")
        request.headers["Authorization"] = f"Bearer {stage.tokens[row.let_in()[-1]]}"
        return confined(stage, request)

    return case.call(url, session, auth=prepare, allow_redirects=False, timeout=90)


def aim(case, row, address, body):
    """Gives it the ids and names of a valid request, since generated ones find nothing. False if it takes none."""
    steps = zip(row.route.split()[1].split("/"), address.partition("?")[0].split("/"), strict=True)
    case.path_parameters = {name.strip("{}"): step for name, step in steps if name.startswith("{")}
    names = {key: body[key] for key in NAMES if key in (body or {}) and isinstance(case.body, dict)}
    if names:
        case.body = case.body | names
    return bool(case.path_parameters or names)


def replies(stage, session, row, cases, *, is_deep):
    """To each case as it is, and then aimed."""
    valid = None
    for case in cases:
        yield send(stage, session, row, case)
        valid = valid or row.request(stage)
        if aim(case, row, *valid):
            yield (reply := send(stage, session, row, case))
            if is_deep and reply.status_code == 200 and row.method != "GET" and row.at:
                valid = None  # what it names may be used up
    stage.undo(row.route)


@pytest.mark.parametrize("most", [SHORT, DEEP])
@pytest.mark.parametrize("service", SERVICES[::-1])  # each rebuild of provenance would replay all that federation got
def test_no_generated_request_is_a_server_error(private_stage, service, most):
    stage, statuses, broken = private_stage, Counter(), []
    written = stage.http("none", service).get("/openapi.json").json()
    with requests.Session() as session:
        session.trust_env = False
        for found in schemathesis.openapi.from_dict(written, config=schemathesis.Config()).get_all_operations():
            operation = found.ok()
            cases = generated(operation, most, is_fixed=most == SHORT)
            for reply in replies(stage, session, ROW[service, operation.label], cases, is_deep=most > SHORT):
                statuses[reply.status_code] += 1
                if reply.status_code >= 500:
                    sent = reply.request
                    broken.append(
                        f"{reply.status_code} {sent.method} {sent.path_url[:300]} {(sent.body or b'')[:1_000]}"
                    )
    print(dict(statuses))
    assert broken == [], "\n".join(broken)
    assert statuses[200] and statuses[422] and not statuses[401]


def test_a_generated_address_can_lead_only_to_the_mock(private_stage):
    watch = {"task": {"urls": ["https://a.invalid/b"]}}
    request = requests.Request("POST", private_stage.hall.url, params={"q": "<http://a.invalid>"}, json=watch).prepare()
    request, port = confined(private_stage, request), private_stage.ollama.server_port
    assert f"https://127.0.0.1:{port}/a.invalid/b".encode() in request.body
    assert request.url.endswith(quote(f"<http://127.0.0.1:{port}/a.invalid>", safe=""))
