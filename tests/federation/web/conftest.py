import pytest

from tests.support.browser import Visit, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, hall):
    visit = Visit(browser, hall).sign_in()
    yield visit
    visit.context.close()
    assert visit.complaints == []
