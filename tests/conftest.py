import gc
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import count

import pytest
import time_machine
from hypothesis import HealthCheck, settings

from tests.support import engines
from tests.support.in_process import InProcessHall, SystemHall
from tests.support.model import Model
from tests.support.repo import Repo

# The same examples on every run, however busy the machine. `--hypothesis-profile=search` looks for new ones.
UNTIMED = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("search", max_examples=10_000, **UNTIMED)
settings.register_profile("steady", max_examples=400, derandomize=True, **UNTIMED)
settings.load_profile("steady")

# A test that uses one of these fixtures starts a hall of real processes, or the real `claude`.
SYSTEM_FIXTURES = {"system_hall", "new_system_hall", "model", "browser"}
# The files of each of these folders share a hall, which one worker then starts for all.
TOGETHER = ("memory", "end_to_end", "input", "forge")
LONGEST = (
    "test_as_an_ordinary_user",
    *TOGETHER,
    "test_browser",
    "system_hall",
    "test_up_and_down",
    "test_proof",
    "test_setups",
    "test_dashboard",
    "test_trials",
)
LONGEST += ("test_chaos", "test_installing", "test_scripts", "test_verdicts", "test_storing", "test_enforcement")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        stack = ExitStack()
        stack.enter_context(engines.for_this_run())
        config.add_cleanup(stack.close)


def pytest_collection_finish():
    """As in the services, the collector would otherwise keep going through all that has been imported."""
    gc.freeze()
    gc.set_threshold(50_000)


def group_of(item):
    if "system_hall" in item.fixturenames and item.path.parent.name not in TOGETHER:
        return "system_hall"
    return item.path.parent.name if item.path.parent.name in TOGETHER else item.path.stem


def level_of(item):
    if item.get_closest_marker("system") or SYSTEM_FIXTURES & set(item.fixturenames):
        return "system"
    has_a_hall = any(name.endswith(("hall", "stage")) for name in item.fixturenames)
    return "hall" if has_a_hall or item.get_closest_marker("hall") else "unit"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The longest groups go first, or one worker would still be at them when the others have finished."""
    sizes, ranks = Counter(map(group_of, items)), {name: rank for rank, name in enumerate(LONGEST)}
    for item in items:
        item.add_marker(level_of(item))
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=lambda item: (ranks.get(group_of(item), len(ranks)), -sizes[group_of(item)], item.path))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item, nextitem):
    item.next_fixtures = nextitem.fixturenames if nextitem else []


@contextmanager
def _making(kind, folder):
    numbers = count()
    with ExitStack() as made:
        yield lambda **settings: made.enter_context(kind(folder / f"hall-{next(numbers)}", **settings))


@pytest.fixture
def new_hall(tmp_path_factory):
    """Makes halls that run in this process. They are not started yet, and are stopped afterwards."""
    with _making(InProcessHall, tmp_path_factory.mktemp("halls")) as make:
        yield make


@pytest.fixture
def hall(new_hall):
    """A running hall with empty databases."""
    return new_hall().up()


@pytest.fixture(scope="module")
def module_hall(tmp_path_factory):
    """A running hall that a file's tests share, for files with many small cases."""
    with InProcessHall(tmp_path_factory.mktemp("hall")) as shared:
        yield shared.up()


@pytest.fixture
def clock():
    """The time of day as a hall in this process sees it. `clock.shift(seconds)` moves it on."""
    with time_machine.travel(datetime.now(UTC)) as moved:
        yield moved


@pytest.fixture
def new_system_hall(tmp_path):
    """Makes halls of real processes. They are not started yet, and are stopped afterwards."""
    with _making(SystemHall, tmp_path) as make:
        yield make


@pytest.fixture(scope="session")
def shared_system_hall(tmp_path_factory):
    with SystemHall(tmp_path_factory.mktemp("hall")) as shared:
        yield shared


@pytest.fixture
def system_hall(shared_system_hall, request):
    """A running hall of real processes. Many tests share it, so each uses names and lanes of its own."""
    yield shared_system_hall if shared_system_hall.pid("supervisor") else shared_system_hall.up()
    if "system_hall" not in request.node.next_fixtures:  # Even an idle hall would slow the tests that follow.
        shared_system_hall.down()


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
