"""A trial on its project's page and on its own."""

from itertools import combinations

import pytest
from playwright.sync_api import expect

from tenderhall_base.wire.agents.trials import MAX_ENTRANTS, Standing
from tenderhall_federation.web import trial_chart
from tests.support.browser import MARKUP, PHONE, fill, press
from tests.support.past_fixes import CHECK, mending, with_fixes


@pytest.fixture
def hall(new_hall):
    return new_hall().up()


def test_a_variant_is_tried_watched_stopped_and_read(hall, visit, tmp_path):
    repo = with_fixes(tmp_path / "shop", 2)
    repo.git("commit", "-q", "--amend", "-m", f"{MARKUP}: Mend f2")
    agent = hall.add_paid_agent(f"{mending()}; [ $n = 2 ] || sleep 600", 0.25)
    project = f"/ui/projects/{hall.client.add_project(repo.path, check=CHECK, setup='').name}"
    page = visit.open(project)
    press(page, "Compare a variant")
    page.locator("[name='variants.0.agent']").select_option(agent)
    press(page, "Start")
    expect(page.locator("dialog[open]")).to_contain_text("needs another model")
    assert "422" in visit.complaints.pop()
    page.get_by_label("Other persona").fill("Be careful.")
    page.get_by_label("The variant has its memory").uncheck()
    fill(page, budget_usd="50")
    assert visit.violations() == []
    press(page, "Start")

    expect(page.locator("#progress")).to_contain_text("2 of at most 4 results")
    expect(page.locator("#tasks")).to_contain_text(MARKUP)
    page.get_by_role("link", name=f"Resolved: {agent}:persona=other,memory=off").click()
    expect(page.locator("#run .diff")).to_contain_text("return 2025")
    page.set_viewport_size(PHONE)
    assert (visit.violations(), visit.overflows()) == ([], False)

    visit.open(project)
    press(page, "Stop")
    press(page, "Stop the trial")
    expect(page.locator("#trial header")).to_contain_text("Cancelled")
    hall.client.cancel_trial(hall.client.trial(repo.path.name, agents=[agent], wait=False).id)
    expect(page.locator("#row-TRIAL-2")).to_contain_text("It was stopped.")
    expect(page.locator(".standings tbody tr")).to_contain_text(["1 of 1 21% to 100% $0.25"] * 2)
    expect(page.locator(".scatter text")).to_have_text(["1", "2"])
    assert page.locator(".standings .scrolls").evaluate("table => table.scrollWidth <= table.clientWidth")
    assert (visit.violations(), visit.overflows()) == ([], False)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the CSV").click()
    assert download.value.path().read_text() == hall.client.read_trial("TRIAL-1").as_csv()


@pytest.mark.parametrize(("resolved", "usd", "step"), [(0, 0, 0), (4, 1, 0), (2, 1, 0.01), (4, 0, 0.3)])
def test_no_number_in_the_chart_hides_another_or_leaves_it(resolved, usd, step):
    same = {"agent": "a", "model": "", "is_variant": False, "tries": 4, "low": 0, "high": 1, "stopped": ""}
    costs = [dict.fromkeys(["cost_per_run", "least_usd", "most_usd"], usd + n * step) for n in range(MAX_ENTRANTS)]
    spots = [spot for _, spot in trial_chart.of([Standing(**same, **each, resolved=resolved) for each in costs]).points]
    for width in (trial_chart.NARROWEST, 500, trial_chart.WIDEST):
        places = [complex(spot.x * width + spot.right, spot.y * trial_chart.HEIGHT + spot.down) for spot in spots]
        assert all(0 <= place.real <= width for place in places)
        assert min(abs(one - other) for one, other in combinations(places, 2)) > trial_chart.NUMBER_SIZE - 1
