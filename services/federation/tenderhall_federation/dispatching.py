"""The waiting half of `POST /dispatch`, which answers as syndicate-os did: with the output of one run."""

import contextlib

from tenderhall_base.errors import Conflict
from tenderhall_base.wire.tenders import Dispatched, Remark, Status, Tender
from tenderhall_federation import lifecycle, records, tenders
from tenderhall_federation.callers import THE_HALL
from tenderhall_federation.store import Store

OUTPUT_SHOWN = 4_000
STDERR_SHOWN = 1_000


async def outcome(store: Store, tender_id: str, patience: float) -> Dispatched:
    tender = await store.signals.until(
        lifecycle.topic(tender_id), lambda: records.tender(store.db, tender_id), _has_an_answer, patience
    )
    reply = Dispatched(agent=tender.agent, tender=tender.id, ok=tender.status in (Status.REVIEW, Status.CLOSED))
    if not _has_an_answer(tender):
        if store.signals.closed:
            reply.error = f"the hall is stopping; {tender.id} is kept"
            return reply
        reply.error = f"timeout after {patience:g} s"
        with contextlib.suppress(Conflict):  # it ended just now
            await store.command(THE_HALL, lambda tx: tenders.cancel(tx, tender_id, Remark(reason=reply.error)))
    elif not reply.ok:
        reply.error = tender.note or f"{tender.id} is {tender.status}"
    if run := tender.last_attempt:
        reply.returncode, reply.output, reply.stderr = (
            run.returncode,
            run.report[-OUTPUT_SHOWN:],
            run.stderr[-STDERR_SHOWN:],
        )
    return reply


def _has_an_answer(tender: Tender) -> bool:
    """Waiting on the market counts: a parked account may take days, and the tender is kept for it."""
    return tender.settled or (tender.status == Status.MINTED and tender.waiting != "turn")
