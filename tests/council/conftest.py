import pytest

from tests.support.council import Endpoint, settings_for


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture
def settings(tmp_path, endpoint):
    return settings_for(tmp_path, COUNCIL_API=endpoint.url, COUNCIL_MODEL="small")
