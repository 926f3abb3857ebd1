import pytest


@pytest.fixture
def new_hall(new_system_hall):
    """What a release has stored must open in a hall as users start it."""
    return new_system_hall
