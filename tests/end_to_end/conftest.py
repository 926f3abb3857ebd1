import pytest

from tests.support import tools
from tests.support.hall import Hall
from tests.support.model import Model


@pytest.fixture(scope="session")
def model():
    with Model() as server:
        yield server
        server.shutdown()
        assert server.refused_hosts == []


@pytest.fixture(scope="session")
def claude_settings(model):
    return {
        "CLAUDE_BIN": str(tools.claude()),
        "ANTHROPIC_BASE_URL": model.url,
        "HTTPS_PROXY": model.url,
        "NO_PROXY": "127.0.0.1",
        "ANTHROPIC_API_KEY": "dummy-key-for-tests",  # pragma: allowlist secret
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "AGENT_NAMES": "athena,nyx",
    }


@pytest.fixture(scope="session")
def claude_hall(tmp_path_factory, claude_settings):
    with Hall(tmp_path_factory.mktemp("claude"), **claude_settings) as shared:
        yield shared.up()
