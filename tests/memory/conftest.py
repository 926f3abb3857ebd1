import pytest

from tests.support import tools
from tests.support.hall import Hall


@pytest.fixture(scope="package")
def memory_hall(tmp_path_factory, claude_settings):
    """Shared by many tests, so each uses agents and topics of its own."""
    tools.memory()
    folder = tmp_path_factory.mktemp("memory")
    for root in ("notes", "of nyx"):
        (folder / root).mkdir()
    roots = f"notes, nyx={folder / 'of nyx'}, ~/.tenderhall/agents"
    with Hall(folder, **claude_settings, MEMORY_ENABLED="true", MEMORY_ROOTS=roots, BREAKER_FAILURES="0") as shared:
        yield shared.up()
    assert not (folder / "user/.cache/Microsoft").exists(), "ONNX Runtime keeps an id for its telemetry"


@pytest.fixture
def hall(memory_hall):
    return memory_hall


@pytest.fixture
def new_memory_hall(new_hall):
    tools.memory()
    return lambda **settings: new_hall(MEMORY_ENABLED="true", **settings)
