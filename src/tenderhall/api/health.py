"""A single request, with no retry, that asks a service how it is doing."""

import httpx

from tenderhall_base.errors import HallError
from tenderhall_base.http.client import Reply, checked, client_options, parsed


def ask(url: str, path: str, reply: type[Reply], token: str = "") -> Reply:
    try:
        with httpx.Client(**client_options(url, token)) as client:
            response = client.get(path, timeout=8)
    except httpx.HTTPError as error:
        raise HallError(f"not answering ({str(error) or type(error).__name__})") from error
    # An unhealthy service answers 503 and still says what it knows.
    return parsed(response if path == "/health" and '"hall"' in response.text else checked(response), reply)
