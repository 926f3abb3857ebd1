from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from tests.support import tools
from tests.support.hall import Hall
from tests.support.model import Model
from tests.support.repo import Repo

# The same examples on every run, however busy the machine. `--hypothesis-profile=search` looks for new ones.
UNTIMED = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("search", max_examples=10_000, **UNTIMED)
settings.register_profile("steady", max_examples=400, derandomize=True, **UNTIMED)
settings.load_profile("steady")

FEW_BUT_LONG = (
    "test_installing",
    "test_up_and_down",
    "test_graph",
    "test_outages",
    "test_ollama",
    "test_provenance",
    "test_enforcement",
)


def pytest_collection_modifyitems(items):
    """The longest files first, or one worker would still be at them when the others have finished."""
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path.stem not in FEW_BUT_LONG, -sizes[item.path], item.path))


@pytest.fixture(scope="session")
def hall(tmp_path_factory):
    """Shared by many tests, so each uses names and lanes of its own."""
    with Hall(tmp_path_factory.mktemp("hall")) as shared:
        yield shared.up()


@pytest.fixture
def new_hall(tmp_path):
    """Makes halls that are not started yet, and stops them afterwards."""
    made = []

    def make(**settings):
        made.append(Hall(tmp_path / f"hall-{len(made)}", **settings))
        return made[-1]

    yield make
    for each in reversed(made):
        each.down()


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "the user's repo")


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
