"""Pictures of every page: empty and full, wide and narrow. Run: python -m tests.support.screenshots NEW_FOLDER"""

import sys
from pathlib import Path

from tests.support import browser, tools
from tests.support.council import Endpoint
from tests.support.furnishing import PAGES, furnish, settings_for
from tests.support.hall import Hall
from tests.support.model import Model

LOOKS = {"desktop": (browser.DESKTOP, "light"), "phone": (browser.PHONE, "dark")}


def take(chromium, hall, pages, state):
    for look, (viewport, scheme) in LOOKS.items():
        visit = browser.Visit(chromium, hall, viewport, color_scheme=scheme).sign_in()
        for name, path in pages.items():
            visit.open(path).screenshot(path=hall.folder / f"{name}-{state}-{look}.png", full_page=True)


if __name__ == "__main__":
    tools.memory()
    model = Model()
    with browser.chromium() as chromium, Hall(Path(sys.argv[1]).absolute(), **settings_for(model, Endpoint())) as hall:
        take(chromium, hall.up(), PAGES, "empty")
        take(chromium, hall, furnish(hall, model), "full")
