"""Asking a service how it is doing."""

from typing import TypeVar

import httpx
from pydantic import BaseModel

from tenderhall_base.errors import HallError
from tenderhall_base.http.client import checked, client_options, parsed

Reply = TypeVar("Reply", bound=BaseModel)


def ask(url: str, path: str, reply: type[Reply], token: str = "") -> Reply:
    try:
        with httpx.Client(**client_options(url, token)) as client:
            response = client.get(path, timeout=8)
    except httpx.HTTPError as error:
        raise HallError(f"not answering ({str(error) or type(error).__name__})") from error
    # An unhealthy service answers 503 and still says what it knows.
    return parsed(response if path == "/health" and '"hall"' in response.text else checked(response), reply)
