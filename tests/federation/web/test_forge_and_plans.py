"""Imports, pull requests and plans on the pages, in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.federation.commands.test_plans import reporting, steps
from tests.support.browser import MARKUP, PHONE, fill, press
from tests.support.forges import FIX, NO_POLLS, Forged
from tests.support.github import TOKEN, GitHub
from tests.support.in_process import InProcessHall


@pytest.fixture(scope="module")
def github(tmp_path_factory):
    with GitHub(tmp_path_factory.mktemp("github")) as server:
        yield server


@pytest.fixture(scope="module")
def hall(tmp_path_factory, github):
    with InProcessHall(tmp_path_factory.mktemp("web"), **NO_POLLS, FORGE_TOKENS=f"{github.url}={TOKEN}") as own:
        yield own.up()


@pytest.fixture(scope="module")
def shop(hall, github):
    plan = steps([], [], [1, 2])
    plan[0]["title"] = MARKUP
    return Forged(hall, github.holding, [FIX, reporting(plan), "exit 1"])


def assert_it_fits_a_phone(visit):
    visit.page.set_viewport_size(PHONE)
    assert (visit.violations(), visit.overflows()) == ([], False)


def test_an_issue_is_imported_and_its_work_becomes_a_pull_request(visit, shop, github):
    page, number = visit.open(f"/ui/projects/{shop.project}"), github.issue(MARKUP)
    press(page, "Import issues")
    fill(page, issues=f"{number}\nnot an issue")
    press(page, "Import")
    expect(page.locator("#imported")).to_contain_text("That is no issue of")
    page.locator("#imported").get_by_role("link").click()

    press(page, "Pull request")
    press(page, "Push it")
    expect(page.locator("#merge-state")).to_have_text(f"PR #{number + 1}")
    expect(page.locator("#pull-request a")).to_have_attribute("href", f"{github.url}/owner/shop/pull/{number + 1}")
    assert_it_fits_a_phone(visit)
    expect(visit.open("/").locator("#needs").get_by_role("link", name="Open it")).to_be_visible()


def test_a_plan_is_drawn_edited_and_approved_and_then_shows_what_a_failure_holds_up(visit, shop):
    if not shop.agent.prompts:
        shop.agent.work(shop.repo)  # The plan is its second script.
    page = visit.open(f"/ui/projects/{shop.project}")
    press(page, "Plan a goal")
    fill(page, goal="Build a shop")
    press(page, "Make a plan")
    expect(page.locator("#plan-graph .box")).to_have_count(3)
    expect(page.locator("#plan-graph .edge")).to_have_count(2)

    page.locator("#opens-drop-step-2").click()
    press(page.locator("dialog[open]"), "Drop")
    expect(page.locator("#plan-graph .box")).to_have_count(2)
    page.locator("#opens-edit-step-3").click()
    fill(page, title="Open the doors")
    press(page, "Save")
    expect(page.locator("#box-3")).to_contain_text("Open the doors")
    assert_it_fits_a_phone(visit)

    press(page, "Approve the plan")
    expect(page.locator("main")).to_contain_text("has failed, which holds up TENDER-")
    expect(page.locator("#progress")).to_have_text("0 of 2 closed, 0 landed")
    expect(page.locator("#box-1.trouble")).to_be_visible()
