import pytest

from tests.support.in_process import SystemHall


@pytest.fixture(scope="package")
def claude_hall(tmp_path_factory, claude_settings):
    with SystemHall(tmp_path_factory.mktemp("claude"), **claude_settings) as shared:
        yield shared.up()
