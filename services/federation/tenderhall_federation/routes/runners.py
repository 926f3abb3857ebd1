"""The protocol between federation and its runners. It is internal, so the OpenAPI schema leaves it out."""

from fastapi import APIRouter, Request

from tenderhall_base.wire.common import Done, Name, Receipt
from tenderhall_base.wire.gates import Approval
from tenderhall_base.wire.roster import CheckIn, LeaseReply, Present, Session
from tenderhall_base.wire.runs import Holder, NewApproval, Progress, RunResult, Sha256
from tenderhall_federation import approvals, files, leases, records, results, tokens, transcripts
from tenderhall_federation.routes.access import RunnerCommand, TheHall, Wait
from tenderhall_federation.store import Tx

router = APIRouter(prefix="/runner", include_in_schema=False)


@router.post("/hosts/{runner}/check-in")
async def check_in(hall: TheHall, command: RunnerCommand, runner: Name, body: CheckIn) -> Present:
    return await command(Present, lambda tx: leases.check_in(tx, runner, body, hall.config.lease_seconds))


@router.post("/hosts/{runner}/sign-off")
async def sign_off(command: RunnerCommand, runner: Name, body: Session) -> Done:
    return await command(Done, lambda tx: leases.sign_off(tx, runner, body))


@router.post("/hosts/{runner}/lease")
async def lease(
    request: Request, hall: TheHall, command: RunnerCommand, runner: Name, body: Session, wait: Wait = 0
) -> LeaseReply:
    queued = await hall.store.signals.until(
        records.QUEUE_TOPIC, lambda: leases.next_run(hall.db, runner, body), bool, wait
    )
    if queued is None or await request.is_disconnected():
        return LeaseReply(lease=None)
    token = tokens.secret_for(command.once, hall.config.tokens["operator"])
    reply = await command(LeaseReply, lambda tx: leases.take(tx, runner, body, hall.config.lease_seconds, token))
    if reply.lease:
        reply.lease.token = token
    return reply


@router.post("/runs/{run_id}/renew")
async def renew(hall: TheHall, command: RunnerCommand, run_id: str, body: Holder, wait: Wait = 0) -> Done:
    """Renews, then stays on the line, so that a cancel reaches the runner at once as a 409."""
    await command(Done, lambda tx: leases.renew(tx, run_id, body, hall.config.lease_seconds))
    await hall.store.signals.until(
        records.run_topic(run_id), lambda: results.held(hall.db, run_id, body), lambda _: False, wait
    )
    return Done(status="held")


@router.post("/runs/{run_id}/progress")
async def progress(command: RunnerCommand, run_id: str, body: Progress) -> Done:
    return await command(Done, lambda tx: transcripts.append(tx, run_id, body))


@router.post("/runs/{run_id}/approvals")
async def ask(hall: TheHall, command: RunnerCommand, run_id: str, body: NewApproval, wait: Wait = 0) -> Approval:
    """Asks once, however often it is called, and stays on the line for the answer."""

    async def ask_once(tx: Tx) -> Approval:
        return await approvals.ask_for_call(tx, await results.held(tx.db, run_id, body), body)

    name = (await command(Approval, ask_once)).id
    return await hall.store.signals.until(
        approvals.topic(name), lambda: approvals.read(hall.db, name), lambda seen: seen.state != "pending", wait
    )


@router.post("/runs/{run_id}/result")
async def result(command: RunnerCommand, run_id: str, body: RunResult) -> Receipt:
    return await command(Receipt, lambda tx: results.finish(tx, run_id, body))


@router.put("/files/{sha256}")
async def keep_file(request: Request, command: RunnerCommand, sha256: Sha256) -> Receipt:
    content = await request.body()
    return await command(Receipt, lambda tx: files.keep(tx, sha256, content))
