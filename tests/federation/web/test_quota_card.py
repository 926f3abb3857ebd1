"""A subscription's quota on the home page."""

import pytest
from playwright.sync_api import expect

from tests.support.subscription import DAY, HOUR, Subscriber, offer, reading


@pytest.fixture
def hall(new_hall):
    return new_hall().up()


def test_home_follows_both_windows_and_shows_none_for_a_key(hall, visit):
    runner = Subscriber(hall, offer("ann"))
    hall.client.mint("Mend it", auto=True)
    run, page = runner.take(), visit.open("/")
    card = page.locator("#quota")
    expect(card).to_have_count(0)

    runner.tell(run, reading(five_hour=(0.85, 2.5 * HOUR), seven_day=(0.3, 3.5 * DAY)))
    rows = ["5-hour window 85% used Resets in 2h", "7-day window 30% used Resets in 3d", "work waits", "claude@box"]
    expect(card.get_by_role("listitem")).to_contain_text(rows)
    expect(card).to_contain_text("20% is kept for you")

    runner.tell(run, reading())
    expect(card).to_have_count(0)
