import pytest

from tests.input.stage import staged


@pytest.fixture(scope="package")
def stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("open"), OPEN_READS="true") as shared:
        yield shared


@pytest.fixture(scope="package")
def private_stage(tmp_path_factory):
    """Generated input goes here too, so that it litters only one."""
    with staged(tmp_path_factory.mktemp("private"), CORS_ORIGINS="*") as shared:
        yield shared
