"""The dashboard under Textual's pilot, seen only through its screen."""

import asyncio
import contextlib
import functools
import re
import time
from concurrent.futures import ThreadPoolExecutor

from textual import events

from tenderhall.tui.app import Dashboard
from tests.support.council import settings_for


def piloted(test):
    """Runs an async test in a thread, since a browser's driver may hold the main thread's event loop."""

    @functools.wraps(test)
    def run(**fixtures):
        with ThreadPoolExecutor() as pool:
            pool.submit(asyncio.run, test(**fixtures)).result()

    return run


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, probe, patience=60):
        deadline = time.monotonic() + patience
        while not (found := probe()):
            assert self.app.is_running and time.monotonic() < deadline, f"it never came:\n{self.screen}"
            await asyncio.sleep(0.1)
        return found

    async def sees(self, *texts):
        def shows_all():
            screen = self.screen
            return all(text in screen or text in " ".join(screen.split()) for text in texts)

        await self.until(shows_all)

    async def sees_pattern(self, pattern):
        return await self.until(lambda: re.search(pattern, self.screen))

    async def loses_sight_of(self, text):
        await self.until(lambda: text not in self.screen)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def choose(self, key, verb):
        """Presses the key once the footer offers it, and waits for its question."""
        await self.until(lambda: f"{key} {verb}" in self.screen.splitlines()[-1])
        await self.press(key)
        await self.sees("Esc back")

    async def confirm(self):
        await self.press("ctrl+s")
        await self.loses_sight_of("Esc back")

    async def open_tender(self, tender_id):
        await self.press("2", "slash")
        await self.paste(tender_id.removeprefix("TENDER-"))
        await self.confirm()
        await self.sees_pattern(rf"─ {tender_id} ")


@contextlib.asynccontextmanager
async def dashboard(hall, size=(80, 24), shows="● live"):
    async with Dashboard(settings_for(hall.home.path)).run_test(size=size) as pilot:
        try:
            await (user := User(pilot)).sees(shows)
            yield user
        finally:
            pilot.app.workers.cancel_all()  # as quitting does; `run_test` would remove their widgets first
