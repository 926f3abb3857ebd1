from collections import Counter
from contextlib import ExitStack
from itertools import count

import pytest
from hypothesis import HealthCheck, settings

from tests.support.hall import Hall
from tests.support.model import Model
from tests.support.repo import Repo

# The same examples on every run, however busy the machine. `--hypothesis-profile=search` looks for new ones.
UNTIMED = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("search", max_examples=10_000, **UNTIMED)
settings.register_profile("steady", max_examples=400, derandomize=True, **UNTIMED)
settings.load_profile("steady")

# The files of each of these folders share a hall, which one worker then starts for all.
TOGETHER = ("memory", "end_to_end", "input", "projects")
LONGEST = (
    *TOGETHER,
    "test_browser",
    "test_up_and_down",
    "test_sessions",
    "test_dashboard",
    "test_enforcement",
    "test_budgets",
    "test_backups",
    "test_provenance",
    "test_installing",
    "test_scripts",
    "test_races",
    "test_leases",
    "test_teams",
)


def group_of(item):
    return item.path.parent.name if item.path.parent.name in TOGETHER else item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The longest groups first, or one worker would still be at them when the others have finished."""
    sizes, ranks = Counter(map(group_of, items)), {name: rank for rank, name in enumerate(LONGEST)}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=lambda item: (ranks.get(group_of(item), len(ranks)), -sizes[group_of(item)], item.path))


@pytest.fixture(scope="session")
def hall(tmp_path_factory):
    """Shared by many tests, so each uses names and lanes of its own."""
    with Hall(tmp_path_factory.mktemp("hall")) as shared:
        yield shared.up()


@pytest.fixture
def new_hall(tmp_path):
    """Makes halls that are not started yet, and stops them afterwards."""
    numbers = count()
    with ExitStack() as made:
        yield lambda **settings: made.enter_context(Hall(tmp_path / f"hall-{next(numbers)}", **settings))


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
    return model.settings()
