import pytest

from tests.support import tools
from tests.support.hall import Hall
from tests.support.model import Model


@pytest.fixture(scope="session")
def model():
    with Model() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def claude_settings(model):
    return {
        "CLAUDE_BIN": str(tools.claude()),
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": "dummy-key-for-tests",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "AGENT_NAMES": "athena,nyx",
    }


@pytest.fixture(scope="session")
def claude_hall(tmp_path_factory, claude_settings):
    with Hall(tmp_path_factory.mktemp("claude"), **claude_settings) as shared:
        yield shared.up()
