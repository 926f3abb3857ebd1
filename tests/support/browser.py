"""Real Chromium, with a profile of its own, that can resolve no host."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import tools

DESKTOP, PHONE = {"width": 1360, "height": 860}, {"width": 390, "height": 844}
MARKUP = """"'></textarea></title><img src=x onerror=alert(1)><script>alert(2)</script>[a](javascript:alert(3))"""
expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        closed = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        yield playwright.chromium.launch(executable_path=tools.chromium(), args=[closed, "--disable-quic"])


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def fill(page, **fields):
    for name, text in fields.items():
        page.locator(f"[name={name}]:visible").first.fill(text)


class Visit:
    """A browser at a hall. `complaints` has each console error, uncaught exception, alert and request elsewhere."""

    def __init__(self, browser, hall, viewport=DESKTOP, **options):
        self.hall, self.complaints, self.loads = hall, [], 0
        self.context = browser.new_context(base_url=hall.url, viewport=viewport, **options)
        self.context.set_default_timeout(60_000)
        self.page = self.context.new_page()
        self.page.on("console", lambda line: line.type == "error" and self.complaints.append(line.text))
        self.page.on("pageerror", lambda error: self.complaints.append(error.stack or error.message))
        self.page.on("dialog", lambda alert: (self.complaints.append(alert.message), alert.dismiss()))
        self.page.on("request", self._note)

    def _note(self, request):
        self.loads += request.is_navigation_request()
        if not request.url.startswith(self.hall.url):
            self.complaints.append(request.url)

    def sign_in(self):
        self.page.goto(self.hall.http.post("/sign-in-links").json()["path"])
        self.page.wait_for_url(lambda url: "#" not in url)
        return self

    def open(self, path):
        self.page.goto(path)
        self.wait_for_feeds()
        return self.page

    def wait_for_feeds(self):
        expect(self.page.locator("[data-feed]:not([data-is-loaded]):visible")).to_have_count(0)

    def violations(self, impacts=("serious", "critical")):
        self.page.evaluate(tools.axe())
        rules = "axe._audit.rules.filter(each => each.impact && !impacts.includes(each.impact))"
        others = f"Object.fromEntries({rules}.map(each => [each.id, {{enabled: false}}]))"
        options = f"{{preload: false, resultTypes: ['violations'], rules: {others}}}"
        found = self.page.evaluate(f"async impacts => (await axe.run({options})).violations", list(impacts))
        return [
            (each["id"], node["html"][:200], node["failureSummary"])
            for each in found
            if each["impact"] in impacts
            for node in each["nodes"][:3]
        ]

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
