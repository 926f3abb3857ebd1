"""Each row of the table with one value spoiled. It reaches what no schema lists, with what no schema can say."""

import copy
import math
from urllib.parse import quote

import httpx
import pytest
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query

from tests.input.table import ROWS

API = [row for row in ROWS if "openapi" not in row.route]
IN_AN_ADDRESS = [
    *(quote(text, safe="") for text in ["\x00", "9" * 5_000, "-" + "9" * 30, "a/b?c#d", "ß\u0130\u2028😀", " ", "²"]),
    *(quote(text, safe="") for text in ["$where", "(*[\\", "a & !:* | '\"", "0001-01-01T00:00:00+23:59", "\r\nA: b"]),
    *[
        "%ED%A0%BD",
        "%2E%2E",
        "nan",
        "1e999",
        str(2**63 - 1),
        str(2**63),
        "end:" + "9" * 19,
        "9999-12-31T23:59:59-23:59",
    ],
]
IN_A_BODY = [
    *["\x00\ud83d", "", " ", "ß\u0130" * 50, "$x.y", "(*[\\", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"],
    *[math.nan, math.inf, 10**400, 2**63, 2**53, -1, 5e-324, 1e308, True, None],
    *[["\x00\ud83d"], [""], [math.nan], [[]], {"\x00\ud83d": math.nan}, {"$gt": "", "": 10**400}],
]


def addresses(row, route, address):
    """For each value in it, the address with a gap there."""
    path, _, query = address.partition("?")
    steps = path.split("/")
    for n, step in enumerate(row.route.split()[1].split("/")):
        if step.startswith("{"):
            yield "/".join([*steps[:n], "{}", *steps[n + 1 :]]) + f"?{query}"
    for field in get_flat_params(route.dependant):
        if isinstance(field.field_info, Query):
            yield f"{path}?{httpx.QueryParams(query).remove(field.alias)}&{field.alias}={{}}"


def places(value, model=None):
    """The way to each value in a body, and to each field that its model has besides."""
    inner = dict(enumerate(value)) if isinstance(value, list) else value if isinstance(value, dict) else {}
    for key, each in (dict.fromkeys(getattr(model, "model_fields", ())) | inner).items():
        yield (key,)
        yield from ((key, *rest) for rest in places(each))


def with_value(body, place, value):
    holder = body = copy.deepcopy(body)
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    return body


def in_the_address(row, route, values):
    """Ways to spoil a request."""
    for n, _ in enumerate(addresses(row, route, row.any_address)):
        for odd in values:
            yield lambda at, body, n=n, odd=odd: (list(addresses(row, route, at))[n].format(odd), body)


def in_the_body(row, route):
    annotation = route.body_field and route.body_field.field_info.annotation
    for place in places(row.json, getattr(annotation, "__args__", [annotation])[0]):
        for odd in IN_A_BODY:
            yield lambda at, body, place=place, odd=odd: (at, with_value(body, place, odd))


def server_errors(stage, row, spoilers):
    request = None
    for spoil in spoilers:
        request = request or row.request(stage)
        response = row.send(stage, row.let_in()[-1], *(sent := spoil(*request)))
        if response.is_server_error:
            yield f"{row}: {response.status_code} {ascii(sent)[:300]}"
        elif response.is_success and row.method != "GET":
            stage.undo(row.route)
            request = None  # so that the next is not refused for what this one did


def test_nul_in_the_address_of_a_read_is_no_server_error(private_stage):
    stage, broken = private_stage, []
    for row in (row for row in API if row.method == "GET"):
        broken += server_errors(stage, row, in_the_address(row, stage.routes[row.service, row.route], ["%00"]))
    assert broken == []


def test_a_valence_too_close_to_zero_for_the_database_is_stored(private_stage):
    body = {"memories": [{"text": "The ferry is grey.", "valence": 1e-200}]}
    assert private_stage.hall.core.post("/agents/ann/memories", json=body).json()["added"] == 1


def test_a_name_that_grows_in_lower_case_does_not_break_the_roster(private_stage):
    http = private_stage.hall.http
    refused = http.post("/runners/far/token", json={"agents": ["\u0130" * 60]})
    assert refused.is_client_error and "lower case" in refused.text
    assert http.get("/agents").is_success


@pytest.mark.long
@pytest.mark.parametrize("row", API, ids=str)
def test_no_odd_value_is_a_server_error(private_stage, row):
    route = private_stage.routes[row.service, row.route]
    spoilers = [*in_the_address(row, route, IN_AN_ADDRESS), *(in_the_body(row, route) if row.json is not None else ())]
    assert not (broken := list(server_errors(private_stage, row, spoilers))), "\n".join(broken)
