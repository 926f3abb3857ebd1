"""How many runs of the check, and of an agent, the merge queue needs."""

import tempfile
import time

from bench.reporting import judged
from tests.support.hall import Hall
from tests.support.merging import Shop

TENDERS, CONFLICTS, FILES = 30, 15, 50_000
INDEPENDENT = [f"echo {n} > file-{n}" for n in range(TENDERS)]


def land(shop, names):
    """Returns how many have landed, and a text that says so."""
    started = time.monotonic()
    shop.client.merge_all(project=shop.project, resolve=not (shop.repo.path / "trap").exists())
    landed = sum(bool(shop.settled(name).merged) for name in names)
    assert len(shop.landed()) == landed
    return landed, f"{landed} landed in {time.monotonic() - started:.1f} s"


def independent(hall):
    shop = Shop(hall, hall.folder)
    landed, told = land(shop, shop.close(*INDEPENDENT))
    figure = f"{TENDERS} independent tenders: {told}, with {shop.checks} run(s) of the check"
    return judged(figure, "6", landed == TENDERS and shop.checks <= 6)


def one_bad(hall, place):
    shop = Shop(hall, hall.folder)
    names = shop.close(*INDEPENDENT[: place - 1], "touch bad", *INDEPENDENT[place:])
    shop.repo.commit({"trap": ""})
    landed, told = land(shop, names)
    figure = f"{TENDERS} tenders, number {place} bad: {told}, with {shop.checks} runs of the check"
    return judged(figure, "16", landed == TENDERS - 1 and "bad" not in shop.files() and shop.checks <= 16)


def changelogs(hall):
    shop = Shop(hall, hall.folder)
    landed, told = land(shop, shop.close(*(f"sed -i '5i - Entry {n}.' CHANGELOG.md" for n in range(TENDERS))))
    entries = (shop.repo.path / "CHANGELOG.md").read_text().count("- Entry")
    figure = f"{TENDERS} changelog conflicts: {told}, with {shop.agent_runs} agent runs"
    return judged(figure, "0", landed == entries == TENDERS and not shop.agent_runs)


def conflicts(hall):
    """The branch has changed the same place, so each of them conflicts, even the first."""
    shop = Shop(hall, hall.folder)
    names = shop.close(*(f"echo item {n} >> list.txt" for n in range(CONFLICTS)), *INDEPENDENT[CONFLICTS:])
    shop.repo.commit({"list.txt": "first\nsecond\n"})
    landed, told = land(shop, names)
    items = (shop.repo.path / "list.txt").read_text().count("item")
    figure = f"{CONFLICTS} real conflicts among {TENDERS}: {told}, with {shop.agent_runs} agent runs"
    return judged(figure, "15", (landed, items) == (TENDERS, CONFLICTS) and shop.agent_runs <= CONFLICTS)


def large(hall):
    """The figure has no target. It shows that the queue's own time does not grow with a checkout for each tender."""
    shop = Shop(hall, hall.folder)
    names = shop.close(*INDEPENDENT)
    shop.repo.commit({f"many/{n // 100}/{n}": f"{n}\n" for n in range(FILES)})
    print(f"{TENDERS} independent tenders, {FILES:,} files: {land(shop, names)[1]}", flush=True)


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Hall(folder, RUN_SANDBOX_WRITE=folder, DAILY_BUDGET_USD="1000") as hall,
    ):
        large(hall.up())
        return [
            independent(hall),
            *(one_bad(hall, place) for place in (1, 2, 17, 30)),
            changelogs(hall),
            conflicts(hall),
        ]
