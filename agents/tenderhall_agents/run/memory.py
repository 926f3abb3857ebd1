"""The call that asks memory-core for an agent's memories. If it fails, the run goes on without them."""

from contextlib import closing

from tenderhall_agents.process.transcript import Recorder
from tenderhall_agents.projects.setup import Setup
from tenderhall_agents.workspaces.changed_files import with_cautions
from tenderhall_base.errors import HallError
from tenderhall_base.http.client import Connection, segment
from tenderhall_base.repository_addresses import location
from tenderhall_base.text import clip
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.memory.memories import Awake, Wake

_PATIENCE = 15


def wake(url: str, lease: Lease, recorder: Recorder, setup: Setup | None) -> tuple[str, list[str]]:
    """Returns the preamble, and the ids of the memories in it."""
    order = lease.trial
    if not url or (order and order.variant and not order.variant.memory):
        return "", []
    tender = lease.tender
    parts = [tender.title, clip(tender.body, 1_500), clip(tender.item, 300), clip(tender.acceptance, 300)]
    request = Wake(cue="\n".join(filter(None, parts)), lane=tender.lane)
    if order and order.fix and setup:  # What was learned since may give the fix away.
        request.before, request.repo = order.fix.began, location(tender.repo, setup.folder)
    try:
        with closing(Connection(url, lease.token, retry=False, patience=_PATIENCE)) as memory:
            awake = memory.post(f"/agents/{segment(lease.run.agent)}/wake", Awake, request)
        preamble = with_cautions(awake, setup.clone.git, setup.base) if setup else awake.preamble
    except HallError as error:
        recorder.add("note", f"This run has no memories: {error}")
        return "", []
    if awake.problem:
        recorder.add("note", f"Memory: {awake.problem}")
    return preamble, [memory.id for memory in awake.memories]
