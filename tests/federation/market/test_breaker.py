import asyncio

import pytest

from tenderhall_federation.market import breaker
from tenderhall_federation.state.queries import StoredRun
from tests.support.federation import RUNNER, bare_store

pytestmark = pytest.mark.hall

CRASH = StoredRun(id="r", tender="TENDER-1", agent="ann", kind="work", state="ended", verdict="crashed", cost_usd=1)


@pytest.mark.parametrize(("forgiven", "paused"), [(0, ["ann"]), (1, [])])
def test_a_forgiven_failure_does_not_count_towards_a_pause(forgiven, paused):
    async def play():
        async with bare_store([], slots=1, breaker_failures=3) as store:
            for step in [breaker.observe, breaker.observe, *[breaker.forgive] * forgiven, breaker.observe]:
                await store.command(RUNNER, lambda tx, step=step: step(tx, CRASH))
            return await breaker.paused_agents(store.db)

    assert asyncio.run(play()) == paused
