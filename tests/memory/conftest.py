import pytest

from tests.support import tools
from tests.support.in_process import InProcessHall, SystemHall

SETTINGS = {"MEMORY_ENABLED": "true", "BREAKER_FAILURES": "0"}


@pytest.fixture(scope="package")
def memory_hall(tmp_path_factory):
    """Many tests share it, so each uses agents and topics of its own."""
    folder = tmp_path_factory.mktemp("memory")
    for root in ("notes", "of nyx"):
        (folder / root).mkdir()
    roots = f"notes, nyx={folder / 'of nyx'}, ~/.tenderhall/agents"
    with InProcessHall(folder, **SETTINGS, MEMORY_ROOTS=roots, AGENT_NAMES="athena,nyx", OPEN_READS="true") as shared:
        yield shared.up()


@pytest.fixture(scope="package")
def system_hall(tmp_path_factory, claude_settings):
    tools.memory()
    with SystemHall(
        tmp_path_factory.mktemp("memory"), **claude_settings | {"RUN_SANDBOX": "false"}, **SETTINGS
    ) as shared:
        yield shared.up()
    assert not (shared.folder / "user/.cache/Microsoft").exists(), "ONNX Runtime keeps an id for its telemetry"


@pytest.fixture
def hall(memory_hall):
    return memory_hall


@pytest.fixture
def new_memory_hall(new_system_hall):
    tools.memory()
    return lambda **settings: new_system_hall(MEMORY_ENABLED="true", **settings)
