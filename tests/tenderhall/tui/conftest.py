import pytest

from tests.support import tools
from tests.support.council import Endpoint
from tests.support.in_process import InProcessHall


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture(scope="module")
def hall(tmp_path_factory, endpoint):
    """Its own, since a screen has no room for other tests' agents and needs."""
    tools.memory()
    settings = {"MEMORY_ENABLED": "true", "COUNCIL_API": endpoint.url, "COUNCIL_MODEL": "small"}
    with InProcessHall(tmp_path_factory.mktemp("dashboard"), **settings) as own:
        yield own.up()
