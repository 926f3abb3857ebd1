import pytest

from tests.support.hall import Hall


@pytest.fixture(scope="package")
def claude_hall(tmp_path_factory, claude_settings):
    with Hall(tmp_path_factory.mktemp("claude"), **claude_settings) as shared:
        yield shared.up()
