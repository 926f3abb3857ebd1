from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support.browser import fill, press
from tests.support.peer import Caller

pytestmark = pytest.mark.slow


def test_a_peer_is_admitted_given_more_and_revoked(visit, hall):
    page = visit.open("/ui/agents")
    page.get_by_role("link", name="Peers").click()
    press(page, "New peer")
    fill(page, name="partner", budget_usd="3")
    press(page, "Make its token")
    caller = Caller(hall, page.locator("#new-token pre").inner_text())
    with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop.
        task = pool.submit(caller.send, "Nobody here does this").result()

    card = page.locator("#peer-partner")
    expect(card).to_contain_text("1 task")
    press(page, "Edit")
    fill(page, budget_usd="7")
    press(page, "Save")
    expect(card).to_contain_text("$7")
    assert visit.violations() == []
    press(page, "Revoke")
    page.locator("dialog[open]").get_by_role("button", name="Revoke").click()
    expect(card).to_contain_text("revoked", ignore_case=True)

    card.get_by_role("link", name="1 task").click()
    page.get_by_role("link", name="Nobody here does this").click()
    expect(page.locator("main")).to_contain_text("by peer:partner")
    assert task.metadata["tender"] in page.url
